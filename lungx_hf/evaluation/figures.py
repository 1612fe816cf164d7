"""The figures of one model on one set of scored films."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_curve, roc_curve

from ..data.adapters.rsna import NORMAL, NOT_NORMAL
from ..data.preparation import shortcut_auc
from ..data.splits import LEFT_OUT, patient_numbers
from .intervals import Bootstrap, auc_variance, predictive_values
from .metrics import calibration_bins, calibration_error, estimate_metrics, weighted_metrics
from .paired import COMPARED, Answers, Differences, differences
from .subgroups import UNKNOWN, groups_of
from .summary import METRIC_TITLES
from .thresholds import Scores, operating_table

# The share of Normal films among the challenge's negatives; the rest are Not Normal.
_CHALLENGE_NORMAL_SHARE = 0.428
_CURVE_POINTS = 100


def measure(
    scored: pd.DataFrame, threshold: float, prevalence: float | None = None
) -> dict[str, Any]:
    """Figures on the films that got a score, beside the count of those that did not."""
    films = scored[scored.status == "ok"]
    counts = {
        "films": len(scored),
        "scored": len(films),
        "refused": int((scored.status == "refused").sum()),
        "unreadable": int((scored.status == "error").sum()),
        "contradicted": int((scored.status == LEFT_OUT).sum()),
        "corrected": int(films.correction.notna().sum()),
    }
    labels, probabilities = films.label.to_numpy(), films.probability.to_numpy(float)
    flagged = probabilities >= threshold
    whole, both = _group(scored, threshold), len(set(labels)) == 2
    scores = Scores(probabilities, labels, np.ones(len(labels)), patient_numbers(films))
    shares = whole["metrics"]["recall"], whole["metrics"]["specificity"]
    return whole | {
        "counts": counts,
        "at_prevalence": prevalence
        and {"prevalence": prevalence} | predictive_values(*shares, prevalence),
        "operating_table": [
            row | predictive_values(row["recall"], row["specificity"], prevalence or labels.mean())
            for row in (operating_table(scores) if both else ())
        ],
        "confusion": [
            [int(((labels == t) & (flagged == p)).sum()) for p in (0, 1)] for t in (0, 1)
        ],
        "calibration_error": calibration_error(labels, probabilities),
        "calibration": calibration_bins(labels, probabilities),
        "curves": _curves(labels, probabilities) if both else None,
        "subgroups": _subgroups(scored, threshold),
        "rsna": _rsna(films),
    }


def compare(
    first: pd.DataFrame, second: pd.DataFrame, thresholds: tuple[float, float]
) -> Differences:
    """The first model's figures less the second's, on the films that both have scored."""
    first, second = (
        each[each.status == "ok"].set_index(["origin", "row"], drop=False).rename_axis([None, None])
        for each in (first, second)
    )
    if (both := first.index.intersection(second.index)).empty:
        return dict.fromkeys(COMPARED)
    first, second = first.loc[both], second.loc[both]
    a, b = (
        Answers(films.probability.to_numpy(float), threshold)
        for films, threshold in zip((first, second), thresholds, strict=True)
    )
    return differences(first.label.to_numpy(), a, b, patient_numbers(first))


def _auc(films: pd.DataFrame, weights: np.ndarray) -> np.ndarray:
    labels, probabilities = films.label.to_numpy(), films.probability.to_numpy(float)
    return weighted_metrics(labels, probabilities, 0.5, weights)["auc"]


def _group(scored: pd.DataFrame, threshold: float) -> dict[str, Any]:
    films = scored[scored.status == "ok"]
    labels, probabilities = films.label.to_numpy(), films.probability.to_numpy(float)
    counts = {
        "films": len(films),
        "with_it": int(labels.sum()),
        "no_score": len(scored) - len(films),
    }
    if films.empty:
        return counts | {"prevalence": 0.0, "metrics": dict.fromkeys(METRIC_TITLES)}
    metrics = estimate_metrics(labels, probabilities, threshold, patient_numbers(films))
    return counts | {"prevalence": float(labels.mean()), "metrics": metrics}


def _subgroups(scored: pd.DataFrame, threshold: float) -> dict[str, Any]:
    subgroups, read = {}, scored.status == "ok"
    for column, groups in groups_of(scored).items():
        if groups[read].nunique() > 1 or groups[groups != UNKNOWN].nunique() > 1:
            known = scored[read].assign(group=groups.astype(object).replace(UNKNOWN, None))
            subgroups[str(column)] = {
                "auc_alone": shortcut_auc(known, "group"),
                "groups": [
                    {"name": name} | _group(scored[groups == name], threshold)
                    for name in groups.cat.categories
                ],
            }
    return subgroups


def _rsna(films: pd.DataFrame) -> dict[str, Any] | None:
    """The challenge's negatives are harder than most subsets', so each kind is measured apart."""
    negatives = set(films.category[films.label == 0])
    if set(films.source) != {"rsna"} or not {NORMAL, NOT_NORMAL} <= negatives:
        return None
    with_negatives = {
        kind: ((films.label == 1) | (films.category == kind)).to_numpy(float)
        for kind in (NORMAL, NOT_NORMAL)
    }

    def statistics(weights: np.ndarray) -> dict[str, np.ndarray]:
        normal, other = (_auc(films, weights * kept) for kept in with_negatives.values())
        mix = _CHALLENGE_NORMAL_SHARE * normal + (1 - _CHALLENGE_NORMAL_SHARE) * other
        return {"auc_normal": normal, "auc_not_normal": other, "auc_mix": mix}

    sick, share = films.label.sum(), _CHALLENGE_NORMAL_SHARE
    normal, other = (auc_variance(sick, kept.sum() - sick) for kept in with_negatives.values())
    variances = {
        "auc_normal": normal,
        "auc_not_normal": other,
        "auc_mix": lambda auc: share**2 * normal(auc) + (1 - share) ** 2 * other(auc),
    }
    return Bootstrap(statistics, variances, patient_numbers(films)).estimates()


def _curves(labels: np.ndarray, probabilities: np.ndarray) -> dict[str, list[list[float]]]:
    false_alarms, found, _ = roc_curve(labels, probabilities)
    precision, recall, _ = precision_recall_curve(labels, probabilities)

    def thin(*axes: np.ndarray) -> list[list[float]]:
        kept = np.unique(np.linspace(0, len(axes[0]) - 1, _CURVE_POINTS).round().astype(int))
        return [axis[kept].round(4).tolist() for axis in axes]

    return {"roc": thin(false_alarms, found), "precision_recall": thin(recall, precision)}
