"""Scoring a collection's films exactly as `lungx predict` would."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ..data.boxes import turn_boxes
from ..data.cache import identify
from ..data.preparation import merge_headers
from ..data.schema import Collection, film_source, for_finding
from ..data.splits import CONTRADICTED, LEFT_OUT, contradicted
from ..errors import FilmError
from ..films.film import Header, Orientation
from ..inference.predictor import Predictor
from ..inference.results import Prediction
from ..outputs.rows import status_of

_OUTCOME = [
    "status",
    "message",
    "correction",
    "digest",
    "hash",
    *Header._fields,
    *Orientation._fields,
]


class Score(NamedTuple):
    """What is kept of one finding on one film."""

    probability: float = np.nan
    logit: float = np.nan
    peak: tuple[float, float] | None = None


def score_films(
    predictor: Predictor,
    collection: Collection,
    rows: np.ndarray | Sequence[int],
    explanation: str | None = None,
) -> pd.DataFrame:
    """The collection's table for these rows, with each film's outcome. No film is dropped."""
    table = collection.table().iloc[rows].reset_index(drop=True).assign(row=rows)
    films = zip(collection.films.select(rows).select_columns("film"), table.boxes, strict=True)
    outcomes = predictor.stream(films, lambda f: film_source(f[0]["film"]), _describe, explanation)
    bar = tqdm(outcomes, predictor.name, len(rows), leave=False, unit="film", disable=None)
    found = pd.DataFrame(bar, columns=[*_OUTCOME, "scores", "boxes"])
    table["boxes"] = found.pop("boxes")
    merge_headers(table, found)
    table["message"] = table.message.astype(object)
    table.loc[contradicted(table), ["status", "message"]] = LEFT_OUT, CONTRADICTED
    return table


def scores_for(scored: pd.DataFrame, finding: str) -> pd.DataFrame:
    """The films whose label for `finding` is known, with its `probability`, `logit` and `peak`."""
    known = for_finding(scored, finding)
    scores = [scores.get(finding, Score()) for scores in known.scores]
    return known.join(pd.DataFrame(scores, known.index, list(Score._fields)))


def _describe(film: tuple[Any, dict[str, Any]], outcome: Prediction | FilmError) -> dict[str, Any]:
    if isinstance(outcome, FilmError):
        return {"status": status_of(outcome), "message": outcome.cause, "scores": {}, "boxes": {}}
    boxes = {name: turn_boxes(own, *outcome.film.orientation) for name, own in film[1].items()}
    scores = {
        name: Score(finding.probability, finding.logit, finding.peak if boxes else None)
        for name, finding in outcome.findings.items()
    }
    found = {"status": "ok", "correction": outcome.correction, "scores": scores, "boxes": boxes}
    return found | identify(outcome.film)
