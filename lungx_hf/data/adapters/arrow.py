"""A Hub dataset or Parquet files, whose pictures stay in Arrow's files on disk."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from datasets import ClassLabel, Dataset, Features, Image, concatenate_datasets, load_dataset

from ...modeling.errors import LungXError
from .. import values
from ..schema import FEATURES, TRAIN, Collection, Record, to_dataset
from ..tables import Columns, Row, Table, match_columns
from ..values import Labelling
from . import chexpert, label_table
from .class_folders import name_source

_DETAILS = Features({name: kind for name, kind in FEATURES.items() if name != "film"})


def load(root: Path, labelling: Labelling) -> Collection | None:
    patterns = ("*.parquet", "*/*.parquet")
    files = [root] if root.is_file() else sorted(p for glob in patterns for p in root.glob(glob))
    if not files:
        return None
    by_split = defaultdict(list)
    for path in files:
        words = [*re.split(r"[\W_]", path.stem), path.parent.name]
        by_split[next(filter(None, map(values.split_named, words)), TRAIN)].append(str(path))
    return _collect(root.stem, _open("parquet", str(root), data_files=dict(by_split)), labelling)


def load_hub(name: str, labelling: Labelling) -> Collection:
    repo_id, _, revision = name.partition("@")
    return _collect(repo_id, _open(repo_id, name, revision=revision or None), labelling)


def _open(path: str, name: str, **options: Any) -> dict[str, Dataset]:
    try:
        return dict(load_dataset(path, **options))
    except Exception as error:  # `datasets` raises OSError, RuntimeError, ValueError and its own.
        if "Dataset scripts" in str(error):
            raise LungXError(
                f"{name} holds only a loading script, which is never run: use a copy in Parquet "
                "files, or download its films into class folders"
            ) from None
        reason = str(error).partition("\n")[0]
        raise LungXError(
            f"{name} is no folder of films and no readable dataset: {reason}"
        ) from error


def _collect(name: str, splits: dict[str, Dataset], labelling: Labelling) -> Collection:
    parts, notes = [], []
    for split_name, dataset in splits.items():
        if not (split := values.split_named(split_name)):
            notes.append(f"{split_name} is not train, validation or test, and is left out")
            continue
        films = _films(name, dataset)
        parsed = _parse(f"{name}, {split}", dataset, labelling)
        kept = [index for index, record in enumerate(parsed) if record]
        notes += chexpert.left_out(len(parsed) - len(kept))
        paths = films.data.column("film").chunks
        names = [path for chunk in paths for path in chunk.field("path").to_pylist()]
        records = []
        for index in kept:
            record = parsed[index] or {}
            record["film"] = record["name"] = (
                record.get("name") or names[index] or f"{split}/{index}"
            )
            records.append(record | {"split": record.get("split") or split})
        name_source(records, name)
        details = to_dataset(records, _DETAILS)
        chosen = films.select(kept) if len(kept) < len(films) else films
        parts.append(concatenate_datasets([chosen, details], axis=1))
    if not parts:
        raise LungXError(f"{name} has no train, validation or test split")
    return Collection(concatenate_datasets(parts), notes)


def _films(name: str, dataset: Dataset) -> Dataset:
    columns = [
        column
        for column, kind in dataset.features.items()
        if isinstance(kind, Image) or (isinstance(kind, dict) and set(kind) == {"bytes", "path"})
    ]
    if not columns:
        raise LungXError(f"{name} has no image column among {', '.join(dataset.column_names)}")
    films = dataset.select_columns(columns[0]).cast_column(columns[0], Image(decode=False))
    return films if columns[0] == "film" else films.rename_column(columns[0], "film")


def _parse(place: str, dataset: Dataset, labelling: Labelling) -> list[Record | None]:
    headings = dataset.column_names
    if len(match_columns(headings, chexpert.REQUIRED)) == len(chexpert.REQUIRED):
        table = _as_table(place, dataset, chexpert.REQUIRED | chexpert.DETAILS)
        return list(table.parse(lambda row: chexpert.parse_row(row, labelling)))
    if not match_columns(headings, label_table.LABEL):
        raise LungXError(f"{place} has no label column among {', '.join(headings)}")
    table = _as_table(place, dataset, label_table.LABEL | label_table.DETAILS)
    return list(table.parse(lambda row: label_table.parse_row(row, labelling)))


def _as_table(place: str, dataset: Dataset, columns: Columns) -> Table:
    """Cells as a CSV would hold them. Classes go by name: their order differs between datasets."""
    rows: list[Row] = [{} for _ in range(len(dataset))]
    for name, index in match_columns(dataset.column_names, columns).items():
        heading = dataset.column_names[index]
        kind = dataset.features[heading]
        for row, value in zip(rows, dataset.data.column(heading).to_pylist(), strict=True):
            if isinstance(kind, ClassLabel) and value is not None:
                value = kind.names[value] if value >= 0 else None
            cell = json.dumps(value) if isinstance(value, list) else value
            row[name] = "" if cell is None else str(cell).strip()
    return Table([(f"{place}, row {number}", row) for number, row in enumerate(rows)])
