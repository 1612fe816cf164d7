"""The figures of one model on one set of scored films."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_curve, roc_curve

from ..data.adapters.rsna import NORMAL, NOT_NORMAL
from ..data.boxes import box_mask, contains
from ..data.preparation import shortcut_auc
from ..data.splits import LEFT_OUT, patient_keys
from .intervals import Bootstrap, Estimate, auc_variance, share_variance
from .metrics import calibration_bins, calibration_error, estimate_metrics, weighted_metrics

# The share of Normal films among the challenge's negatives; the rest are Not Normal.
_CHALLENGE_NORMAL_SHARE = 0.428
_AGE_GROUPS = {0: "under 18", 18: "18 to 39", 40: "40 to 59", 60: "60 and over"}
_LARGEST_GROUPS = 12
_OTHER, _UNKNOWN = "other", "unknown"
_CURVE_POINTS = 100
_FIXED_POINT_GRID = 100


def measure(scored: pd.DataFrame, threshold: float) -> dict[str, Any]:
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
    return _group(films, threshold) | {
        "counts": counts,
        "confusion": [
            [int(((labels == t) & (flagged == p)).sum()) for p in (0, 1)] for t in (0, 1)
        ],
        "calibration_error": calibration_error(labels, probabilities),
        "calibration": calibration_bins(labels, probabilities),
        "curves": _curves(labels, probabilities) if len(set(labels)) == 2 else None,
        "subgroups": _subgroups(films, threshold),
        "rsna": _rsna(films),
    }


def pointing(peaks: dict[str, pd.DataFrame]) -> dict[str, Any]:
    """How often each explanation's strongest point is in a box, beside the best fixed point."""
    films = next(iter(peaks.values()))
    covered = sum(box_mask(boxes, (0, 0, 1, 1), _FIXED_POINT_GRID) >= 0.5 for boxes in films.boxes)
    hits = {
        name: np.array([bool(f.peak) and contains(f.boxes, f.peak) for f in table.itertuples()])
        for name, table in peaks.items()
    }
    shares = Bootstrap(
        lambda weights: {name: weights @ hit / weights.sum(1) for name, hit in hits.items()},
        dict.fromkeys(hits, share_variance(len(films))),
        _patients(films),
    ).estimates()
    return {"films": len(films), "fixed_point": float(np.max(covered) / len(films)), "hits": shares}


def auc_difference(first: pd.DataFrame, second: pd.DataFrame) -> Estimate:
    """The first model's AUC less the second's, with both on the same resamples."""
    first, second = (
        each[each.status == "ok"].set_index(["origin", "row"], drop=False).rename_axis([None, None])
        for each in (first, second)
    )
    if (both := first.index.intersection(second.index)).empty:
        return None
    first, second = first.loc[both], second.loc[both]
    return Bootstrap(
        lambda weights: {"first": _auc(first, weights), "second": _auc(second, weights)},
        dict.fromkeys(
            ("first", "second"), auc_variance(first.label.sum(), (1 - first.label).sum())
        ),
        _patients(first),
    ).difference("first", "second")


def _patients(films: pd.DataFrame) -> np.ndarray:
    return pd.factorize(patient_keys(films))[0]


def _auc(films: pd.DataFrame, weights: np.ndarray) -> np.ndarray:
    labels, probabilities = films.label.to_numpy(), films.probability.to_numpy(float)
    return weighted_metrics(labels, probabilities, 0.5, weights)["auc"]


def _group(films: pd.DataFrame, threshold: float) -> dict[str, Any]:
    labels, probabilities = films.label.to_numpy(), films.probability.to_numpy(float)
    metrics = estimate_metrics(labels, probabilities, threshold, _patients(films))
    return {"films": len(films), "prevalence": float(labels.mean()), "metrics": metrics}


def _subgroups(films: pd.DataFrame, threshold: float) -> dict[str, Any]:
    ages = pd.cut(films.age, [*_AGE_GROUPS, np.inf], right=False, labels=list(_AGE_GROUPS.values()))
    films = films.assign(age=ages.astype(object))
    subgroups = {}
    for column in ("source", "view", "sex", "age"):
        cells, largest = films[column], films[column].value_counts().index[:_LARGEST_GROUPS]
        cells = cells.where(cells.isin(largest) | cells.isna(), _OTHER).fillna(_UNKNOWN)
        if len(present := set(cells)) > 1:
            named = (
                _AGE_GROUPS.values() if column == "age" else sorted(present - {_OTHER, _UNKNOWN})
            )
            groups = [
                {"name": name} | _group(films[cells == name], threshold)
                for name in (*named, _OTHER, _UNKNOWN)
                if name in present
            ]
            subgroups[column] = {"auc_alone": shortcut_auc(films, column), "groups": groups}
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
    return Bootstrap(statistics, variances, _patients(films)).estimates()


def _curves(labels: np.ndarray, probabilities: np.ndarray) -> dict[str, list[list[float]]]:
    false_alarms, found, _ = roc_curve(labels, probabilities)
    precision, recall, _ = precision_recall_curve(labels, probabilities)

    def thin(*axes: np.ndarray) -> list[list[float]]:
        kept = np.unique(np.linspace(0, len(axes[0]) - 1, _CURVE_POINTS).round().astype(int))
        return [axis[kept].round(4).tolist() for axis in axes]

    return {"roc": thin(false_alarms, found), "precision_recall": thin(recall, precision)}
