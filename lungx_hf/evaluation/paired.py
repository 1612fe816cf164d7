"""Two models on the same films: their differences, and what those allow one to say."""

from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from .intervals import Bootstrap
from .metrics import metric_variances, weighted_metrics
from .summary import METRIC_TITLES, Estimate, in_a_sentence, with_interval

COMPARED = ("auc", "recall", "specificity", "balanced_accuracy")
_DECIDING = ("auc", "balanced_accuracy")  # How it ranks films, and how it does at its threshold.

Differences = dict[str, Estimate]
Verdict = Literal["better", "worse", "too few films to tell"]


class Answers(NamedTuple):
    probabilities: np.ndarray
    threshold: float


def differences(
    labels: np.ndarray, first: Answers, second: Answers, patients: np.ndarray
) -> Differences:
    """The first's figures less the second's, with both on the same resamples."""
    models = {"a": first, "b": second}

    def statistics(weights: np.ndarray) -> dict[str, np.ndarray]:
        found = {key: weighted_metrics(labels, *own, weights) for key, own in models.items()}
        return {key + name: found[key][name] for key in models for name in COMPARED}

    variances = metric_variances(labels, labels == 1)
    drawn = Bootstrap(
        statistics, {key + name: variances[name] for key in models for name in COMPARED}, patients
    )
    return {name: drawn.difference(f"a{name}", f"b{name}") for name in COMPARED}


def verdict(found: Differences) -> Verdict:
    """On the first model. A clear loss counts, whatever else it gains."""
    return (
        "worse" if _clear(found, -1) else "better" if _clear(found, 1) else "too few films to tell"
    )


def sentence(first: str, second: str, found: Differences) -> str:
    listed = partial(_listed, found)
    gains, losses = _clear(found, 1), _clear(found, -1)
    if losses:
        despite = f", though it gains {listed(gains)}" if gains else ""
        return f"{first} is worse than {second} on these films, by {listed(losses)}{despite}."
    if gains:
        return f"{first} is better than {second} on these films, by {listed(gains)}."
    return f"There are too few films to tell whether {first} is better or worse than {second}."


def trade(first: str, second: str, found: Differences) -> list[str]:
    """A verdict can hide that one kind of mistake has given way to the other."""
    clear = [name for sign in (1, -1) for name in _clear(found, sign, ("recall", "specificity"))]
    return [
        f"At their thresholds, {first} differs from {second} by {_listed(found, clear)}."
    ] * bool(clear)


def difference_in(metric: str) -> str:
    """How `summary` writes a difference in this metric."""
    return "difference" if metric == "auc" else "points"


def _listed(found: Differences, names: list[str]) -> str:
    return " and ".join(
        f"{with_interval(found[name], difference_in(name))} in {in_a_sentence(METRIC_TITLES[name])}"
        for name in names
    )


def _clear(found: Differences, sign: int, names: tuple[str, ...] = _DECIDING) -> list[str]:
    return [
        name
        for name in names
        if (own := found[name]) and min(sign * own["low"], sign * own["high"]) > 0
    ]
