"""`lungx calibrate`"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..errors import LungXError
from . import options

if TYPE_CHECKING:
    from ..data.labels import Labelling

_SHARE = click.FloatRange(0.01, 1)


@click.command()
@options.data
@options.output("--out", "DIR", "A new folder for the checkpoint.", required=True)
@options.model
@click.option(
    "--sensitivity",
    type=_SHARE,
    help="The share of films with a finding to flag.",
    show_default="0.95",
)
@click.option("--specificity", type=_SHARE, help="Instead, the share of films without it to clear.")
@click.option(
    "--prevalence",
    type=float,
    help="The share with a finding that its probability assumes.",
    show_default="that of these films",
)
@options.labelling
@options.film_check
def calibrate(
    data: tuple[str, ...],
    out: Path,
    model: str | None,
    sensitivity: float | None,
    specificity: float | None,
    prevalence: float | None,
    labelling: "Labelling",
    film_check: bool,
) -> None:
    """Refit calibration and threshold on your labelled films."""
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
