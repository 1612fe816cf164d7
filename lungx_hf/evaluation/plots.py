"""The plots of the report and the cards."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from itertools import cycle
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's colours, which colour-blind people can tell apart.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
_STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e6e8ec",
    "font.size": 9,
    "legend.frameon": False,
    "text.parse_math": False,  # Names are users' text.
}


def plot_curves(results: Mapping[str, dict[str, Any]]) -> bytes:
    """ROC, precision-recall and calibration, with a line for each named result. A PNG."""
    with _panels(3) as (png, (roc, precision, calibration)):
        for (name, result), line in zip(results.items(), _line_styles(), strict=False):
            bins, metrics = result["calibration"], result["metrics"]
            points = [[b[axis] for b in bins] for axis in ("predicted", "observed")]
            calibration.plot(*points, marker="o", markersize=3, **line)
            if curves := result["curves"]:
                roc.plot(*curves["roc"], label=f"{name} ({metrics['auc']['value']:.3f})", **line)
                stored = 1 - metrics["specificity"]["value"], metrics["recall"]["value"]
                roc.plot(*stored, marker="o", **line)
                precision.plot(*curves["precision_recall"], **line)
        for axes in (roc, calibration):
            axes.plot([0, 1], [0, 1], color="#999", linewidth=0.8, linestyle=":")
        roc.set(title="ROC (dot: the threshold)", xlabel="1 - specificity", ylabel="Sensitivity")
        precision.set(title="Precision and recall", xlabel="Recall", ylabel="Precision")
        calibration.set(title="Calibration", xlabel="Probability", ylabel="Share with the finding")
        for axes in (roc, precision, calibration):
            axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        if roc.get_legend_handles_labels()[0]:
            roc.legend(loc="lower right", fontsize=8)
    return png.getvalue()


def plot_history(history: list[dict[str, Any]]) -> bytes:
    """The training curves. A PNG."""
    titles = {"loss": "Cross-entropy", "accuracy": "Accuracy", "f1": "F1", "auc": "AUC"}
    with _panels(4, height=2.6) as (png, panels):
        for axes, (metric, title) in zip(panels, titles.items(), strict=True):
            for split, line in zip(("train", "validation"), _line_styles(), strict=False):
                points = [[e["epoch"] for e in history], [e[split].get(metric) for e in history]]
                axes.plot(*points, label=split, marker="o", markersize=2.5, **line)
            axes.set(title=title, xlabel="Epoch")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, nbins=6, min_n_ticks=1))
        panels[0].legend()
    return png.getvalue()


def _line_styles() -> Iterator[dict[str, str]]:
    return cycle({"color": c, "linestyle": dash} for dash in ("-", "--") for c in _COLOURS)


@contextmanager
def _panels(count: int, height: float = 3.4) -> Iterator[tuple[BytesIO, Any]]:
    with matplotlib.rc_context(_STYLE):
        figure, png = Figure(figsize=(10.5, height), layout="constrained"), BytesIO()
        yield png, figure.subplots(1, count)
        figure.savefig(png, format="png", dpi=130)
