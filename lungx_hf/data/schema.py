"""The one schema that every collection is given."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from datasets import Dataset, Features, Image, List, Value

from ..films.archive_paths import place_in_archive
from ..findings import DEFAULT_FINDING

TRAIN, VALIDATION, TEST = SPLITS = ("train", "validation", "test")
UNKNOWN = -1  # Beside 1 and 0 in a `label` column.

FEATURES = Features(
    {
        "film": Image(decode=False),  # `datasets` would decode it to 8 bits, and not read DICOM.
        "name": Value("string"),  # The film's path within its collection.
        "present": List(Value("string")),
        "absent": List(Value("string")),  # A finding in neither list is unknown.
        "source": Value("string"),
        "split": Value("string"),  # Null where the collection has no splits.
        "patient": Value("string"),
        "view": Value("string"),
        "sex": Value("string"),
        "age": Value("float32"),
        "category": Value("string"),  # A finer class than the label, such as RSNA's three.
        # x, y, width and height, as fractions of the film.
        "boxes": List({"finding": Value("string"), "box": List(Value("float32"))}),
        "lung_mask": Value("string"),
        "groups": Value("string"),  # As JSON, the cells of the columns that a report is split by.
    }
)
# A film while an adapter reads it: the fields above, but with `labels` and `boxes` by finding.
Record = dict[str, Any]


@dataclass
class Collection:
    """`notes` tell the user how it was read, and what was left out."""

    films: Dataset
    notes: list[str] = field(default_factory=list)
    origin: str = ""  # Tells it from the other collections of a run.
    unmatched: list[dict[str, str]] = field(default_factory=list)  # These may hold patients' ids.

    @classmethod
    def of_files(cls, root: Path, records: list[Record], notes: list[str]) -> "Collection":
        """From records whose `film` is a path."""
        records = sorted(records, key=lambda record: place_in_archive(record["film"]))
        for record in records:
            path = record["film"]
            record["name"] = Path(os.path.relpath(path, root)).as_posix()
            record["film"] = {"path": str(path), "bytes": None}
        return cls(to_dataset(records, FEATURES), notes)

    @classmethod
    def of_downloaded(cls, root: Path, records: list[Record], notes: list[str]) -> "Collection":
        """A download may be partial: a `film` of None is counted and left out."""
        present = [record for record in records if record["film"]]
        if absent := len(records) - len(present):
            notes.append(f"{absent} labelled films are not in the folder, and are left out")
        return cls.of_files(root, present, notes)

    def table(self) -> pd.DataFrame:
        """Everything but the pictures. Each cell of `labels` and `boxes` is a dict by finding."""
        table = self.films.remove_columns("film").to_pandas().assign(origin=self.origin)
        pairs = zip(table.pop("absent"), table.pop("present"), strict=True)
        table["labels"] = [dict.fromkeys(no, 0) | dict.fromkeys(yes, 1) for no, yes in pairs]
        table["boxes"] = [_by_finding(boxes) for boxes in table.boxes]
        return table


def for_finding(table: pd.DataFrame, finding: str) -> pd.DataFrame:
    """The films whose label for `finding` is known, with that as `label`, and its `boxes`."""
    known = table.assign(label=labels_for(table, finding)).query("label != @UNKNOWN")
    return known.assign(boxes=[boxes.get(finding, []) for boxes in known.boxes])


def labels_for(table: pd.DataFrame, finding: str) -> np.ndarray:
    return np.array([labels.get(finding, UNKNOWN) for labels in table.labels], int)


def findings_in(table: pd.DataFrame) -> list[str]:
    """In alphabetical order, but for the default finding, which leads."""
    return sorted(set().union(*table.labels), key=lambda name: (name != DEFAULT_FINDING, name))


def to_dataset(records: list[Record], features: Features) -> Dataset:
    columns = {name: [record.get(name) for record in records] for name in features}
    for column, value in (("present", 1), ("absent", 0)):
        columns[column] = [[n for n, v in r["labels"].items() if v == value] for r in records]
    columns["boxes"] = [
        [{"finding": name, "box": box} for name, own in (boxes or {}).items() for box in own]
        for boxes in columns["boxes"]
    ]
    return Dataset.from_dict(columns, features)


def _by_finding(boxes: Any) -> dict[str, list[list[float]]]:
    found: dict[str, list[list[float]]] = {}
    for each in boxes:
        found.setdefault(each["finding"], []).append(each["box"].tolist())
    return found


def film_source(film: dict[str, Any]) -> Any:
    """What the reader takes, for one value of the `film` column."""
    return film["bytes"] if film["bytes"] is not None else film["path"]
