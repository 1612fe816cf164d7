"""From collections to decoded, checked and split films, ready for training."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from datasets import Dataset, concatenate_datasets
from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt
from sklearn.metrics import roc_auc_score

from ..films.film import Orientation
from ..films.preprocessing import Preprocessing
from ..findings import label_of
from . import splits
from .cache import decode_films
from .choosing import choose_findings, join, labelled_for
from .folds import count_folds, deal_folds
from .label_rules import LabelRules, as_label
from .label_words import as_names
from .labels import Labelling
from .lung_masks import read_mask
from .schema import SPLITS, TRAIN, UNKNOWN, VALIDATION, Collection, for_finding
from .seen import learnt_by
from .splits import CONTRADICTED, LEFT_OUT

_SHORTCUT_AUC = 0.65


Names = Annotated[list[str], AfterValidator(as_names)]


class DataPlan(Labelling, LabelRules):
    """The fields of a recipe that choose and split films."""

    seed: NonNegativeInt = 0
    counts: dict[str, dict[Annotated[str, AfterValidator(as_label)], NonNegativeInt]] = {}
    validation_fraction: float = Field(0.1, gt=0, lt=1)
    balanced_validation: bool = False
    folds: NonNegativeInt | Literal["auto"] = 0
    split_by_film: tuple[PositiveInt, PositiveInt] | None = None
    film_check: bool = True
    lung_masks: str | None = None
    finding_order: Names = []


@dataclass
class PreparedFilms:
    """`table` describes the films, and `squares`, on disk, holds their pixels at their `place`."""

    findings: list[str]
    table: pd.DataFrame
    squares: Dataset
    notes: list[str]
    training_films: int = 0  # When the run began, which set the length of its epochs.

    def rows(self, split: str) -> np.ndarray:
        return np.flatnonzero(self.table.split == split)

    @property
    def folds(self) -> int:
        return int(self.table.fold.max())

    def without_fold(self, fold: int) -> "PreparedFilms":
        """That fold's films serve for validation."""
        split = self.table.split.mask(
            (self.table.fold == fold) & (self.table.split == TRAIN), VALIDATION
        )
        return replace(self, table=self.table.assign(split=split))

    def counts(self) -> list[dict[str, Any]]:
        used, counts = self.table[self.table.split != LEFT_OUT], []
        for finding in self.findings:
            known = for_finding(used, finding)
            sizes = known.groupby(["source", "label", "split"]).size()
            counts += [
                {"source": source, "label": label_of(finding, bool(label))}
                | {split: int(sizes.get((source, label, split), 0)) for split in SPLITS}
                for source in sorted(set(known.source))
                for label in (0, 1)
            ]
        return counts

    def left_out(self) -> list[dict[str, Any]]:
        rows = self.table[self.table.split == LEFT_OUT]
        return rows[["source", "name", "message"]].to_dict("records")


def prepare(
    collections: list[Collection],
    plan: DataPlan,
    preprocessing: Preprocessing,
    parent: Path | None = None,
) -> PreparedFilms:
    films = decode(collections, plan, preprocessing, plan.findings)
    table = films.table
    table["split"] = table.split.fillna(TRAIN).where(table.status == "ok", LEFT_OUT)
    table.loc[splits.contradicted(table), ["split", "message"]] = LEFT_OUT, CONTRADICTED
    folds = count_folds(table, plan.folds)
    if plan.split_by_film:
        films.notes.append(
            splits.pool_by_film(table, plan.split_by_film, plan.validation_fraction, plan.seed)
        )
    elif not folds:
        learnt = learnt_by(parent, table) if parent else False
        splits.carve_validation(table, plan.validation_fraction, plan.seed, learnt)
    if folds:
        table.loc[table.split == VALIDATION, "split"] = TRAIN
    if not plan.split_by_film:
        splits.remove_leaks(table)
    if folds:
        table["fold"] = deal_folds(table, folds, plan.folds == "auto", plan.seed)
    elif plan.balanced_validation:
        splits.balance_validation(table, plan.seed)
    films.training_films = len(films.rows(TRAIN))
    return films


def decode(
    collections: list[Collection], plan: DataPlan, preprocessing: Preprocessing, wanted: list[str]
) -> PreparedFilms:
    """The findings and films that the plan chooses, not yet split."""
    everything = join(collections, plan, plan.lung_masks)
    findings, notes = choose_findings(everything, wanted, plan.finding_order)
    notes = [note for collection in collections for note in collection.notes] + notes
    table = labelled_for(everything, findings)
    if unknown := len(everything) - len(table):
        notes.append(f"{unknown} films with no known label for {', '.join(findings)} are left out")
    chosen, shortfalls = splits.choose_counts(table, plan.counts, plan.seed)
    table = table.iloc[chosen].reset_index(drop=True).assign(place=range(len(chosen)), fold=0)
    decoded = decode_rows(collections, table.row.to_numpy(), preprocessing, plan.film_check)
    notes += shortfalls + merge_headers(table, decoded.remove_columns("square").to_pandas())
    table["lungs"] = [
        read_mask(film.lung_mask, Orientation(film.mirrored, int(film.quarter_turns)), film.region)
        if isinstance(film.lung_mask, str) and film.status == "ok"
        else None
        for film in table.itertuples()
    ]
    return PreparedFilms(findings, table, decoded.select_columns("square"), notes)


def decode_rows(
    collections: list[Collection], chosen: np.ndarray, preprocessing: Preprocessing, check: bool
) -> Dataset:
    """With a cache for each collection, so that another mix of collections finds it again."""
    parts, start = [], 0
    for collection in collections:
        end = start + len(collection.films)
        if len(rows := chosen[(chosen >= start) & (chosen < end)] - start):
            parts.append(decode_films(collection.films.select(rows), preprocessing, check))
        start = end
    return concatenate_datasets(parts)


def shortcut_auc(table: pd.DataFrame, column: str) -> float | None:
    """The AUC of knowing only this column, where it is known."""
    known = table[table.label != UNKNOWN].dropna(subset=column)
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
    table["picture"] = splits.picture_keys(table)
    return notes
