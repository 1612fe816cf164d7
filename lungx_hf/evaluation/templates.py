"""Jinja, set up alike for the report, the cards and the page."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..explain.explanations import describe
from ..explain.overlays import legend_gradient
from ..findings import in_words
from ..inference.results import DISCLAIMER
from . import summary
from .paired import difference_in


def environment(package: str, autoescape: bool = True) -> Environment:
    """For the `.jinja` files of a package."""
    jinja = Environment(
        loader=PackageLoader(package, ""),
        autoescape=autoescape,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    jinja.filters |= {
        "value": summary.value,
        "interval": summary.interval,
        "with_interval": summary.with_interval,
        "percent": lambda share, digits=0: f"{share:.{digits}%}",
        "thousands": lambda count: f"{count:,}",
        "explanation": describe,
        "in_words": in_words,
        "achieved": summary.achieved,
        "difference_in": difference_in,
    }
    jinja.globals |= {
        "DISCLAIMER": DISCLAIMER,
        "LEGEND": legend_gradient(),
        "METRICS": summary.METRIC_TITLES,
    }
    return jinja
