"""95% intervals that hold for small counts, and for several films of one patient.

Each is a score interval: all true values from which the observed one is within 1.96 standard
errors. For a share that is Wilson's interval, and for an AUC Newcombe's (2006). A bootstrap by
patient then says by how much the variance exceeds that of independent films.
"""

import math
from collections.abc import Callable, Iterator, Mapping

import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtrit

from .summary import Estimate

RESAMPLES = 1000
_CELLS_AT_ONCE = 2_000_000
_Z = 1.959964

Variance = Callable[[float], float]  # Of a figure on independent films, given its true value.
Statistics = Callable[[np.ndarray], dict[str, np.ndarray]]  # For each row of films' weights.


def share_variance(films: float) -> Variance:
    return lambda share: share * (1 - share) / max(films, 1)


def auc_variance(positives: float, negatives: float) -> Variance:
    half, pairs = (positives + negatives) / 2, max(positives * negatives, 1)
    return lambda a: a * (1 - a) * (1 + (half - 1) * ((1 - a) / (2 - a) + a / (1 + a))) / pairs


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


class Bootstrap:
    """Some statistics of one set of films, on the same resamples."""

    def __init__(
        self, statistics: Statistics, variances: Mapping[str, Variance], patients: np.ndarray
    ) -> None:
        blocks = [statistics(weights) for weights in resamples(patients)]
        whole = statistics(np.ones((1, len(patients))))
        self._values = {name: float(whole[name][0]) for name in variances}
        self._draws = {name: np.concatenate([b[name] for b in blocks]) for name in variances}
        self._variances = variances
        self._patients = len(np.unique(patients))
        self._films_each = len(patients) / self._patients

    def estimates(self) -> dict[str, Estimate]:
        return {name: self.estimate(name) for name in self._values}

    def estimate(self, name: str, growth: float = 1) -> Estimate:
        """None where it is undefined. With `growth`, as if there were so many times the films."""
        value, variance = self._values[name], self._variances[name]
        if math.isnan(value):
            return None
        value, spread = min(value, 1.0), float(np.nanvar(self._draws[name]))
        # Where no resample differs, the bootstrap is silent: count each patient once.
        excess = spread / variance(value) if spread > 1e-20 else self._films_each

        def beyond(truth: float) -> float:
            return abs(truth - value) - _Z * math.sqrt(max(1, excess) * variance(truth) / growth)

        low = brentq(beyond, 0, min(value, 1 - 1e-12)) if value > 1e-12 else 0.0
        high = brentq(beyond, max(value, 1e-12), 1) if value < 1 - 1e-12 else 1.0
        return {"value": value, "low": low, "high": high}

    def growth_to_halve(self, name: str) -> float:
        """By what factor the films must grow. It is about four, and less near 0 and 1."""

        def width(growth: float) -> float:
            found = self.estimate(name, growth)
            return found["high"] - found["low"] if found else 0

        return float(brentq(lambda growth: width(growth) - width(1) / 2, 1, 1000))

    def difference(self, first: str, second: str) -> Estimate:
        """From the two intervals and the resamples' correlation (Zou and Donner, 2008)."""
        a, b = self.estimate(first), self.estimate(second)
        if not (a and b):
            return None
        draws = np.array([self._draws[first], self._draws[second]])
        draws = draws[:, np.isfinite(draws).all(0)]
        varied = draws.shape[1] > 1 and np.ptp(draws, axis=1).min() > 1e-10
        # Two models that agree on a few films need not agree on all.
        alike = min(np.corrcoef(draws)[0, 1], 1 - 1 / self._patients) if varied else 0
        # Student's factor, as that correlation is itself a guess when the patients are few.
        doubt = stdtrit(max(self._patients - 1, 1), 0.975) / _Z

        def reach(one: float, other: float) -> float:
            return float(doubt) * math.sqrt(one**2 + other**2 - 2 * alike * one * other)

        value = a["value"] - b["value"]
        below = reach(a["value"] - a["low"], b["high"] - b["value"])
        above = reach(a["high"] - a["value"], b["value"] - b["low"])
        return {"value": value, "low": max(value - below, -1), "high": min(value + above, 1)}


def predictive_values(
    sensitivity: Estimate, specificity: Estimate, prevalence: float
) -> dict[str, Estimate]:
    """By Bayes' rule, with the likelihood ratios' intervals of Donner and Zou (2012)."""
    if not (sensitivity and specificity):
        return {"precision": None, "npv": None}
    return {
        "precision": _posterior(sensitivity, _complement(specificity), prevalence),
        "npv": _posterior(specificity, _complement(sensitivity), 1 - prevalence),
    }


def _complement(share: dict[str, float]) -> dict[str, float]:
    return {"value": 1 - share["value"], "low": 1 - share["high"], "high": 1 - share["low"]}


def _posterior(right: dict[str, float], wrong: dict[str, float], prior: float) -> Estimate:
    """How often an answer is true, given its rates among the films where it is and is not."""

    def lowest(top: dict[str, float], bottom: dict[str, float], share: float) -> float:
        a, c = (s[end] * (2 * s["value"] - s[end]) for s, end in ((top, "low"), (bottom, "high")))
        b = top["value"] * bottom["value"]
        ratio = a / (b + math.sqrt(max(0, b**2 - a * c))) if a > 0 else 0
        return share * ratio / (share * ratio + 1 - share)

    if not (answered := prior * right["value"] + (1 - prior) * wrong["value"]):
        return None
    value = prior * right["value"] / answered
    return {
        "value": value,
        "low": lowest(right, wrong, prior),
        "high": 1 - lowest(wrong, right, 1 - prior),
    }
