"""The page's parts and each result as HTML. Pictures are inside it, so none is left on a server."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from ..checkpoints.records import read_evaluation
from ..errors import FilmError, RefusedFilm
from ..evaluation.summary import TOGETHER
from ..evaluation.templates import environment
from ..explain.overlays import draw_film, heat_layer
from ..explain.regions import outlines
from ..films.reader import read_film
from ..inference.predictor import Predictor
from ..inference.results import Prediction
from ..outputs.data_uris import data_uri, picture_uri
from ..outputs.rows import Record, as_record
from .examples import CREDIT, EXAMPLES
from .visitors import Limits

_FIRST_PICTURE = 768  # Pixels; the script asks for all of them once the reader zooms or windows.


def _chance(probability: float) -> str:
    """No model here has earned a figure beyond these."""
    return (
        "over 99%"
        if probability > 0.99
        else "under 1%"
        if probability < 0.01
        else f"{probability:.0%}"
    )


_jinja = environment(__package__)
_jinja.filters |= {"chance": _chance, "picture": picture_uri, "heat_layer": heat_layer}
_frame: Any = _jinja.get_template("frame.html.jinja").module
_reading: Any = _jinja.get_template("reading.html.jinja").module


def header(models: list[str], hosted: bool) -> str:
    return str(_frame.header(models, hosted))


def one_film(limits: Limits) -> str:
    examples = [
        (film, example.caption, draw_film(read_film(example.film.path), 128))
        for film, example in EXAMPLES.items()
    ]
    return str(_frame.one_film(examples, CREDIT, limits))


def many_films(limits: Limits) -> str:
    return str(_frame.many_films(limits))


def problem(error: FilmError, predictor: Predictor) -> str:
    return str(_reading.problem(error, isinstance(error, RefusedFilm), predictor.name))


def reading(prediction: Prediction, predictor: Predictor, name: str) -> str:
    # A download is passed on, and an upload's name may be a patient's.
    record = json.dumps(as_record("film", prediction, predictor.name), indent=1)
    lungs = prediction.finding().anatomy.lungs
    weights = predictor.engine.fingerprint
    return str(
        _reading.reading(
            prediction=prediction,
            predictor=predictor,
            name=name,
            picture=draw_film(prediction.film, _FIRST_PICTURE),
            lungs=None if lungs is None else outlines(lungs, prediction.region),
            record=data_uri("application/json", record.encode()),
            measured=_measured(predictor.folder, weights, predictor.findings[0]),
        )
    )


def row(record: Record, predictor: Predictor) -> dict[str, Any]:
    """What the worklist shows of one film. A finding with no threshold flags nothing."""
    findings, points = record["findings"] or {}, predictor.operating_points
    note = (record["message"] or "").removeprefix(f"{record['file']}: ") or record["correction"]
    return {
        "status": record["status"],
        "note": note or "",
        "findings": predictor.findings,
        "scores": {name: own["probability"] for name, own in findings.items()},
        "chances": {name: _chance(own["probability"]) for name, own in findings.items()},
        "flagged": [
            name
            for name, own in findings.items()
            if own["present"] and (points[name].can_flag or name == predictor.findings[0])
        ],
    }


@cache
def _measured(folder: Path, weights: str, finding: str) -> list[dict[str, Any]]:
    stored = read_evaluation(folder, weights).get("results", [])
    return [
        figures
        for figures in stored
        if figures["collection"] != TOGETHER and figures["finding"] == finding
    ]
