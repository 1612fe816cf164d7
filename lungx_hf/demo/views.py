"""Results as HTML. Pictures and downloads are inside it, so none is left on the server."""

import json
from collections import Counter
from functools import cache
from io import StringIO
from pathlib import Path
from typing import Any

from ..checkpoints.records import read_evaluation
from ..errors import FilmError, RefusedFilm
from ..evaluation.summary import TOGETHER
from ..evaluation.templates import environment
from ..explain.overlays import draw_heat
from ..inference.predictor import Predictor
from ..inference.results import Prediction
from ..outputs.batch import tally
from ..outputs.data_uris import data_uri, picture_uri
from ..outputs.results_csv import Layout, RecordCsv
from ..outputs.rows import as_record

_macros: Any = environment(__package__).get_template("views.html.jinja").module


def header(hosted: bool) -> str:
    return str(_macros.header(hosted))


def empty() -> str:
    return str(_macros.empty())


def problem(error: FilmError) -> str:
    return str(_macros.problem(error, isinstance(error, RefusedFilm)))


def result(prediction: Prediction, predictor: Predictor, name: str) -> str:
    picture = prediction.picture()
    film = picture_uri(picture)
    overlay = picture_uri(draw_heat(picture, prediction.heat, prediction.region))
    # A download is passed on, and an upload's name may be a patient's.
    record = as_record("film", prediction, predictor.name)
    return str(
        _macros.result(
            prediction=prediction,
            name=name,
            film=film,
            overlay=overlay,
            size=picture.size,
            record=_download("application/json", json.dumps(record, indent=1)),
            point=predictor.operating_point,
            caveat=predictor.caveat,
            measured=_measured(
                predictor.folder, predictor.engine.fingerprint, predictor.findings[0]
            ),
        )
    )


def batch_summary(records: list[dict[str, Any]], predictor: Predictor) -> str:
    file = StringIO(newline="")
    table = RecordCsv(file, Layout(predictor.findings, predictor.fingerprint))
    for record in records:
        table.write(record)
    counts = tally(Counter(record["label"] or record["status"] for record in records))
    return str(_macros.batch(counts, _download("text/csv", file.getvalue())))


@cache
def _measured(folder: Path, weights: str, finding: str) -> list[dict[str, Any]]:
    stored = read_evaluation(folder, weights).get("results", [])
    return [
        figures
        for figures in stored
        if figures["collection"] != TOGETHER and figures["finding"] == finding
    ]


def _download(kind: str, content: str) -> str:
    return data_uri(kind, content.encode(errors="backslashreplace"))
