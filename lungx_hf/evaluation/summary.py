"""Figures in words, the same in the terminal, the report, the cards and the docs."""

from typing import Any

from ..checkpoints.operating_point import OperatingPoint

Estimate = dict[str, float] | None

TOGETHER = "test sets together"
METRIC_TITLES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "precision": "Positive predictive value",
    "npv": "Negative predictive value",
    "recall": "Sensitivity",
    "specificity": "Specificity",
    "f1": "F1",
    "auc": "AUC",
    "average_precision": "Average precision",
}
_SHARES = {"accuracy", "balanced_accuracy", "npv", "precision", "recall", "specificity", "share"}


def value(estimate: Estimate, metric: str) -> str:
    return "n/a" if estimate is None else _number(estimate["value"], metric) + _unit(metric)


def interval(estimate: Estimate, metric: str) -> str:
    if estimate is None:
        return ""
    return f"{_number(estimate['low'], metric)} to {_number(estimate['high'], metric)}"


def with_interval(estimate: Estimate, metric: str) -> str:
    return value(estimate, metric) + (f" ({interval(estimate, metric)})" if estimate else "")


def in_a_sentence(title: str) -> str:
    return title if title.isupper() else title.lower()


def describe_point(point: OperatingPoint) -> str:
    if point.inherited_from:
        return (
            f"not calibrated for these weights; it imitates {point.inherited_from}, "
            f"and keeps its threshold of {point.threshold:.3f}"
        )
    if not point.measured:
        return "not calibrated for these weights, as no held-out films had its labels"
    return (
        f"threshold {point.threshold:.3f}, with {achieved(point)} on the {point.fitted_on} that "
        f"set it. About {point.more_films:,} more films would halve these intervals"
    )


def achieved(point: OperatingPoint) -> str:
    """Format 1 stored no intervals."""
    shares = {
        "sensitivity": (point.sensitivity, point.sensitivity_interval),
        "specificity": (point.specificity, point.specificity_interval),
    }
    return " and ".join(
        f"{name} {share:.1%}" + (f" ({100 * ends[0]:.1f} to {100 * ends[1]:.1f})" if ends else "")
        for name, (share, ends) in shares.items()
    )


def summary_lines(report: dict[str, Any]) -> list[str]:
    lines = [f"Note: {note}" for each in report["collections"] for note in each["notes"]]
    for result in report["results"]:
        counts = result["counts"]
        lines.append(
            f"{result['finding']} by {result['model']} on {result['collection']} "
            f"({result['selection']}): "
            f"{counts['scored']} scored, {counts['refused']} refused, "
            f"{counts['unreadable']} unreadable, {result['prevalence']:.0%} with it"
        )
        lines += [
            f"  {METRIC_TITLES[metric]:<21}{with_interval(result['metrics'][metric], metric)}"
            for metric in ("auc", "accuracy", "recall", "specificity")
        ]
        lines += [f"  Note: {flag}" for flag in result["flags"]]
    return lines + [line for each in report["answers"] for line in ("", *each["sentences"])]


def _number(number: float, metric: str) -> str:
    if metric == "difference":
        return f"{number:+.3f}"
    if metric == "points":
        return f"{100 * number:+.1f}"
    return f"{100 * number:.1f}" if metric in _SHARES else f"{number:.3f}"


def _unit(metric: str) -> str:
    return " points" if metric == "points" else "%" * (metric in _SHARES)
