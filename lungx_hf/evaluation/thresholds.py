"""Choosing a threshold for a target, and saying what it achieves."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np

from ..checkpoints.operating_point import OperatingPoint
from .intervals import Bootstrap, share_variance
from .metrics import bootstrap_metrics


class Target(NamedTuple):
    kind: Literal["sensitivity", "specificity"]
    share: float


class Scores(NamedTuple):
    """Held-out films. `weights` set the share with the finding that a probability will assume."""

    values: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    patients: np.ndarray


_TABULATED = [
    *(Target("sensitivity", share) for share in (0.99, 0.95, 0.9, 0.8)),
    *(Target("specificity", share) for share in (0.8, 0.9, 0.95, 0.99)),
]


def threshold_for(
    target: Target, probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> float:
    """Halfway past the last film that the target needs, so rounding cannot lose it."""
    sign, wanted, end = (-1, 1, 0.0) if target.kind == "sensitivity" else (1, 0, 1.0)
    order = np.argsort(sign * probabilities)
    found = np.cumsum((weights * (labels == wanted))[order])
    last = probabilities[order][np.searchsorted(found, (target.share - 1e-9) * found[-1])]
    beyond = probabilities[order][sign * probabilities[order] > sign * last]
    return float((last + (beyond[0] if len(beyond) else end)) / 2)


def operating_point(
    scores: Scores, threshold: float, prevalence: float, fitted_on: str
) -> OperatingPoint:
    """`scores` are probabilities."""
    drawn = bootstrap_metrics(
        scores.labels, scores.values, threshold, scores.patients, scores.weights
    )
    found, cleared = drawn.estimate("recall"), drawn.estimate("specificity")
    assert found and cleared
    growth = max(map(drawn.growth_to_halve, ("recall", "specificity")))
    return OperatingPoint(
        threshold=threshold,
        prevalence=round(prevalence, 6),
        sensitivity=found["value"],
        specificity=cleared["value"],
        fitted_on=fitted_on,
        sensitivity_interval=[found["low"], found["high"]],
        specificity_interval=[cleared["low"], cleared["high"]],
        more_films=math.ceil((growth - 1) * len(scores.labels)),
    )


def operating_table(scores: Scores) -> list[dict[str, Any]]:
    """What some usual targets would give, if their thresholds were chosen on these films."""
    probabilities, labels, weights, patients = scores
    thresholds = [threshold_for(target, probabilities, labels, weights) for target in _TABULATED]
    right = (probabilities[:, None] >= thresholds) == (labels[:, None] == 1)
    classes = {"recall": labels == 1, "specificity": labels == 0}

    def shares(drawn: np.ndarray) -> dict[str, np.ndarray]:
        with np.errstate(invalid="ignore"):
            found = {
                name: (drawn @ (right & own[:, None])).T / (drawn @ own)
                for name, own in classes.items()
            }
        return {f"{name}{i}": row for name in classes for i, row in enumerate(found[name])}

    rows = range(len(thresholds))
    variances = {
        f"{name}{i}": share_variance(own.sum()) for name, own in classes.items() for i in rows
    }
    estimates = Bootstrap(shares, variances, patients).estimates()
    return [
        target._asdict()
        | {"threshold": thresholds[i]}
        | {name: estimates[f"{name}{i}"] for name in classes}
        for i, target in enumerate(_TABULATED)
    ]
