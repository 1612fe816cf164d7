"""What makes training fast on a CPU: kept memory, bfloat16 and quicker gradients."""

import ctypes
import platform
from functools import partial
from typing import Any

import torch
from timm.optim import muon
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.grad import conv2d_weight

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def keep_freed_memory() -> None:
    """Stop glibc from returning each step's activations to the kernel, which must refault them."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)


def has_native_bfloat16() -> bool:
    """Without these instructions bfloat16 is emulated, and slower than float32."""
    return bool(torch.cpu._is_avx512_bf16_supported())


def run_muon_in_float32() -> None:
    """timm's Muon has no setting for this, and its bfloat16 is ten times slower where emulated."""
    orthogonalize = partial(muon.zeropower_via_newtonschulz, dtype=torch.float32)
    muon.zeropower_via_newtonschulz = orthogonalize


def speed_up_backward(model: nn.Module) -> None:
    """Swap in equivalent layers whose gradients are quicker. The weights stay as they are."""
    for module in model.modules():
        if (
            type(module) is nn.Conv2d
            and 1 < module.groups == module.in_channels == module.out_channels
            and module.kernel_size in ((3, 3), (5, 5))
            and module.padding == (module.kernel_size[0] // 2,) * 2
            and module.dilation == (1, 1)
            and module.bias is None
        ):
            module.__class__ = _DepthwiseConv2d


class _DepthwiseConv2d(nn.Conv2d):
    def forward(self, features: Tensor) -> Tensor:
        weight = self.weight.to(features.dtype)
        convolved: Tensor = _Depthwise.apply(features, weight, self.stride[0])
        return convolved


class _Depthwise(torch.autograd.Function):
    """oneDNN has tuned weight gradients for 3 x 3 kernels only; 5 x 5 runs 20 times slower."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, weight: Tensor, stride: int) -> Tensor:
        ctx.save_for_backward(features, weight)
        ctx.stride = stride
        padding = weight.shape[-1] // 2
        return functional.conv2d(features, weight, None, stride, padding, 1, len(weight))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        features, weight = ctx.saved_tensors
        grad = grad.contiguous(memory_format=torch.channels_last)
        return (
            _input_gradient(features, weight, grad, ctx.stride),
            _weight_gradient(features, weight, grad, ctx.stride),
            None,
        )


def _input_gradient(features: Tensor, weight: Tensor, grad: Tensor, stride: int) -> Tensor:
    """A forward convolution of the gradient, spread out by the stride, with the flipped kernel."""
    if stride > 1:
        spread = torch.zeros_like(features)
        spread[..., ::stride, ::stride] = grad
        grad = spread
    padding = weight.shape[-1] // 2
    return functional.conv2d(grad, weight.flip(2, 3), None, 1, padding, 1, len(weight))


def _weight_gradient(features: Tensor, weight: Tensor, grad: Tensor, stride: int) -> Tensor:
    """Assemble the gradient from 3 x 3 tiles, each taken on a shifted view of the input."""
    channels, size = len(weight), weight.shape[-1]
    tile = (channels, 1, 3, 3)
    if size == 3:
        return conv2d_weight(features, tile, grad, stride, 1, 1, channels)
    padded = functional.pad(features, (2, 2, 2, 2))
    height, width = (side + 2 for side in features.shape[-2:])
    gradient = torch.empty_like(weight)
    for top in (0, 2):
        for left in (0, 2):
            shifted = padded[..., top : top + height, left : left + width]
            gradient[..., top : top + 3, left : left + 3] = conv2d_weight(
                shifted.contiguous(memory_format=torch.channels_last),
                tile, grad, stride, 0, 1, channels,
            )  # fmt: skip
    return gradient
