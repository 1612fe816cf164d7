"""The one schema that every collection is given."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from datasets import ClassLabel, Dataset, Features, Image, List, Value

from ..checkpoints.operating_point import NEGATIVE, POSITIVE

TRAIN, VALIDATION, TEST = SPLITS = ("train", "validation", "test")
LABEL_NAMES = [NEGATIVE, POSITIVE]

FEATURES = Features(
    {
        "film": Image(decode=False),  # `datasets` would decode it to 8 bits, and not read DICOM.
        "name": Value("string"),  # The film's path within its collection.
        "label": ClassLabel(names=LABEL_NAMES),
        "source": Value("string"),
        "split": Value("string"),  # Null where the collection has no splits.
        "patient": Value("string"),
        "view": Value("string"),
        "sex": Value("string"),
        "age": Value("float32"),
        "finding": Value("string"),  # A finer class than the label, such as RSNA's three.
        "boxes": List(List(Value("float32"))),  # x, y, width, height as fractions; null: unknown.
    }
)
Record = dict[str, Any]


@dataclass
class Collection:
    """`notes` tell the user how it was read, and what was left out."""

    films: Dataset
    notes: list[str] = field(default_factory=list)
    origin: str = ""  # Tells it from the other collections of a run.

    @classmethod
    def of_files(cls, root: Path, records: list[Record], notes: list[str]) -> "Collection":
        """From records whose `film` is a path."""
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
        """Everything but the pictures."""
        return self.films.remove_columns("film").to_pandas().assign(origin=self.origin)


def to_dataset(records: list[Record], features: Features) -> Dataset:
    columns = {name: [record.get(name) for record in records] for name in features}
    return Dataset.from_dict(columns, features)


def film_source(film: dict[str, Any]) -> Any:
    """What the reader takes, for one value of the `film` column."""
    return film["bytes"] if film["bytes"] is not None else film["path"]
