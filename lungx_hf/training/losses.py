"""The losses. Each gives a value for every film, so that unknown labels can be weighed by zero."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ..models.modeling_classifier import strongest_cells

_GATE_OUTSIDE, _GATE_INSIDE = 0.15, 0.9
_POOLED_WEIGHT = 0.25
_TEMPERATURE = 2


def bce(logits: Tensor, targets: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")


def softened_bce(logits: Tensor, teacher_logits: Tensor) -> Tensor:
    """With a temperature (Hinton et al., 2015), so that low logits still teach their order."""
    return _TEMPERATURE**2 * bce(logits / _TEMPERATURE, (teacher_logits / _TEMPERATURE).sigmoid())


def bce_and_focal(logits: Tensor, targets: Tensor, focal_weight: float, gamma: float) -> Tensor:
    """Focal loss is from Lin et al., 2017. It has no alpha here: sampling balances the classes."""
    miss = (logits.sigmoid() - targets).abs().clamp(min=1e-6)
    return bce(logits, targets) * (1 - focal_weight + focal_weight * miss**gamma)


def mask_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """Each cell of batch x maps x height x width against its share of the mask."""
    shares = functional.adaptive_avg_pool2d(masks, (logits.shape[2], logits.shape[3]))
    return bce(logits, shares).mean((2, 3))


def evidence_loss(
    logits: Tensor, masks: Tensor, masks_known: Tensor, labels: Tensor, offsets: Tensor | float = 0
) -> Tensor:
    """Each cell against its share of boxes where known, and the strongest against the label."""
    pooled = bce(strongest_cells(logits) - offsets, labels)
    return mask_loss(logits, masks) * masks_known + _POOLED_WEIGHT * pooled


def gate_loss(gates: Sequence[Tensor], lungs: Tensor) -> Tensor:
    """Left alone, a spatial gate opens everywhere. This keeps it wider open over the lungs."""
    wanted = _GATE_OUTSIDE + (_GATE_INSIDE - _GATE_OUTSIDE) * lungs
    return torch.cat([mask_loss(gate.float().logit(1e-4), wanted) for gate in gates], 1).sum(1)
