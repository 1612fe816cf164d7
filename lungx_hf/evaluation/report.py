"""The report as one self-contained page."""

from base64 import b64encode
from typing import Any

from .metrics import RESAMPLES
from .plots import plot_curves, plot_history
from .templates import environment


def render_report(report: dict[str, Any], mistakes: list[dict[str, Any]]) -> str:
    return (
        environment(__package__)
        .get_template("report.html.jinja")
        .render(
            **report,
            mistakes=mistakes,
            resamples=RESAMPLES,
            curves=lambda results: _inline(plot_curves({r["model"]: r for r in results})),
            training_curves=lambda history: _inline(plot_history(history)),
        )
    )


def _inline(png: bytes) -> str:
    return f"data:image/png;base64,{b64encode(png).decode()}"
