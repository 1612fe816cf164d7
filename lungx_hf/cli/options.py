"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from ..data.labels import Labelling

MODEL_HELP = "lungx-mini, lungx, qcsa, a checkpoint folder, or a Hub id (user/name@revision)."

Model = Annotated[str | None, typer.Option(help=MODEL_HELP, show_default="lungx-mini")]
Models = Annotated[
    list[str] | None, typer.Option("--model", help=f"{MODEL_HELP} Repeat it for several.")
]
Data = Annotated[
    list[str],
    typer.Option(
        help="A folder, archive, label table, Parquet file or Hub dataset. Repeat it for several."
    ),
]
Films = Annotated[
    str | None,
    typer.Option(
        metavar="PATH",
        help="The folder, archive or DICOMDIR with a label table's films.",
        show_default="the table's folder",
    ),
]
FilmCheck = Annotated[
    bool, typer.Option(help="Refuse what is not a frontal chest film, and put films upright.")
]
PositiveLabels = Annotated[
    list[str] | None, typer.Option(help="A further word that means present in your labels.")
]
NegativeLabels = Annotated[list[str] | None, typer.Option(help="A further word that means absent.")]
Findings = Annotated[
    list[str] | None,
    typer.Option(
        "--finding",
        metavar="NAME",
        help="A finding to use, the main one first. Repeat it for several.",
        show_default="all that the data has",
    ),
]
Threshold = Annotated[
    float | None,
    typer.Option(help="Flag a film from this probability up.", show_default="the stored one"),
]
DryRun = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Write exactly what would go up, and stop.")
]
Public = Annotated[bool, typer.Option("--public", help="Make a new repository public.")]


def labelling_of(
    findings: list[str] | None,
    positive: list[str] | None,
    negative: list[str] | None,
    films: str | None,
) -> "Labelling":
    from ..data.label_words import as_names
    from ..data.labels import Labelling

    words = {"positive_labels": positive or [], "negative_labels": negative or []}
    return Labelling(findings=as_names(findings or []), films=films, **words)
