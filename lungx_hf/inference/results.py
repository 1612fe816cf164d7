"""What the predictor returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image

from ..modeling.errors import FilmError, NotAPicture, RefusedFilm
from ..modeling.film import Film, Region
from .explanations import describe
from .overlays import draw_film, draw_heat, find_peak

FIELDS = ("file", "status", "probability", "label", "threshold", "peak", "correction", "message")
DISCLAIMER = "For research and teaching, not for diagnosis."


@dataclass(frozen=True, eq=False)
class Prediction:
    """`heat` is the explanation's map, between 0 and 1, over `region` of the upright film."""

    probability: float
    label: str
    threshold: float
    explanation: str
    logit: float = field(repr=False)
    heat: np.ndarray = field(repr=False)
    region: Region = field(repr=False)
    film: Film = field(repr=False)

    @property
    def correction(self) -> str | None:
        """What the film check did to put the film right."""
        return self.film.correction

    @property
    def caption(self) -> str:
        return describe(self.explanation).caption

    @property
    def peak(self) -> tuple[float, float] | None:
        """The overlay's strongest point as (x, y), fractions of the upright film."""
        return find_peak(self.heat, self.region)

    def picture(self, size: int = 640) -> Image.Image:
        """The upright film, `size` pixels on its long side."""
        return draw_film(self.film, size)

    def overlay(self, size: int = 640) -> Image.Image:
        return draw_heat(self.picture(size), self.heat, self.region)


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
