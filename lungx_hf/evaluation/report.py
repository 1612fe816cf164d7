"""The report as one self-contained page."""

from typing import Any

from ..outputs.data_uris import data_uri
from .plots import plot_curves, plot_history
from .templates import environment


def render_report(report: dict[str, Any], mistakes: list[dict[str, Any]]) -> str:
    return (
        environment(__package__)
        .get_template("report.html.jinja")
        .render(
            **report,
            mistakes=mistakes,
            curves=lambda results: _inline(plot_curves({r["model"]: r for r in results})),
            training_curves=lambda history: _inline(plot_history(history)),
        )
    )


def _inline(png: bytes) -> str:
    return data_uri("image/png", png)
