"""The random numbers that come with each drawn film."""

import math
from collections.abc import Iterator

from torch import Tensor

DICE = 52


class Dice:
    """Hands out a batch's random numbers one at a time, shaped to broadcast over its films."""

    def __init__(self, values: Tensor) -> None:
        self._rolls: Iterator[Tensor] = iter(values.T[..., None, None, None])

    def between(self, low: float, high: float) -> Tensor:
        return low + (high - low) * next(self._rolls)

    def around(self, spread: float) -> Tensor:
        return self.between(-spread, spread)

    def factor(self, largest: float) -> Tensor:
        return self.around(math.log(largest)).exp()

    def chance(self, probability: float) -> Tensor:
        return next(self._rolls) < probability
