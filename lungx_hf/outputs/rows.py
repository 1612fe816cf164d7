"""A film's outcome as one row of output."""

from typing import Any

from ..errors import FilmError, NotAPicture, RefusedFilm
from ..inference.results import Prediction

FIELDS = ("file", "status", "probability", "label", "threshold", "peak", "correction", "message")


def as_record(file: str, outcome: Prediction | FilmError, found: bool = False) -> dict[str, Any]:
    """One row of output. A file `found` in a folder, not asked for by name, may be skipped."""
    record: dict[str, Any] = dict.fromkeys(FIELDS) | {"file": file}
    if isinstance(outcome, Prediction):
        peak = outcome.peak
        return record | {
            "status": "ok",
            "probability": outcome.probability,
            "label": outcome.label,
            "threshold": outcome.threshold,
            "peak": peak and [round(coordinate, 4) for coordinate in peak],
            "correction": outcome.correction,
        }
    status = "refused" if isinstance(outcome, RefusedFilm) else "error"
    if found and isinstance(outcome, NotAPicture):
        status = "skipped"
    return record | {"status": status, "message": str(outcome)}
