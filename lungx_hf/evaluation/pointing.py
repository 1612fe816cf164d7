"""How often a map's strongest point lies in a box that a radiologist drew."""

from typing import Any

import numpy as np
import pandas as pd

from ..data.boxes import box_mask, contains
from ..data.splits import patient_numbers
from ..inference.predictor import Predictor
from .intervals import Bootstrap, share_variance
from .scoring import score_films
from .trials import Trial

_FIXED_POINT_GRID = 100


def pointing(peaks: dict[str, pd.DataFrame]) -> dict[str, Any]:
    """How often each explanation's strongest point is in a box, beside the best fixed point."""
    films = next(iter(peaks.values()))
    covered = sum(box_mask(boxes, (0, 0, 1, 1), _FIXED_POINT_GRID) >= 0.5 for boxes in films.boxes)
    hits = {
        name: np.array([bool(f.peak) and contains(f.boxes, f.peak) for f in table.itertuples()])
        for name, table in peaks.items()
    }
    shares = Bootstrap(
        lambda weights: {name: weights @ hit / weights.sum(1) for name, hit in hits.items()},
        dict.fromkeys(hits, share_variance(len(films))),
        patient_numbers(films),
    ).estimates()
    return {"films": len(films), "fixed_point": float(np.max(covered) / len(films)), "hits": shares}


def _boxed(scored: pd.DataFrame) -> pd.DataFrame:
    """A run's own films are left out, as the final weights were taught their boxes."""
    usable = (scored.label == 1) & (scored.status == "ok") & ~scored.out_of_fold
    return scored[(scored.boxes.map(len) > 0) & usable]


def explain_again(
    trial: Trial, model: str, predictor: Predictor, explanation: str
) -> pd.DataFrame | None:
    """The films that have any box, scored again under another explanation."""
    rows = {
        row for key, scored in trial.scores.items() if key[0] == model for row in _boxed(scored).row
    }
    if not (rows and trial.collection):
        return None
    return score_films(predictor, trial.collection, sorted(rows), explanation)


def trial_pointing(
    trial: Trial, predictor: Predictor, scored: pd.DataFrame, finding: str, others: dict[str, Any]
) -> dict[str, Any] | None:
    """It leaves each explanation's strongest point in the films' `peaks`."""
    if not trial.collection:
        return None
    scored["peaks"] = None
    if (boxed := _boxed(scored)).empty:
        return None
    tables = {predictor.explanations[0]: boxed}
    for name, again in others.items():  # A derived finding has no labels or boxes in `again`.
        scores = boxed.row.map(again.set_index("row").scores)
        tables[name] = boxed.assign(peak=[own[finding].peak for own in scores])
    peaks = {name: dict(zip(own.row, own.peak, strict=True)) for name, own in tables.items()}
    scored["peaks"] = [
        {n: own[row] for n, own in peaks.items() if row in own} for row in scored.row
    ]
    return pointing(tables)
