"""Noticing a model whose scores no longer depend on the film."""

import numpy as np
from scipy.special import expit

from ..errors import LungXError

_LEAST_SPREAD = 1e-6
_LARGEST_LOGIT = 500  # Not far beyond it, a probability is exactly 0.
_ADVICE = "so no checkpoint was saved. Start a new run with a lower --learning-rate"


def check_finite(logits: np.ndarray) -> None:
    if not np.isfinite(logits).all():
        raise LungXError(f"the model collapsed: its scores are no longer finite numbers, {_ADVICE}")


def check_varied(logits: np.ndarray) -> None:
    check_finite(logits)
    if np.ptp(expit(logits.astype(float)), axis=0).max() < _LEAST_SPREAD:
        raise LungXError(f"the model collapsed: it gives every film the same score, {_ADVICE}")
    if np.abs(logits).max() > _LARGEST_LOGIT:
        raise LungXError(f"the model collapsed: its scores have grown without bound, {_ADVICE}")
