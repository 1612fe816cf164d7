"""The losses. Each is a mean over films, so it adds up alike across devices and accumulation."""

from torch import Tensor
from torch.nn import functional

_STRONGEST_SHARE = 0.04
_POOLED_WEIGHT = 0.25


def bce_and_focal(logits: Tensor, targets: Tensor, focal_weight: float, gamma: float) -> Tensor:
    """Focal loss is from Lin et al., 2017. It has no alpha here: sampling balances the classes."""
    entropy = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    miss = (logits.sigmoid() - targets).abs().clamp(min=1e-6)
    return (entropy * (1 - focal_weight + focal_weight * miss**gamma)).mean()


def evidence_loss(logits: Tensor, masks: Tensor, mask_known: Tensor, labels: Tensor) -> Tensor:
    """Each cell against its share of boxes where known, and the strongest against the label."""
    shares = functional.adaptive_avg_pool2d(masks, (logits.shape[1], logits.shape[2]))[:, 0]
    cells = functional.binary_cross_entropy_with_logits(logits, shares, reduction="none")
    flat = logits.flatten(1)
    strongest = flat.topk(max(1, round(_STRONGEST_SHARE * flat.shape[1]))).values.mean(1)
    pooled = functional.binary_cross_entropy_with_logits(strongest, labels)
    return (cells.mean((1, 2)) * mask_known).mean() + _POOLED_WEIGHT * pooled
