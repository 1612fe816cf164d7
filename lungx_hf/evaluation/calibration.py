"""Fitting a model's calibration and threshold on held-out films."""

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit

from ..checkpoints.operating_point import OperatingPoint
from ..models.modeling_classifier import FilmClassifier
from .metrics import point_metrics

_SCALE_BOUNDS = (0.05, 20.0)  # Positive, so that calibration never reverses the ranking.


def fit_scale_and_shift(logits: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Platt scaling. Its softened targets keep a small, separable set from giving certainty."""
    positives, negatives = labels.sum(), (1 - labels).sum()
    targets = np.where(labels == 1, (positives + 1) / (positives + 2), 1 / (negatives + 2))

    def loss(parameters: np.ndarray) -> float:
        scaled = parameters[0] * logits + parameters[1]
        return float(np.average(np.logaddexp(0, scaled) - targets * scaled, weights=weights))

    return np.asarray(minimize(loss, [1.0, 0.0], bounds=[_SCALE_BOUNDS, (None, None)]).x)


def threshold_for(
    sensitivity: float, probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> float:
    """Halfway below the last positive film that is needed, so rounding cannot lose it."""
    order = np.argsort(-probabilities)
    found = np.cumsum((weights * labels)[order])
    last = probabilities[order][np.searchsorted(found, (sensitivity - 1e-9) * found[-1])]
    lower = probabilities[probabilities < last]
    return float((last + (lower.max() if len(lower) else 0)) / 2)


def calibrate(
    model: FilmClassifier,
    finding: str,
    logits: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    sensitivity: float | None,
    fitted_on: str,
) -> OperatingPoint:
    """Fit a finding's calibration to the model's present `logits`, and choose its threshold.

    `weights` set the share of films with the finding that the probability will assume. Without a
    wanted `sensitivity` the threshold is 0.5. The caller stores the points once all are fitted.
    """
    calibration = model.scales_and_shifts[model.findings.index(finding)]
    old_scale, old_shift = calibration.tolist()
    raw = (logits.astype(float) - old_shift) / old_scale
    # Rounded as it will be stored, before the threshold is chosen.
    calibration.copy_(torch.from_numpy(fit_scale_and_shift(raw, labels, weights)).half())
    scale, shift = calibration.tolist()
    probabilities = expit(scale * raw + shift)
    threshold = threshold_for(sensitivity, probabilities, labels, weights) if sensitivity else 0.5
    metrics = point_metrics(labels, probabilities, threshold, weights)
    return OperatingPoint(
        threshold=threshold,
        prevalence=round(float(np.average(labels, weights=weights)), 6),
        sensitivity=metrics["recall"],
        specificity=metrics["specificity"],
        fitted_on=fitted_on,
    )
