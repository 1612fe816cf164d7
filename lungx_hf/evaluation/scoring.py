"""Scoring a collection's films exactly as `lungx predict` would."""

from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ..data.boxes import turn_boxes
from ..data.cache import identify
from ..data.preparation import merge_headers
from ..data.schema import Collection, film_source
from ..data.splits import CONTRADICTED, LEFT_OUT, contradicted
from ..errors import FilmError
from ..films.film import Header, Orientation
from ..inference.predictor import Predictor
from ..inference.results import Prediction
from ..outputs.rows import as_record

_OUTCOME = ["status", "message", "probability", "logit", "peak", "correction", "digest", "hash"]


def score_films(
    predictor: Predictor, collection: Collection, rows: np.ndarray, explanation: str | None = None
) -> pd.DataFrame:
    """The collection's table for these rows, with each film's outcome. No film is dropped."""
    films = collection.films.select(rows).select_columns("film")
    outcomes = predictor.stream(films, lambda row: film_source(row["film"]), _describe, explanation)
    bar = tqdm(outcomes, predictor.name, len(rows), leave=False, unit="film", disable=None)
    found = pd.DataFrame(bar, columns=[*_OUTCOME, *Header._fields, *Orientation._fields])
    table = collection.table().iloc[rows].reset_index(drop=True).assign(row=rows)
    merge_headers(table, found)
    table["boxes"] = [
        turn_boxes(film.boxes, film.mirrored, int(film.quarter_turns))
        if film.boxes is not None and film.status == "ok"
        else []
        for film in table.itertuples()
    ]
    table["message"] = table.message.astype(object)
    table.loc[contradicted(table), ["status", "message"]] = LEFT_OUT, CONTRADICTED
    return table


def _describe(_: Any, outcome: Prediction | FilmError) -> dict[str, Any]:
    record = as_record("", outcome)
    if isinstance(outcome, FilmError):
        return record | {"message": outcome.cause}
    return record | identify(outcome.film) | {"logit": outcome.logit}
