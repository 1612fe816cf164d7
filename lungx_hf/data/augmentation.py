"""Augmenting a whole batch at once on the training device, each film in its own way.

torchvision's transforms give every film of a batch the same parameters.
"""

import math
from typing import Annotated

import torch
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat
from torch import Tensor
from torch.nn import functional

from ..explain.blur import blur
from . import photographing
from .dice import Dice

Probability = Annotated[float, Field(ge=0, le=1)]


class Augmentation(BaseModel):
    """The largest change of each kind. These are fields of a recipe."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    area: tuple[PositiveFloat, PositiveFloat] = (0.55, 1.15)
    proportions: float = Field(1.35, ge=1)
    degrees: NonNegativeFloat = 10
    horizontal_flip: Probability = 0.5
    vertical_flip: Probability = 0
    brightness: Probability = 0.25
    contrast: Probability = 0.35
    gamma: float = Field(1.65, ge=1)
    sharpness: NonNegativeFloat = 1
    local_contrast: NonNegativeFloat = 0.8
    noise: NonNegativeFloat = 0.02
    erasing: Probability = 0.25
    tilt: float = Field(0, ge=0, lt=0.5)  # As when a camera looks at the film from one side.
    photos: Probability = 0  # The share of films that get each of the next three.
    moire: NonNegativeFloat = 0.08
    glare: NonNegativeFloat = 0.35
    compression: NonNegativeFloat = 2.0

    def __call__(
        self, squares: Tensor, masks: Tensor, dice: Dice, size: int
    ) -> tuple[Tensor, Tensor]:
        """Films between 0 and 1, and their box masks moved with them."""
        transform = self._geometry(dice)
        tilt = torch.cat([dice.around(self.tilt) for _ in "xy"], dim=3) if self.tilt else None
        films = _warp(squares, transform, tilt, size)
        masks = _warp(masks, transform, tilt, masks.shape[-1])
        films = self._photograph(self._tone(self._detail(films, dice), dice), dice)
        erased = dice.chance(self.erasing) & _rectangles(dice, size, films.device)
        return torch.where(erased, films.mean((2, 3), keepdim=True), films), masks

    def _geometry(self, dice: Dice) -> Tensor:
        side, stretch = dice.between(*self.area).sqrt(), dice.factor(self.proportions).sqrt()
        width, height = side * stretch, side / stretch
        shift_x, shift_y = ((1 - extent).abs() * dice.around(1) for extent in (width, height))
        width = torch.where(dice.chance(self.horizontal_flip), -width, width)
        height = torch.where(dice.chance(self.vertical_flip), -height, height)
        angle = dice.around(math.radians(self.degrees))
        cos, sin = angle.cos(), angle.sin()
        entries = [width * cos, -height * sin, shift_x, width * sin, height * cos, shift_y]
        return torch.cat(entries, dim=1).view(-1, 2, 3)

    def _detail(self, films: Tensor, dice: Dice) -> Tensor:
        # Warping blurs a little, so sharpening reaches further than blurring.
        sharpening = dice.between(-self.sharpness, 1.5 * self.sharpness)
        blurred = blur(functional.pad(films, (1, 1, 1, 1), mode="replicate"))
        films = films + sharpening * (films - blurred)
        surround = functional.adaptive_avg_pool2d(films, 8)
        surround = functional.interpolate(surround, films.shape[-2:], mode="bilinear")
        boost = dice.between(-self.local_contrast, self.local_contrast).clamp(min=0)
        return ((films + boost * (films - surround) + boost / 4) / (1 + boost / 2)).clamp(0, 1)

    def _tone(self, films: Tensor, dice: Dice) -> Tensor:
        films = (films + 1e-6).pow(dice.factor(self.gamma)) * (1 + dice.around(self.brightness))
        mean = films.mean((2, 3), keepdim=True)
        films = mean + (films - mean) * (1 + dice.around(self.contrast))
        noise = dice.around(self.noise).clamp(min=0) * torch.randn_like(films)
        return (films + noise).clamp(0, 1)

    def _photograph(self, films: Tensor, dice: Dice) -> Tensor:
        harms = (
            (photographing.glare, self.glare),
            (photographing.moire, self.moire),
            (photographing.compress, self.compression),
        )
        for harm, strength in harms if self.photos else ():
            films = torch.where(dice.chance(self.photos), harm(films, dice, strength), films)
        return films.clamp(0, 1)


def _warp(planes: Tensor, transform: Tensor, tilt: Tensor | None, size: int) -> Tensor:
    grid = functional.affine_grid(transform, [len(planes), 1, size, size], align_corners=False)
    if tilt is not None:
        grid = grid / (1 + (grid * tilt).sum(3, keepdim=True))
    return functional.grid_sample(planes, grid, align_corners=False)


def _rectangles(dice: Dice, size: int, device: torch.device) -> Tensor:
    places = torch.linspace(0, 1, size, device=device)
    rows = (places[:, None] - dice.between(0, 1)).abs() < dice.between(0.04, 0.14)
    return rows & ((places - dice.between(0, 1)).abs() < dice.between(0.04, 0.14))
