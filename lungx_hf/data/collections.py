"""Recognising a collection from what the user points at."""

import os
from pathlib import Path

from ..checkpoints.locating import HUB_ID
from ..errors import LungXError
from ..films.archive_paths import ArchivePath
from ..films.dicom_headers import is_dicomdir
from ..films.folders import walk
from ..findings import DEFAULT_FINDING
from .adapters import arrow, chexpert, class_folders, label_table, mimic, nih, rsna
from .labels import Labelling
from .schema import Collection
from .tables import is_table, read_table, tables_in
from .values import split_named
from .workbooks import is_workbook, workbooks_in

_ADAPTERS = (mimic, rsna, chexpert, nih, label_table, class_folders, arrow)
_LAYOUTS = """Expected one of:
  class folders     DIR/[train|validation|test/]FINDING/* beside NORMAL/ or NO_FINDING/
  a label table     DIR/[train|validation|test/]metadata.csv with the columns file_name and label
  a hospital's list a table or workbook of accession numbers and labels, with --films PATH
  a public download Kermany, RSNA, CheXpert, MIMIC-CXR-JPG or NIH ChestX-ray14
  Parquet files, or a Hub dataset id"""


def load_collection(data: str | os.PathLike[str], labelling: Labelling | None = None) -> Collection:
    """A folder, an archive, a label table, a Parquet file or a Hub dataset id, in one schema."""
    labelling = labelling or Labelling()
    path = Path(os.path.normpath(Path(data).expanduser().absolute()))
    if is_dicomdir(path):
        path = path.parent
    elif not is_workbook(path) and (inside := ArchivePath(path).inside()):
        if problem := inside[1].archive.problem:
            raise LungXError(f"{data}: {problem.cause}")
        path = ArchivePath(path)
    if path.is_dir():
        collection = _load_folder(path, labelling)
    elif is_table(path) or is_workbook(path):
        collection = _load_table(path, labelling)
    elif path.is_file():
        collection = arrow.load(path, labelling) if path.suffix == ".parquet" else None
    elif HUB_ID.fullmatch(os.fspath(data)):
        collection = arrow.load_hub(os.fspath(data), labelling)
    else:
        raise LungXError(f"{data} does not exist, and is no Hub dataset id")
    if collection is None:
        raise LungXError(f"{data} is in no known layout. {_LAYOUTS}")
    if not any(collection.films["present"]) and not any(collection.films["absent"]):
        raise LungXError("; ".join([f"{data} holds no labelled film", *collection.notes]))
    collection.origin = str(path)
    prefix = f"{Path(data).name}: "
    collection.notes = [prefix + note.removeprefix(prefix) for note in collection.notes]
    return collection


def load_other_pictures(folder: Path) -> Collection:
    """Pictures that are not frontal chest films, in a folder for each kind, for the film check."""
    records = [
        {"film": path, "labels": {DEFAULT_FINDING: 0}, "source": kind.name}
        for kind in (class_folders.subfolders(folder) if folder.is_dir() else [])
        for path in walk(kind)
    ]
    if not records:
        raise LungXError(f"{folder} needs a folder of pictures for each kind that is to be refused")
    return Collection.of_files(folder, records, [])


def _load_table(path: Path, labelling: Labelling) -> Collection | None:
    """One of a public collection's tables, or else the user's own."""
    if is_workbook(path):
        return label_table.load_file(path, labelling)
    for public in (rsna, nih):
        if read_table(path, public.REQUIRED):
            return public.load(path.parent, labelling)
    return (
        mimic.load_tables([path], path.parent, labelling)
        or chexpert.load_tables([path], path.parent, labelling)
        or label_table.load_file(path, labelling)
    )


def _load_folder(root: Path, labelling: Labelling) -> Collection | None:
    for adapter in _ADAPTERS:
        if (collection := adapter.load(root, labelling)) is not None:
            return collection
    if (collection := label_table.load(root, labelling, any_kind=True)) is not None:
        return collection
    folders = [root, *(f for f in class_folders.subfolders(root) if split_named(f.name))]
    tables = [path for folder in folders for path in (*tables_in(folder), *workbooks_in(folder))]
    if tables := [path for path in tables if path.suffix.lower() != ".txt"]:
        raise label_table.missing_columns(tables[0])
    # An archive unpacks into one folder of its own.
    inner = class_folders.subfolders(root)
    if len(inner) == 1 and not split_named(inner[0].name):
        return _load_folder(inner[0], labelling)
    return None
