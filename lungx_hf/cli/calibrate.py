"""`lungx calibrate`"""

from pathlib import Path
from typing import Annotated

import typer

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
        float, typer.Option(min=0.01, max=1, help="The share of films with a finding to flag.")
    ] = 0.95,
    findings: Findings = None,
    films: Films = None,
    positive_labels: PositiveLabels = None,
    negative_labels: NegativeLabels = None,
    film_check: FilmCheck = True,
) -> None:
    """Refit the calibration and the threshold on your own labelled films."""
    from ..evaluation.site_calibration import calibrate_for_site
    from ..evaluation.summary import describe_point

    labelling = labelling_of(findings, positive_labels, negative_labels, films)
    points, notes = calibrate_for_site(model, data, out, sensitivity, labelling, film_check)
    print(
        *notes,
        *(
            f"{name}: {describe_point(point)}; {point.prevalence:.0%} of them have it"
            for name, point in points.items()
        ),
        f"Saved {out}. Measure it on other films with lungx evaluate.",
        sep="\n",
    )
