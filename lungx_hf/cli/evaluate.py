"""`lungx evaluate`"""

from pathlib import Path
from typing import Any

import click

from ..errors import LungXError
from . import options


@click.command()
@options.data
@options.output("--out", "DIR", "Where the report goes.", required=True)
@options.models
@click.option(
    "--by",
    multiple=True,
    metavar="COLUMN",
    help="Divide the figures by this column of the label table too.",
)
@options.threshold
@click.option(
    "--prevalence",
    type=float,
    help="Give predictive values where this share of films have the finding.",
)
@click.option(
    "--mistakes",
    type=click.IntRange(0),
    default=0,
    help="Show this many confident mistakes. Films go into the page.",
)
@click.option(
    "--all-explanations/--no-all-explanations",
    default=True,
    help="Test every explanation against the boxes, or only the default.",
)
@options.flag("--store", "Keep the figures in each model's folder, for page and card.")
@options.labelling
@options.film_check
def evaluate(
    data: tuple[str, ...], out: Path, models: tuple[str, ...], store: bool, **choices: Any
) -> None:
    """Measure models on labelled films, and write a report."""
    if store and not (models and all(Path(model).is_dir() for model in models)):
        raise LungXError("--store writes into each model's folder, so every --model must be one")

    from ..evaluation.evaluate import evaluate as run_evaluation
    from ..evaluation.summary import summary_lines

    report = run_evaluation(models or [None], data, out, store=store, **choices)
    print(*summary_lines(report), f"Report: {out / 'report.html'}", sep="\n")
