"""Films in a folder for each class, with or without split folders above them.

Kermany's collection (doi:10.17632/rscbjbr9sj.2) is laid out so, and is known by its file names.
"""

import re
from pathlib import Path

from ...errors import LungXError
from ...films.folders import is_hidden, walk
from ..labels import Labelling
from ..schema import Collection, Record
from ..tables import tables_in
from ..values import split_named
from ..workbooks import workbooks_in
from .table_labels import complete_labels

# On Kaggle bacterial and viral cases are numbered separately, as are two series of normal films.
# On Mendeley the number between the class and the film's own is the patient.
_KERMANY_PATIENT = re.compile(
    r"person\d+_(?:bacteria|virus)|(?:NORMAL2-)?IM-\d+|(?:BACTERIA|VIRUS|NORMAL)-(\d+)-\d{4}\."
)


def subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not is_hidden(path.name))


def load(root: Path, labelling: Labelling) -> Collection | None:
    splits = [folder for folder in subfolders(root) if split_named(folder.name)]
    classes = [folder for parent in splits or [root] for folder in subfolders(parent)]
    subject, words = labelling.subject(), [folder.name for folder in classes]
    names = labelling.names(labelling.new_findings(words))
    readings = filter(None, (labelling.read(word, subject, names) for word in words))
    if not any(reading.normal or 0 in reading.labels.values() for reading in readings):
        names = labelling.names()  # Only beside films without it does a folder name a finding.
    if not any(labelling.read(word, subject, names) for word in words):
        return None
    records: list[Record] = []
    for folder in classes:
        try:
            labels, normal = labelling.require(folder.name, subject, names)
        except LungXError as error:
            raise LungXError(f"{folder}: {error}") from None
        record: Record = {"labels": labels, "normal": normal, "complete": normal}
        record["split"] = split_named(folder.parent.name)
        records += [record | {"film": path} for path in walk(folder)]
    complete_labels(records, labelling)
    name_source(records, own_name(root))

    used = splits or classes
    notes = [
        f"{path.name}/ is no split, and is left out"
        for path in subfolders(root)
        if path not in used
    ]
    notes += [
        f"{table.name} is no label table, so nothing in it is used"
        for table in tables_in(root)
        if table.suffix.lower() != ".txt"
    ]
    notes += [f"{book.name} is not used: name it with --data" for book in workbooks_in(root)]
    for parent in splits:
        if loose := [p for p in parent.iterdir() if p.is_file() and not is_hidden(p.name)]:
            notes.append(f"{len(loose)} files in {parent.name}/ have no class, and are left out")
    return Collection.of_files(root, records, notes)


def own_name(root: Path) -> str:
    """A collection's name, also when the user points at one of its splits."""
    return root.parent.name if split_named(root.name) else root.name


def name_source(records: list[Record], default: str) -> None:
    """Mark Kermany's films with their source and patient, and any others with `default`."""
    matches = [_KERMANY_PATIENT.match(Path(record["film"]).name) for record in records]
    is_kermany = sum(map(bool, matches)) > 0.9 * len(records)
    for record, match in zip(records, matches, strict=True):
        record["source"] = record.get("source") or ("kermany" if is_kermany else default)
        if is_kermany and match and not record.get("patient"):
            record["patient"] = match[1] or match[0]
