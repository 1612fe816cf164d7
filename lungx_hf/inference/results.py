"""What the predictor returns."""

from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from ..explain.explanations import describe
from ..explain.overlays import draw_film, draw_heat, find_peak
from ..films.film import Film, Region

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
