"""Figures in words, the same in the terminal, the report, the cards and the docs."""

from typing import Any

from ..checkpoints.operating_point import OperatingPoint

Estimate = dict[str, float] | None

TOGETHER = "test sets together"
METRIC_TITLES = {
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall (sensitivity)",
    "specificity": "Specificity",
    "f1": "F1",
    "auc": "AUC",
    "average_precision": "Average precision",
}
_SHARES = {"accuracy", "precision", "recall", "specificity", "share"}


def value(estimate: Estimate, metric: str) -> str:
    return "n/a" if estimate is None else _number(estimate["value"], metric) + _unit(metric)


def interval(estimate: Estimate, metric: str) -> str:
    if estimate is None:
        return ""
    return f"{_number(estimate['low'], metric)} to {_number(estimate['high'], metric)}"


def with_interval(estimate: Estimate, metric: str) -> str:
    return value(estimate, metric) + (f" ({interval(estimate, metric)})" if estimate else "")


def describe_point(point: OperatingPoint) -> str:
    if not point.measured:
        return "not calibrated for these weights, as no held-out films had its labels"
    return (
        f"threshold {point.threshold:.3f}, with sensitivity {point.sensitivity:.1%} and "
        f"specificity {point.specificity:.1%} on the {point.fitted_on} that set it"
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
    return lines


def _number(number: float, metric: str) -> str:
    if metric == "difference":
        return f"{number:+.3f}"
    return f"{100 * number:.1f}" if metric in _SHARES else f"{number:.3f}"


def _unit(metric: str) -> str:
    return "%" * (metric in _SHARES)
