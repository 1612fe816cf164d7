"""Classification metrics, computed for every bootstrap resample at once.

A resample is a row of weights: how often each film was drawn. scikit-learn takes one row at a
time, which is too slow for a report's subgroups; a test holds these to its results.
"""

import numpy as np

from .intervals import Bootstrap, Variance, auc_variance, share_variance
from .summary import Estimate

CALIBRATION_BINS = 10


def weighted_metrics(
    labels: np.ndarray, scores: np.ndarray, threshold: float, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """Each metric for each row of `weights`; NaN where it is undefined."""
    order = np.argsort(-scores, kind="stable")
    labels, scores, weights = labels[order], scores[order], weights[:, order]
    ties = np.flatnonzero(np.diff(scores, prepend=np.inf))
    positives = np.add.reduceat(weights * labels, ties, axis=1)
    negatives = np.add.reduceat(weights * (1 - labels), ties, axis=1)
    found, alarms = positives.cumsum(1), negatives.cumsum(1)
    sick, well = found[:, -1], alarms[:, -1]
    flagged = scores[ties] >= threshold
    hits, false_alarms = positives[:, flagged].sum(1), negatives[:, flagged].sum(1)
    misses, cleared = positives[:, ~flagged].sum(1), negatives[:, ~flagged].sum(1)
    with np.errstate(invalid="ignore", divide="ignore"):
        precisions = np.nan_to_num(found / (found + alarms))
        return {
            "accuracy": (hits + cleared) / (sick + well),
            "precision": hits / (hits + false_alarms),
            "recall": hits / (hits + misses),
            "specificity": cleared / (cleared + false_alarms),
            "npv": cleared / (cleared + misses),
            "balanced_accuracy": (hits / sick + cleared / well) / 2,
            "f1": 2 * hits / (hits + false_alarms + sick),
            "auc": (negatives * (found - positives / 2)).sum(1) / (sick * well),
            "average_precision": (positives * precisions).sum(1) / sick,
        }


def point_metrics(
    labels: np.ndarray, scores: np.ndarray, threshold: float, weights: np.ndarray | None = None
) -> dict[str, float | None]:
    weights = np.ones(len(labels)) if weights is None else weights
    metrics = weighted_metrics(labels, scores, threshold, weights[None])
    return {name: None if np.isnan(row[0]) else float(row[0]) for name, row in metrics.items()}


def metric_variances(labels: np.ndarray, flagged: np.ndarray) -> dict[str, Variance]:
    sick, well = labels.sum(), (1 - labels).sum()
    return {
        "accuracy": share_variance(len(labels)),
        "precision": share_variance(flagged.sum()),
        "recall": share_variance(sick),
        "specificity": share_variance(well),
        "npv": share_variance((~flagged).sum()),
        "balanced_accuracy": share_variance(4 * sick * well / max(sick + well, 1)),
        "f1": share_variance(sick + flagged.sum()),
        "auc": auc_variance(sick, well),
        "average_precision": auc_variance(sick, max(well, 1)),
    }


def bootstrap_metrics(
    labels: np.ndarray,
    scores: np.ndarray,
    threshold: float,
    patients: np.ndarray,
    weights: np.ndarray | float = 1,
) -> Bootstrap:
    return Bootstrap(
        lambda drawn: weighted_metrics(labels, scores, threshold, drawn * weights),
        metric_variances(labels, scores >= threshold),
        patients,
    )


def estimate_metrics(
    labels: np.ndarray, scores: np.ndarray, threshold: float, patients: np.ndarray
) -> dict[str, Estimate]:
    return bootstrap_metrics(labels, scores, threshold, patients).estimates()


def calibration_bins(labels: np.ndarray, probabilities: np.ndarray) -> list[dict[str, float]]:
    bins = np.minimum((probabilities * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return [
        {
            "films": int((bins == index).sum()),
            "predicted": float(probabilities[bins == index].mean()),
            "observed": float(labels[bins == index].mean()),
        }
        for index in np.unique(bins)
    ]


def calibration_error(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """The expected calibration error over bins of equal width."""
    bins = calibration_bins(labels, probabilities)
    return sum(b["films"] * abs(b["predicted"] - b["observed"]) for b in bins) / len(labels)
