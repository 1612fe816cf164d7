"""A film in memory."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import Image

from .borders import find_interior

_TURNS = {1: "turned 90° anticlockwise", 2: "turned 180°", 3: "turned 90° clockwise"}
_WORKING_SIDE = 448  # Large films are averaged down to about this before the exact resize.


class Header(NamedTuple):
    """All that is kept of a DICOM header. The patient id is hashed."""

    view: str | None = None
    sex: str | None = None
    age: float | None = None
    patient: str | None = None
    manufacturer: str | None = None
    modality: str | None = None


class Orientation(NamedTuple):
    """What puts a stored picture upright: a mirroring, then anticlockwise quarter turns."""

    mirrored: bool = False
    quarter_turns: int = 0

    def apply(self, picture: np.ndarray) -> np.ndarray:
        return np.rot90(picture[:, ::-1] if self.mirrored else picture, self.quarter_turns)


class Region(NamedTuple):
    """A rectangle, as fractions of the whole picture."""

    left: float
    top: float
    width: float
    height: float


@dataclass(frozen=True, eq=False)
class Film:
    """Grey float32 pixels between 0 and 1, and what was done to put them right."""

    pixels: np.ndarray
    name: str | None = None
    header: Header = field(default_factory=Header)
    orientation: Orientation = field(default_factory=Orientation)
    inverted: bool = False
    sides_unsure: bool = False  # A turned picture looks the same as one that is also mirrored.
    false_colour: bool = False
    jpeg_coarseness: float = 0
    _reduced: dict[tuple[int, int], Image.Image] = field(
        default_factory=dict, init=False, repr=False
    )

    @cached_property
    def _bounds(self) -> tuple[tuple[int, int], tuple[int, int]]:
        return find_interior(self.pixels)

    @property
    def interior(self) -> np.ndarray:
        """The pixels inside any uniform border."""
        rows, columns = self._bounds
        return self.pixels[slice(*rows), slice(*columns)]

    @property
    def region(self) -> Region:
        """Where the interior lies."""
        (top, bottom), (left, right) = self._bounds
        height, width = self.pixels.shape
        return Region(left / width, top / height, (right - left) / width, (bottom - top) / height)

    @property
    def correction(self) -> str | None:
        steps = ["inverted (it was a negative)"] if self.inverted else []
        mirrored, turns = self.orientation
        steps += ["mirrored (as its header says)"] if mirrored else []
        steps += [_TURNS[turns]] if turns else []
        doubt = "; left and right are unsure" if self.sides_unsure else ""
        return " and ".join(steps) + doubt if steps else None

    def corrected(self, quarter_turns: int, invert: bool) -> "Film":
        pixels = np.rot90(self.pixels, quarter_turns)
        pixels = np.ascontiguousarray(1 - pixels if invert else pixels)
        mirrored, turned = self.orientation
        orientation = Orientation(mirrored, (turned + quarter_turns) % 4)
        unsure = quarter_turns > 0
        return replace(
            self, pixels=pixels, orientation=orientation, inverted=invert, sides_unsure=unsure
        )

    def resized(self, side: int) -> np.ndarray:
        """The interior as a square, still in floating point.

        It is stretched, not padded: in public data the proportions alone predict the label.
        """
        height, width = self.interior.shape
        least = max(_WORKING_SIDE, side * 3 // 2)
        factors = max(1, width // least), max(1, height // least)
        if factors not in self._reduced:
            self._reduced[factors] = Image.fromarray(self.interior).reduce(factors)
        image = self._reduced[factors]
        # The last reduced row and column may stand for fewer pixels than the others.
        box = (0, 0, width / factors[0], height / factors[1])
        return np.asarray(image.resize((side, side), Image.Resampling.BILINEAR, box))
