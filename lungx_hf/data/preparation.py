"""From collections to decoded, checked and split films, ready for training."""

import hashlib
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from datasets import Dataset, concatenate_datasets
from pydantic import Field, NonNegativeInt, PositiveInt
from sklearn.metrics import roc_auc_score

from ..modeling.preprocessing import Preprocessing
from . import splits
from .cache import decode_films
from .schema import LABEL_NAMES, SPLITS, TRAIN, Collection
from .splits import LEFT_OUT
from .values import Labelling

_SHORTCUT_AUC = 0.65


class DataPlan(Labelling):
    """The fields of a recipe that choose and split films."""

    seed: NonNegativeInt = 0
    counts: dict[str, dict[Literal["PNEUMONIA", "NO_PNEUMONIA"], NonNegativeInt]] = {}
    validation_fraction: float = Field(0.1, gt=0, lt=1)
    balanced_validation: bool = False
    split_by_film: tuple[PositiveInt, PositiveInt] | None = None
    film_check: bool = True


@dataclass
class PreparedFilms:
    """`table` describes the films, and `squares`, on disk, holds their pixels, row for row."""

    table: pd.DataFrame
    squares: Dataset
    notes: list[str]

    def rows(self, split: str) -> np.ndarray:
        return np.flatnonzero(self.table.split == split)

    def counts(self) -> list[dict[str, Any]]:
        used = self.table[self.table.split != LEFT_OUT]
        sizes = used.groupby(["source", "label", "split"]).size()
        return [
            {"source": source, "label": name}
            | {split: int(sizes.get((source, label, split), 0)) for split in SPLITS}
            for source in sorted(set(used.source))
            for label, name in enumerate(LABEL_NAMES)
        ]

    def left_out(self) -> list[dict[str, Any]]:
        rows = self.table[self.table.split == LEFT_OUT]
        return rows[["source", "name", "message"]].to_dict("records")

    def digest(self) -> str:
        """Changes with anything that training would see, but not with where the files lie."""
        seen = self.table[["digest", "label", "split", "source", "finding", "view", "boxes"]]
        return hashlib.sha256(seen.to_json().encode()).hexdigest()


def prepare(
    collections: list[Collection], plan: DataPlan, preprocessing: Preprocessing
) -> PreparedFilms:
    table = pd.concat([collection.table() for collection in collections], ignore_index=True)
    notes = [note for collection in collections for note in collection.notes]
    chosen, shortfalls = splits.choose_counts(table, plan.counts, plan.seed)  # type: ignore[arg-type]
    table = table.iloc[chosen].reset_index(drop=True)

    # A cache for each collection, so that another mix of collections finds it again.
    parts, start = [], 0
    for collection in collections:
        end = start + len(collection.films)
        if len(rows := chosen[(chosen >= start) & (chosen < end)] - start):
            parts.append(
                decode_films(collection.films.select(rows), preprocessing, plan.film_check)
            )
        start = end
    decoded = concatenate_datasets(parts)
    notes += shortfalls + merge_headers(table, decoded.remove_columns("square").to_pandas())
    table["split"] = table.split.fillna(TRAIN).where(table.status == "ok", LEFT_OUT)

    if plan.split_by_film:
        notes.append(
            splits.pool_by_film(table, plan.split_by_film, plan.validation_fraction, plan.seed)
        )
    else:
        splits.carve_validation(table, plan.validation_fraction, plan.seed)
        splits.remove_leaks(table)
    if plan.balanced_validation:
        splits.balance_validation(table, plan.seed)
    return PreparedFilms(table, decoded.select_columns("square"), notes)


def shortcut_auc(table: pd.DataFrame, column: str) -> float | None:
    """The AUC of knowing only this column, where it is known."""
    known = table.dropna(subset=column)
    if known.label.nunique() < 2 or known[column].nunique() < 2:
        return None
    return float(roc_auc_score(known.label, known.groupby(column).label.transform("mean")))


def shortcut_warnings(table: pd.DataFrame) -> list[str]:
    return [
        f"{column} alone predicts the label with AUC {auc:.2f}, so a model may learn that instead"
        for column in ("source", "view")
        if (auc := shortcut_auc(table[table.split == TRAIN], column) or 0) >= _SHORTCUT_AUC
    ]


def merge_headers(table: pd.DataFrame, decoded: pd.DataFrame) -> list[str]:
    """Add what decoding learnt. A label table's values outrank a DICOM header's."""
    notes = []
    for source, patients in decoded.patient.groupby(table.source):
        sizes = patients.value_counts()
        if len(sizes) and sizes.iloc[0] > max(1, len(patients) / 2):
            decoded.loc[patients.index[patients == sizes.index[0]], "patient"] = None
            notes.append(f"{source}: most headers share one patient id, which is ignored")
    for column, found in decoded.items():
        if column in table:
            found = table[column].fillna(found.astype(table[column].dtype))
        table[column] = found
    return notes
