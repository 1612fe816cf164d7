"""The one preprocessing, shared by training and every way of predicting."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from .film import Film, Region

_CLIPPED_SHARE = 0.005


def display_window(pixels: np.ndarray) -> tuple[float, float]:
    """Black and white points that ignore a few extreme pixels, such as burnt-in markers."""
    step = max(1, min(pixels.shape) // 100)
    ordered = np.sort(pixels[::step, ::step], axis=None)
    ignored = int(len(ordered) * _CLIPPED_SHARE)
    black, white = float(ordered[ignored]), float(ordered[-1 - ignored])
    return black, max(white, black + 1e-6)


@dataclass(frozen=True)
class Preprocessing:
    """Trim, resize, stretch the contrast, crop the centre and normalise."""

    image_size: int = 224
    crop_fraction: float = 1.0
    standardize: bool = True

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "Preprocessing":
        return cls(**{field.name: config[field.name] for field in fields(cls)})

    @property
    def margin(self) -> int:
        """Pixels that the centre crop takes off each side."""
        return round(self.image_size * (1 / self.crop_fraction - 1) / 2)

    @property
    def square_side(self) -> int:
        return self.image_size + 2 * self.margin

    def __call__(self, film: Film) -> np.ndarray:
        """The model's input, 3 x size x size."""
        pixels = self.normalize(self.crop(self.square(film)))
        return np.repeat(pixels[None], 3, axis=0)

    def square(self, film: Film) -> np.ndarray:
        """The whole film as a square between 0 and 1; training caches and augments this."""
        square = film.resized(self.square_side)
        black, white = display_window(square)
        return np.clip((square - black) / (white - black), 0, 1)

    def crop(self, squares: Any) -> Any:
        kept = slice(self.margin, self.margin + self.image_size)
        return squares[..., kept, kept]

    def normalize(self, squares: Any) -> Any:
        """Give each film a mean of 0 and a deviation of 1. Takes arrays and tensors alike."""
        if not self.standardize:
            return squares
        centred = squares - squares.mean((-2, -1), keepdims=True)
        return centred / ((centred**2).mean((-2, -1), keepdims=True) + 1e-6) ** 0.5

    def region(self, film: Film) -> Region:
        """The part of the picture that the model sees, and that its maps cover."""
        left, top, width, height = film.region
        inset = self.margin / self.square_side
        kept = 1 - 2 * inset
        return Region(left + inset * width, top + inset * height, kept * width, kept * height)
