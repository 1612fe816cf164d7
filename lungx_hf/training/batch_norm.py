"""Batch norm for a step that reaches each device a few films at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

FEWEST_FILMS = 8  # With fewer at once, a batch's own statistics starve the training.
ENOUGH_FILMS = 64


@contextmanager
def statistics_of_the_step(
    model: nn.Module, run_whole_step: Callable[[], object]
) -> Iterator[None]:
    """Inside, every part of the step is normalised by the statistics of all its films.

    They come from one pass without gradients, which takes little memory. Unlike `SyncBatchNorm`,
    that also serves accumulated gradients and processes on a CPU.
    """
    norms = [
        module
        for module in model.modules()
        if isinstance(module, _BatchNorm) and module.training and module.track_running_stats
    ]
    momenta = [norm.momentum for norm in norms]
    before = [[buffer.clone() for buffer in _statistics(norm)] for norm in norms]
    for norm in norms:
        norm.momentum = 1.0
    with torch.no_grad():
        run_whole_step()
    for norm in norms:
        norm.training = False
    yield
    for norm, momentum, earlier in zip(norms, momenta, before, strict=True):
        norm.momentum, norm.training = momentum, True
        for buffer, old in zip(_statistics(norm), earlier, strict=True):
            buffer.lerp_(old, 1 - (momentum or 0.1))


def _statistics(norm: nn.Module) -> list[torch.Tensor]:
    return [norm.get_buffer(name) for name in ("running_mean", "running_var")]
