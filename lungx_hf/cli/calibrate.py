"""`lungx calibrate`"""

from pathlib import Path
from typing import Annotated

import typer

from ..errors import LungXError
from .options import (
    Data,
    FilmCheck,
    Films,
    Findings,
    Model,
    NegativeLabels,
    PositiveLabels,
    labelling_of,
)


def calibrate(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the checkpoint.")],
    model: Model = None,
    sensitivity: Annotated[
        float | None,
        typer.Option(
            min=0.01, max=1, help="The share of films with a finding to flag.", show_default="0.95"
        ),
    ] = None,
    specificity: Annotated[
        float | None,
        typer.Option(min=0.01, max=1, help="Instead, the share of films without it to clear."),
    ] = None,
    prevalence: Annotated[
        float | None,
        typer.Option(
            help="The share with a finding that its probability assumes.",
            show_default="that of these films",
        ),
    ] = None,
    findings: Findings = None,
    films: Films = None,
    positive_labels: PositiveLabels = None,
    negative_labels: NegativeLabels = None,
    film_check: FilmCheck = True,
) -> None:
    """Refit the calibration and the threshold on your own labelled films."""
    if sensitivity and specificity:
        raise LungXError("one threshold meets one target: give --sensitivity or --specificity")

    from ..evaluation.site_calibration import calibrate_for_site
    from ..evaluation.summary import describe_point
    from ..evaluation.thresholds import Target

    target = (
        Target("specificity", specificity)
        if specificity
        else Target("sensitivity", sensitivity or 0.95)
    )
    labelling = labelling_of(findings, positive_labels, negative_labels, films)
    points, notes = calibrate_for_site(model, data, out, target, labelling, film_check, prevalence)
    print(
        *notes,
        *(
            f"{name}: {describe_point(point)}. Its probability assumes that "
            f"{point.prevalence:.1%} of films show it."
            for name, point in points.items()
        ),
        f"Saved {out}. Measure it on other films with lungx evaluate.",
        sep="\n",
    )
