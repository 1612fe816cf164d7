"""Figures in words, the same in the terminal, the report, the cards and the docs."""

from typing import Any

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


def summary_lines(report: dict[str, Any]) -> list[str]:
    lines = [f"Note: {note}" for each in report["collections"] for note in each["notes"]]
    for result in report["results"]:
        counts = result["counts"]
        lines.append(
            f"{result['model']} on {result['collection']} ({result['selection']}): "
            f"{counts['scored']} scored, {counts['refused']} refused, "
            f"{counts['unreadable']} unreadable, {result['prevalence']:.0%} with pneumonia"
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
