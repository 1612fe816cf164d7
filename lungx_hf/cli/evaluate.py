"""`lungx evaluate`"""

from pathlib import Path
from typing import Annotated

import typer

from ..errors import LungXError
from .options import (
    Data,
    FilmCheck,
    Films,
    Findings,
    Models,
    NegativeLabels,
    PositiveLabels,
    Threshold,
    labelling_of,
)


def evaluate(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the report goes.")],
    models: Models = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="Divide the figures by this column of the label table too."
        ),
    ] = None,
    threshold: Threshold = None,
    prevalence: Annotated[
        float | None,
        typer.Option(help="Give predictive values where this share of films have the finding."),
    ] = None,
    mistakes: Annotated[
        int, typer.Option(min=0, help="Show this many confident mistakes. Films go into the page.")
    ] = 0,
    all_explanations: Annotated[
        bool, typer.Option(help="Test every explanation against the boxes, or only the default.")
    ] = True,
    store: Annotated[
        bool,
        typer.Option("--store", help="Keep the figures in each model's folder, for page and card."),
    ] = False,
    findings: Findings = None,
    films: Films = None,
    positive_labels: PositiveLabels = None,
    negative_labels: NegativeLabels = None,
    film_check: FilmCheck = True,
) -> None:
    """Measure models on labelled films, with intervals, subgroups and shortcuts."""
    if store and not (models and all(Path(model).is_dir() for model in models)):
        raise LungXError("--store writes into each model's folder, so every --model must be one")

    from ..evaluation.evaluate import evaluate as run_evaluation
    from ..evaluation.summary import summary_lines

    labelling = labelling_of(findings, positive_labels, negative_labels, films)
    report = run_evaluation(
        models or [None],
        data,
        out,
        labelling=labelling,
        film_check=film_check,
        by=by or (),
        threshold=threshold,
        prevalence=prevalence,
        mistakes=mistakes,
        all_explanations=all_explanations,
        store=store,
    )
    print(*summary_lines(report), f"Report: {out / 'report.html'}", sep="\n")
