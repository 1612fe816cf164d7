"""What the predictor returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from PIL import Image

from ..errors import LungXError
from ..explain.explanations import to_heat
from ..explain.overlays import draw_film, draw_heat
from ..explain.regions import Place, find_peak, find_places, over_the_picture
from ..films.film import Film, Region
from ..findings import OUTSIDE_THE_LUNGS, label_of

DISCLAIMER = "For research and teaching, not for diagnosis."
RawMap = tuple[str, np.ndarray]  # An explanation's name, and what the network gave for it.


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Where a film's maps lie, and the lungs' probability in each cell there."""

    region: Region
    lungs: np.ndarray | None
    sides_known: bool


@dataclass(frozen=True, eq=False)
class Finding:
    """One finding on one film. Its threshold was `measured`, or is a parent's, or is a bare 0.5.

    In the last case `can_flag` is false, and `present` means little.
    """

    name: str
    probability: float
    threshold: float
    measured: bool
    can_flag: bool = field(repr=False)
    logit: float = field(repr=False)
    _shown: RawMap = field(repr=False)
    _placing: RawMap | None = field(repr=False)
    anatomy: Anatomy = field(repr=False)

    @cached_property
    def heat(self) -> np.ndarray:
        """The explanation's map of this finding, between 0 and 1."""
        return to_heat(*self._shown, self.probability, self.threshold)

    @property
    def located(self) -> bool:
        """Whether the model's map of it pointed better than a fixed point on validation films."""
        return self._placing is not None

    @property
    def present(self) -> bool:
        """Whether the probability reaches the threshold."""
        return self.probability >= self.threshold

    @property
    def label(self) -> str:
        return label_of(self.name, self.present)

    @property
    def peak(self) -> tuple[float, float] | None:
        """The map's strongest point as (x, y), fractions of the upright film."""
        return find_peak(self.heat, self.anatomy.region)

    @cached_property
    def regions(self) -> list[Place]:
        """Where it is, the strongest place first; none if it is absent or its map is weak."""
        if not self.present or self._placing is None:
            return []
        lungs = None if self.name in OUTSIDE_THE_LUNGS else self.anatomy.lungs
        heat = to_heat(*self._placing, self.probability, self.threshold)
        return find_places(heat, self.anatomy.region, lungs, self.anatomy.sides_known)


@dataclass(frozen=True, eq=False)
class Prediction:
    """A film's findings. `probability`, `label`, `threshold`, `peak` and `heat` are the first's."""

    findings: dict[str, Finding]
    explanation: str
    caption: str = field(repr=False)
    film: Film = field(repr=False)
    _embedding: np.ndarray | Callable[[], np.ndarray] = field(repr=False)
    _greys: dict[int, Image.Image] = field(default_factory=dict, init=False, repr=False)

    def finding(self, name: str | None = None) -> Finding:
        """By its name in any case, or else the main one."""
        return self.findings[choose_finding(name, list(self.findings))]

    @property
    def probability(self) -> float:
        return self.finding().probability

    @property
    def label(self) -> str:
        return self.finding().label

    @property
    def threshold(self) -> float:
        return self.finding().threshold

    @property
    def peak(self) -> tuple[float, float] | None:
        """The overlay's strongest point as (x, y), fractions of the upright film."""
        return self.finding().peak

    @property
    def heat(self) -> np.ndarray:
        """The explanation's map, between 0 and 1, over `region`."""
        return self.finding().heat

    @property
    def logit(self) -> float:
        return self.finding().logit

    @property
    def region(self) -> Region:
        """The part of the upright picture that the model saw."""
        return self.finding().anatomy.region

    @property
    def correction(self) -> str | None:
        """What was done to put the film right."""
        return self.film.correction

    @cached_property
    def lungs(self) -> np.ndarray | None:
        """A boolean mask over the whole upright picture, if the model outlines the lungs."""
        cells = self.finding().anatomy.lungs
        return (
            None if cells is None else over_the_picture(cells, self.region, self.film.pixels.shape)
        )

    @cached_property
    def embedding(self) -> np.ndarray:
        """The vector from which the model's last layers read the findings."""
        return self._embedding() if callable(self._embedding) else self._embedding

    def picture(self, size: int = 640) -> Image.Image:
        """The upright film, `size` pixels on its long side."""
        if size not in self._greys:
            self._greys[size] = draw_film(self.film, size)
        return self._greys[size].convert("RGB")

    def overlay(self, size: int = 640, finding: str | None = None) -> Image.Image:
        """The film under the map of the main finding, or of the one that is named."""
        return draw_heat(self.picture(size), self.finding(finding).heat, self.region)


def choose_finding(wanted: str | None, names: list[str]) -> str:
    for name in names:
        if (
            wanted is None
            or name.casefold() == wanted.casefold().replace(" ", "_")
            or name == wanted
        ):
            return name
    raise LungXError(f"the model has no finding {wanted!r}: expected one of {', '.join(names)}")
