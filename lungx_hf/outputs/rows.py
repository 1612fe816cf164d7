"""A film's outcome as one row of output."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from ..errors import FilmError, NotAPicture, RefusedFilm
from ..inference.results import Finding, Prediction

Record = dict[str, Any]
FIELDS = (
    "file",
    "status",
    "probability",
    "label",
    "threshold",
    "peak",
    "correction",
    "message",
    "model",
    "findings",
)


def as_record(
    file: str, outcome: Prediction | FilmError, model: str, found: bool = False
) -> dict[str, Any]:
    """One row of output. A file `found` in a folder, not asked for by name, may be skipped."""
    record: dict[str, Any] = dict.fromkeys(FIELDS) | {"file": file, "model": model}
    if isinstance(outcome, FilmError):
        return record | {"status": status_of(outcome, found), "message": str(outcome)}
    return record | {
        "status": "ok",
        "probability": outcome.probability,
        "label": outcome.label,
        "threshold": outcome.threshold,
        "peak": _rounded(outcome.peak),
        "correction": outcome.correction,
        "findings": {name: _describe(finding) for name, finding in outcome.findings.items()},
    }


def status_of(error: FilmError, found: bool = False) -> str:
    if found and isinstance(error, NotAPicture):
        return "skipped"
    return "refused" if isinstance(error, RefusedFilm) else "error"


def _describe(finding: Finding) -> dict[str, Any]:
    return {
        "probability": finding.probability,
        "threshold": finding.threshold,
        "present": finding.present,
        "regions": [asdict(place) | {"box": _rounded(place.box)} for place in finding.regions],
    }


def _rounded(fractions: Sequence[float] | None) -> list[float] | None:
    return None if fractions is None else [round(each, 4) for each in fractions]
