"""Quaternion layers. A map of n quaternions is 4n channels: all real parts, then i, j and k."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional


def to_quaternion(pixel_values: Tensor) -> Tensor:
    """Each pixel as the pure quaternion (0, R, G, B)."""
    return torch.cat([torch.zeros_like(pixel_values[:, :1]), pixel_values], dim=1)


class QuaternionConv2d(nn.Module):
    """The Hamilton product of input and weight (Eq. 12), as one real convolution."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> None:
        super().__init__()
        if inputs % 4 or outputs % 4:
            raise ValueError(f"quaternion widths are multiples of 4, not {inputs} and {outputs}")
        self.stride, self.padding = stride, kernel // 2
        self.weight = nn.Parameter(
            self._initial_weight((outputs // 4, inputs // 4, kernel, kernel))
        )

    @staticmethod
    def _initial_weight(shape: tuple[int, int, int, int]) -> Tensor:
        """Polar initialisation with He's criterion (Parcollet et al., 2019, arXiv:1806.04418)."""
        deviation = 1 / math.sqrt(2 * math.prod(shape[1:]))
        modulus = deviation * torch.randn(4, *shape).norm(dim=0)
        angle = (2 * torch.rand(shape) - 1) * math.pi
        axis = functional.normalize(torch.randn(3, *shape), dim=0)
        return (modulus * torch.cat([angle.cos()[None], angle.sin() * axis])).flatten(0, 1)

    def blocks(self) -> list[list[Tensor]]:
        """Row p, column q: what part q of the input adds to part p of the output."""
        r, x, y, z = self.weight.chunk(4)
        return [[r, -x, -y, -z], [x, r, z, -y], [y, -z, r, x], [z, y, -x, r]]

    def forward(self, features: Tensor) -> Tensor:
        matrix = torch.cat([torch.cat(row, dim=1) for row in self.blocks()])
        return functional.conv2d(features, matrix, None, self.stride, self.padding)


class QuaternionRotation2d(QuaternionConv2d):
    """w q w* / |w| (Eq. 11): a rotation about the weight's own axis, scaled by its modulus.

    The axis is learnt. A fixed grey axis would leave a grey film as it is.
    """

    def blocks(self) -> list[list[Tensor]]:
        parts = self.weight.unflatten(0, (4, -1))
        modulus = (parts.square().sum(0) + 1e-12).sqrt()
        r, x, y, z = (parts / modulus.sqrt()).unbind()
        zero = torch.zeros_like(r)
        return [
            [modulus, zero, zero, zero],
            [zero, modulus - 2 * (y * y + z * z), 2 * (x * y - r * z), 2 * (x * z + r * y)],
            [zero, 2 * (x * y + r * z), modulus - 2 * (x * x + z * z), 2 * (y * z - r * x)],
            [zero, 2 * (x * z - r * y), 2 * (y * z + r * x), modulus - 2 * (x * x + y * y)],
        ]
