"""Dealing the training films into folds, each of which is held out once."""

from typing import Literal

import numpy as np
import pandas as pd

from ..errors import LungXError
from .schema import TRAIN, VALIDATION
from .splits import patient_numbers
from .twins import connected

_FEW_FILMS, _USUAL_FOLDS = 1000, 5


def count_folds(table: pd.DataFrame, asked: int | Literal["auto"]) -> int:
    if asked != "auto":
        return asked
    return _USUAL_FOLDS if table.split.isin([TRAIN, VALIDATION]).sum() < _FEW_FILMS else 0


def deal_folds(table: pd.DataFrame, folds: int, or_fewer: bool, seed: int) -> pd.Series:
    """From 1 up, and 0 for other films. A patient, and a picture, stays in one fold."""
    films = table[table.split == TRAIN]
    patients = patient_numbers(films)
    pictures = pd.factorize(films.picture)[0] + len(films)
    groups = connected(2 * len(films), np.column_stack([patients, pictures]))[patients]
    kinds = (
        films.assign(sick=films.label == 1, well=films.label == 0)
        .groupby(groups)
        .agg(
            sick=("sick", "any"),
            well=("well", "any"),
            stratum=("stratum", "max"),
            source=("source", "first"),
        )
    )
    if (fewest := int(min(kinds.sick.sum(), kinds.well.sum()))) < folds and not or_fewer:
        raise LungXError(f"{folds} folds need so many patients in each class, and one has {fewest}")
    # Like cards: sorted by kind and dealt in turn, so that every fold gets its share of each.
    kinds["pile"] = np.where(kinds.sick, np.where(kinds.well, 1, 0), np.where(kinds.well, 2, 3))
    order = (
        kinds.sample(frac=1, random_state=seed)
        .sort_values(["pile", "stratum", "source"], kind="stable")
        .index
    )
    dealt = pd.Series(np.arange(len(order)) % max(1, min(folds, fewest)) + 1, order)
    return pd.Series(dealt[groups].to_numpy(), films.index).reindex(table.index, fill_value=0)
