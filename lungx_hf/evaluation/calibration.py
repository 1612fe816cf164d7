"""Fitting a model's calibration and threshold on held-out films."""

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit, logit

from ..checkpoints.operating_point import OperatingPoint
from ..models.modeling_classifier import FilmClassifier
from .thresholds import Scores, Target, operating_point, threshold_for

_SCALE_BOUNDS = (0.05, 20.0)  # Positive, so that calibration never reverses the ranking.


def fit_scale_and_shift(logits: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Platt scaling. Its softened targets keep a small, separable set from giving certainty."""
    positives, negatives = labels.sum(), (1 - labels).sum()
    targets = np.where(labels == 1, (positives + 1) / (positives + 2), 1 / (negatives + 2))

    def loss(parameters: np.ndarray) -> float:
        scaled = parameters[0] * logits + parameters[1]
        return float(np.average(np.logaddexp(0, scaled) - targets * scaled, weights=weights))

    return np.asarray(minimize(loss, [1.0, 0.0], bounds=[_SCALE_BOUNDS, (None, None)]).x)


def calibrate(
    model: FilmClassifier,
    finding: str,
    logits: Scores,
    target: Target | None,
    fitted_on: str,
    prevalence: float | None = None,
) -> OperatingPoint:
    """Fit a finding's calibration to the model's present `logits`, and choose its threshold.

    Without a `target` that is 0.5. The caller stores the points once all are fitted.
    """
    calibration = model.scales_and_shifts[model.findings.index(finding)]
    old_scale, old_shift = calibration.tolist()
    raw, labels, weights = (logits.values.astype(float) - old_shift) / old_scale, *logits[1:3]
    fitted, share = fit_scale_and_shift(raw, labels, weights), np.average(labels, weights=weights)
    fitted[1] += logit(prevalence or share) - logit(share)  # Bayes' rule.
    # Rounded as it will be stored, before the threshold is chosen.
    calibration.copy_(torch.from_numpy(fitted).half())
    scale, shift = calibration.tolist()
    probabilities = expit(scale * raw + shift)
    threshold = threshold_for(target, probabilities, labels, weights) if target else 0.5
    return operating_point(
        logits._replace(values=probabilities), threshold, float(prevalence or share), fitted_on
    )


def recalibrated(logits: np.ndarray, before: torch.Tensor, after: torch.Tensor) -> np.ndarray:
    """Logits with a column for each finding, under other `scales_and_shifts`."""
    (old_scales, old_shifts), (scales, shifts) = before.T.cpu().numpy(), after.T.cpu().numpy()
    return np.asarray((logits.astype(float) - old_shifts) / old_scales * scales + shifts)
