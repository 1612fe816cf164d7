"""`lungx calibrate`"""

from pathlib import Path
from typing import Annotated

import typer

from .options import Data, FilmCheck, Model, NegativeLabels, PositiveLabels


def calibrate(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the checkpoint.")],
    model: Model = None,
    sensitivity: Annotated[
        float, typer.Option(min=0.01, max=1, help="The share of pneumonia films to find.")
    ] = 0.95,
    positive_labels: PositiveLabels = None,
    negative_labels: NegativeLabels = None,
    film_check: FilmCheck = True,
) -> None:
    """Refit the calibration and the threshold on your own labelled films."""
    from ..data.labels import Labelling
    from ..evaluation.site_calibration import calibrate_for_site

    labelling = Labelling(
        positive_labels=positive_labels or [], negative_labels=negative_labels or []
    )
    point, notes = calibrate_for_site(model, data, out, sensitivity, labelling, film_check)
    print(
        *notes,
        f"Threshold {point.threshold:.3f}: sensitivity {point.sensitivity:.1%} and specificity "
        f"{point.specificity:.1%} on the same {point.fitted_on}, {point.prevalence:.0%} of them "
        "with pneumonia. Measure it on other films with lungx evaluate.",
        f"Saved {out}",
        sep="\n",
    )
