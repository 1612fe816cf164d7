"""Classification metrics, computed for every bootstrap resample at once.

A resample is a row of weights: how often each film was drawn. scikit-learn takes one row at a
time, which is too slow for a report's subgroups; a test holds these to its results.
"""

from collections.abc import Callable, Iterator

import numpy as np

RESAMPLES = 1000
_CELLS_AT_ONCE = 2_000_000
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
    with np.errstate(invalid="ignore", divide="ignore"):
        precisions = np.nan_to_num(found / (found + alarms))
        return {
            "accuracy": (hits + well - false_alarms) / (sick + well),
            "precision": hits / (hits + false_alarms),
            "recall": hits / sick,
            "specificity": 1 - false_alarms / well,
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


def resamples(patients: np.ndarray) -> Iterator[np.ndarray]:
    """Blocks of bootstrap weights. A patient's films are drawn together, as they are alike."""
    _, members = np.unique(patients, return_inverse=True)
    count, rng = members.max() + 1, np.random.default_rng(0)
    block = max(1, _CELLS_AT_ONCE // len(patients))
    for start in range(0, RESAMPLES, block):
        size = min(block, RESAMPLES - start)
        drawn = rng.integers(count, size=(size, count)) + count * np.arange(size)[:, None]
        times = np.bincount(drawn.ravel(), minlength=size * count).reshape(size, count)
        yield times[:, members].astype(float)


def estimate(
    statistics: Callable[[np.ndarray], dict[str, np.ndarray]], patients: np.ndarray
) -> dict[str, dict[str, float] | None]:
    """Each statistic with its 95% percentile interval; None where it is undefined."""
    blocks = [statistics(weights) for weights in resamples(patients)]
    estimates: dict[str, dict[str, float] | None] = {}
    for name, [value] in statistics(np.ones((1, len(patients)))).items():
        if np.isnan(value):
            estimates[name] = None
            continue
        low, high = np.nanpercentile(np.concatenate([block[name] for block in blocks]), [2.5, 97.5])
        estimates[name] = {"value": float(value), "low": float(low), "high": float(high)}
    return estimates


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
