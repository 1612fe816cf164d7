"""CheXpert (Irvin et al., 2019). Its terms allow research only."""

import re
from pathlib import Path

from ...errors import LungXError
from .. import values
from ..label_words import CHEXPERT_FINDINGS, as_name, label_key
from ..labels import Labelling, read_groups
from ..schema import Collection, Record
from ..tables import Row, Table, read_table, tables_in
from .class_folders import subfolders

REQUIRED = {"file": ("Path",), "side": ("Frontal/Lateral",)}
_NO_FINDING = "No Finding"
FINDINGS = {_NO_FINDING: (_NO_FINDING,)} | {as_name(each): (each,) for each in CHEXPERT_FINDINGS}
DETAILS = {"view": ("AP/PA",), "sex": ("Sex",), "age": ("Age",)} | FINDINGS


def load(root: Path, labelling: Labelling) -> Collection | None:
    """The small download, or the full one, whose tables and films lie in `batch` folders."""
    folders = [root, *(folder for folder in subfolders(root) if "batch" in folder.name.lower())]
    paths = [path for folder in folders for path in tables_in(folder) if _split_of(path)]
    # Of a split's tables the shortest name is the original: train.csv before train_cheXbert.csv.
    return load_tables(sorted(paths, key=lambda path: len(path.name)), root, labelling)


def load_tables(paths: list[Path], root: Path, labelling: Labelling) -> Collection | None:
    tables: dict[str | None, Table] = {}
    notes = []
    for path in paths:
        if other := tables.get(_split_of(path)):
            notes.append(f"{path.name} is not used beside {other.name}: name it to use it")
        elif table := read_table(path, REQUIRED, DETAILS | labelling.group_columns):
            tables[_split_of(path)] = table
            notes.append(table.describe())
    if not tables:
        return None
    records, patients = [], _patient_folders(root.parent if "batch" in root.name else root)
    for split in sorted(tables, key=str):
        for record in filter(None, tables[split].parse(lambda row: parse_row(row, labelling))):
            # Paths begin with the archive's own root, and the films may since have moved.
            _, patient, inside = record["name"].partition(f"{record['patient']}/")
            film = patients.get(record["patient"], root) / (inside if patient else record["name"])
            records.append(record | {"film": film if film.is_file() else None, "split": split})
    rows = sum(len(table.rows) for table in tables.values())
    return Collection.of_downloaded(root, records, notes + left_out(rows - len(records)))


def _split_of(table: Path) -> str | None:
    return values.split_named(re.split(r"[\W_]", table.name)[0])


def _patient_folders(folder: Path, depth: int = 4) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for inner in subfolders(folder) if depth else []:
        is_patient = re.fullmatch(r"patient\d+", inner.name)
        found |= {inner.name: inner} if is_patient else _patient_folders(inner, depth - 1)
    return found


def left_out(count: int) -> list[str]:
    return [f"{count} side views are left out"] if count else []


def parse_labels(row: Row, labelling: Labelling, collection: str) -> Record:
    """From the columns of CheXpert's labeller."""
    labels = {
        name: labelling.read_cell(row[name], name, labelling.blank)
        for name in FINDINGS
        if name in row
    }
    labels.pop(_NO_FINDING, None)
    normal = labelling.read_cell(row.get(_NO_FINDING, ""), _NO_FINDING) == 1
    return {
        "labels": labelling.combine(labels, collection),
        "category": "no finding" if normal else None,
    }


def parse_row(row: Row, labelling: Labelling) -> Record | None:
    """None for a side view."""
    if (side := label_key(row["side"])) not in ("frontal", "lateral"):
        raise LungXError(f"unknown view {row['side']!r}: expected Frontal or Lateral")
    if side == "lateral":
        return None
    name = row["file"].replace("\\", "/")
    patient = re.search(r"patient\d+", name)
    return parse_labels(row, labelling, "CheXpert") | {
        **read_groups(row),
        "name": name,
        "source": "chexpert",
        "patient": patient and patient[0],
        "view": values.view(row.get("view")),
        "sex": values.sex(row.get("sex")),
        "age": values.age(row.get("age")),
    }
