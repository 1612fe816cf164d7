"""A Hub dataset or Parquet files, whose pictures stay in Arrow's files on disk."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from datasets import ClassLabel, Dataset, Features, Image, concatenate_datasets, load_dataset

from ...errors import LungXError
from .. import values
from ..labels import Labelling
from ..schema import FEATURES, TRAIN, Collection, Record, to_dataset
from ..tables import Columns, Row, Table, match_columns
from . import chexpert, label_table, nih
from .class_folders import name_source
from .table_labels import LABEL, TableLabels, complete_labels, finding_columns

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
    parts, records, notes = [], [], []
    for split_name, dataset in splits.items():
        if not (split := values.split_named(split_name)):
            notes.append(f"{split_name} is not train, validation or test, and is left out")
            continue
        films = _films(name, dataset)
        table, parse_row = _choose_table(name, split, dataset, labelling)
        kept = {index: record for index, record in enumerate(table.parse(parse_row)) if record}
        notes += [table.describe(), *chexpert.left_out(len(films) - len(kept))]
        paths = films.data.column("film").chunks
        names = [path for chunk in paths for path in chunk.field("path").to_pylist()]
        for index, record in kept.items():
            record["film"] = record["name"] = (
                record.get("name") or names[index] or f"{split}/{index}"
            )
            records.append(record | {"split": record.get("split") or split})
        parts.append(films.select(list(kept)) if len(kept) < len(films) else films)
    if not parts:
        raise LungXError(f"{name} has no train, validation or test split")
    complete_labels(records, labelling)
    name_source(records, name)
    columns = [concatenate_datasets(parts), to_dataset(records, _DETAILS)]
    return Collection(concatenate_datasets(columns, axis=1), list(dict.fromkeys(notes)))


def _picture_columns(dataset: Dataset) -> list[str]:
    return [
        column
        for column, kind in dataset.features.items()
        if isinstance(kind, Image) or (isinstance(kind, dict) and set(kind) == {"bytes", "path"})
    ]


def _films(name: str, dataset: Dataset) -> Dataset:
    if not (columns := _picture_columns(dataset)):
        raise LungXError(f"{name} has no image column among {', '.join(dataset.column_names)}")
    films = dataset.select_columns(columns[0]).cast_column(columns[0], Image(decode=False))
    return films if columns[0] == "film" else films.rename_column(columns[0], "film")


def _choose_table(
    name: str, split: str, dataset: Dataset, labelling: Labelling
) -> tuple[Table, Callable[[Row], Record | None]]:
    """The dataset's cells, and what makes a record of a row of them."""
    headings = dataset.column_names
    if len(match_columns(headings, chexpert.REQUIRED)) == len(chexpert.REQUIRED):
        known = chexpert.REQUIRED | chexpert.DETAILS | labelling.group_columns
        table = _as_table(name, split, dataset, known)
        return table, partial(chexpert.parse_row, labelling=labelling)
    columns = LABEL | dict(finding_columns(labelling))
    if not match_columns(headings, columns):
        raise LungXError(
            f"{name}, {split} has no label column among {', '.join(headings)}: "
            "name a finding's column with --finding"
        )
    details = {k: v for k, v in label_table.DETAILS.items() if k != "lung_mask"}
    table = _as_table(name, split, dataset, columns | details | labelling.group_columns)
    label_table.settle_folds(table)
    heading = headings[table.places["label"]] if "label" in table.places else None
    listed = heading == "Finding Labels" or hasattr(dataset.features.get(heading), "feature")
    for _, row in table.rows if listed else ():
        row["label"] = row["label"] or "No Finding"
    if listed and all(nih.lists_findings(row["label"]) for _, row in table.rows):
        return (
            table,
            lambda row: (
                label_table.parse_details(row) | nih.parse_findings(row["label"], labelling)
            ),
        )
    labels = TableLabels(table, labelling, listed)
    return table, lambda row: label_table.parse_details(row) | labels.parse(row)


def _as_table(name: str, split: str, dataset: Dataset, columns: Columns) -> Table:
    headings = dataset.column_names
    places = match_columns(headings, columns)
    rows: list[Row] = [{} for _ in range(len(dataset))]
    for ours, index in places.items():
        kind, cells = dataset.features[headings[index]], dataset.data.column(headings[index])
        for row, value in zip(rows, cells.to_pylist(), strict=True):
            boxes = ours == "boxes" and isinstance(value, list | dict)
            row[ours] = json.dumps(value) if boxes else _as_cell(value, kind)
    places["film"] = headings.index(_picture_columns(dataset)[0])
    numbered = [(f"{name}, {split}, row {number}", row) for number, row in enumerate(rows)]
    return Table(name, headings, places, numbered)


def _as_cell(value: Any, kind: Any) -> str:
    """As a CSV would hold it. Classes go by name: their order differs between datasets."""
    if isinstance(value, list):
        return "|".join(_as_cell(each, kind.feature) for each in value)
    if isinstance(kind, ClassLabel) and value is not None:
        value = kind.names[value] if value >= 0 else None
    return "" if value is None else str(value).strip()
