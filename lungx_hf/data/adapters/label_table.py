"""A user's own films with a label table, such as the `metadata.csv` of an image folder."""

from pathlib import Path

from ...errors import LungXError
from ...films.archive_paths import ArchivePath
from ...films.dicom_headers import is_dicomdir
from .. import values
from ..film_index import FilmIndex
from ..id_columns import IDS, KEYS, PATIENT_IDS
from ..labels import Labelling, read_groups
from ..matching import Matches, match_rows
from ..schema import Collection, Record
from ..tables import Row, Table, read_table, tables_in
from ..workbooks import workbooks_in
from .class_folders import name_source, own_name, subfolders
from .rsna import NOT_NORMAL
from .table_labels import LABEL, TableLabels, complete_labels, finding_columns, unnamed_findings

FILE = {
    "file": ("file_name", "file", "path", "file_path", "image", "image_path", "image_id", "film")
}
DETAILS = {
    "split": ("split", "set", "subset"),
    "fold": ("fold", "partition", "usage", "dataset", "data_split", "phase"),
    "patient": (*PATIENT_IDS, "patient name"),
    "source": ("source", "hospital", "site"),
    "view": ("view", "view_position", "projection"),
    "sex": ("sex", "gender", "patient_sex", "patient_gender"),
    "age": ("age", "patient_age", "age_years", "age_in_years"),
    "category": ("finding", "class"),
    "lung_mask": ("lung_mask", "lungs_mask"),
    "boxes": ("boxes",),
}  # fmt: skip


def load(root: Path, labelling: Labelling, any_kind: bool = False) -> Collection | None:
    """Workbooks, and tables of ids, count only with `any_kind`: they often lie about unrelated."""
    splits = [folder for folder in subfolders(root) if values.split_named(folder.name)]
    tables = _tables_in(root, labelling, any_kind) or [
        table for folder in splits for table in _tables_in(folder, labelling, any_kind)
    ]
    if not tables:
        return None
    collection = _collect(root, tables, labelling)
    labelled = {path.parent for path, _ in tables}
    if root not in labelled:
        unlabelled = [folder for folder in splits if folder not in labelled]
        collection.notes += [f"{f.name}/ has no label table, and is left out" for f in unlabelled]
    return collection


def load_file(path: Path, labelling: Labelling) -> Collection:
    if not (table := _read(path, labelling, True)):
        raise missing_columns(path)
    return _collect(path.parent, [(path, table)], labelling)


def missing_columns(path: Path) -> LungXError:
    table = read_table(path, {}, FILE | IDS | DETAILS, any_of=FILE | IDS)
    if table and (headings := unnamed_findings(table)):
        return LungXError(
            f"{path} has columns of 1 and 0 that are no known finding: {', '.join(headings)}. "
            "Name those that are findings with --finding"
        )
    return LungXError(
        f"{path} needs a header with a file column ({', '.join(FILE['file'][:3])}) "
        "and a label column (label, or one for each finding). In place of the file it may have "
        "an accession number, a study UID, a SOP UID, or a patient id and a study date"
    )


def _read(path: Path, labelling: Labelling, by_ids: bool) -> Table | None:
    labels = LABEL | dict(finding_columns(labelling))
    if table := read_table(path, FILE, labels | DETAILS | labelling.group_columns, any_of=labels):
        return table
    optional = labels | {name: DETAILS[name] for name in DETAILS if name != "patient"} | IDS
    optional |= labelling.group_columns
    keys = [{name: IDS[name] for name in key} for key in KEYS if by_ids]
    return next(filter(None, (read_table(path, key, optional, labels) for key in keys)), None)


def settle_folds(table: Table) -> None:
    """A column such as `fold` is the split only if it holds splits' names."""
    if "fold" in table.places:
        named = any(values.split_named(row["fold"]) for _, row in table.rows)
        if not named or "split" in table.places:
            table.drop("fold")


def parse_details(row: Row) -> Record:
    """Everything but the film and its label."""
    fold = row.get("fold", "")
    return read_groups(row) | {
        "split": None if fold.isdecimal() else values.split(row.get("split", fold)),
        "patient": values.patient(row.get("patient")),
        "source": (values.text(row.get("source")) or "").casefold() or None,
        "view": values.view(row.get("view")),
        "sex": values.sex(row.get("sex")),
        "age": values.age(row.get("age")),
        "category": (values.text(row.get("category")) or "").casefold() or None,
    }


def _tables_in(folder: Path, labelling: Labelling, any_kind: bool) -> list[tuple[Path, Table]]:
    """`metadata.csv`, or one table for each split, or the only label table."""
    paths = tables_in(folder) + (workbooks_in(folder) if any_kind else [])
    paths = [path for path in paths if path.stem.lower() == "metadata"] or paths
    read = [(path, _read(path, labelling, any_kind)) for path in paths]
    # The output of `lungx predict` has a file and a label too, but those are not the truth.
    tables = [(path, table) for path, table in read if table and not _is_prediction(table)]
    if len(tables) > 1 and not all(values.split_named(path.stem) for path, _ in tables):
        names = ", ".join(path.name for path, _ in tables)
        raise LungXError(f"{folder} has several label tables ({names}): point at one of them")
    return tables


def _is_prediction(table: Table) -> bool:
    endings = {heading.casefold().rpartition("_")[2] for heading in table.headings}
    return {"probability", "threshold"} <= endings


def _collect(root: Path, tables: list[tuple[Path, Table]], labelling: Labelling) -> Collection:
    by_film: dict[Path, Record] = {}
    notes, unmatched = [], []
    if elsewhere := labelling.films:
        root = _films_root(elsewhere)
    for path, table in tables:
        settle_folds(table)
        if "file" in table.places:
            _add_rows(by_film, path, root if elsewhere else path.parent, table, labelling)
            notes.append(table.describe())
        else:
            matches = match_rows(table, Path(elsewhere).expanduser() if elsewhere else path.parent)
            _add_matched(by_film, path, table, matches, labelling)
            notes += [table.describe(), matches.describe()]
            unmatched += matches.unmatched
    records = list(by_film.values())
    if any(record["category"] == NOT_NORMAL for record in records):
        for record in records:  # A copy of RSNA's films, whose names are the challenge's ids.
            record["source"] = record["source"] or "rsna"
            record["patient"] = record["patient"] or record["film"].stem
    complete_labels(records, labelling)
    name_source(records, own_name(root))
    collection = Collection.of_files(root, records, list(dict.fromkeys(notes)))
    collection.unmatched = unmatched
    return collection


def _films_root(films: str) -> Path:
    path = Path(films).expanduser().absolute()
    if ArchivePath(path).is_dir():
        return path if path.is_dir() else ArchivePath(path)
    if not is_dicomdir(path):
        raise LungXError(f"--films {films} is no folder, archive or DICOMDIR")
    return path.parent


def _split_of(table: Path) -> str | None:
    return values.split_named(table.stem) or values.split_named(table.parent.name)


def _add_matched(
    by_film: dict[Path, Record], path: Path, table: Table, matches: Matches, labelling: Labelling
) -> None:
    labels = TableLabels(table, labelling)
    records = list(table.parse(lambda row: labels.parse(row) | parse_details(row)))
    for film, record in matches.settle(records).items():
        by_film[film] = record | {"film": film, "split": record["split"] or _split_of(path)}


def _add_rows(
    by_film: dict[Path, Record], path: Path, folder: Path, table: Table, labelling: Labelling
) -> None:
    index, labels, split = FilmIndex(folder), TableLabels(table, labelling), _split_of(path)

    def parse(row: Row) -> Record:
        if not row["file"]:
            raise LungXError("the row names no file")
        # A missing film stays, to be named with the unreadable ones.
        film = index.find(row["file"]) or folder / row["file"]
        record = labels.parse(row) | parse_details(row) | {"film": film}
        if mask := values.text(row.get("lung_mask")):
            record["lung_mask"] = str(index.find(mask) or path.parent / mask)
        top = film.relative_to(folder).parts[0] if film.is_relative_to(folder) else ""
        record["split"] = record["split"] or split or values.split_named(top)
        if by_film.get(film, record) != record:
            raise LungXError(f"{row['file']!r} is listed twice, with different values")
        return record

    for record in table.parse(parse):
        by_film[record["film"]] = record
