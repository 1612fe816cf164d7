"""What a film suffers on its way through a monitor, a phone's camera and a messenger."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from .dice import Dice

_BLOCK = 8


def moire(films: Tensor, dice: Dice, strength: float) -> Tensor:
    """Two curved ripples, of any direction, from the finest to a tenth of the film."""
    y, x = _places(films)
    for _ in range(2):
        angle, cycles = dice.between(0, math.pi), dice.between(math.log(8), math.log(110)).exp()
        along = x * angle.cos() + y * angle.sin() + dice.around(0.4) * (x * x - y * y)
        films = films + strength * dice.between(0, 1) ** 2 * torch.sin(2 * math.pi * cycles * along)
    return films


def glare(films: Tensor, dice: Dice, strength: float) -> Tensor:
    """A lamp's reflection, and a side that the room lights more."""
    y, x = _places(films)
    distance = (x - dice.around(0.6)) ** 2 + (y - dice.around(0.6)) ** 2
    light = dice.between(0, 1) * torch.exp(-distance / (2 * dice.between(0.08, 0.4) ** 2))
    light = light + dice.around(0.4) * x + dice.around(0.4) * y
    return films + strength * light * (1 - films / 2)


def compress(films: Tensor, dice: Dice, strength: float) -> Tensor:
    """JPEG's rounding of each block's cosines, with steps that grow with their frequency."""
    side, order = films.shape[-1], torch.arange(_BLOCK, device=films.device)
    basis = torch.cos(math.pi / _BLOCK * order[:, None] * (order + 0.5)) / 2
    basis[0] /= math.sqrt(2)
    padded = functional.pad(films, (0, -side % _BLOCK, 0, -side % _BLOCK), mode="replicate")
    blocks = padded.unfold(2, _BLOCK, _BLOCK).unfold(3, _BLOCK, _BLOCK)
    # About the steps of quality 50, times the roll.
    steps = (
        (10 + (order[:, None] + order) ** 2) / 255 * dice.between(0.02, strength)[..., None, None]
    )
    blocks = basis.T @ ((basis @ blocks @ basis.T / steps).round() * steps) @ basis
    return blocks.transpose(3, 4).reshape(padded.shape)[..., :side, :side]


def _places(films: Tensor) -> tuple[Tensor, Tensor]:
    places = torch.linspace(-0.5, 0.5, films.shape[-1], device=films.device)
    return places[:, None], places
