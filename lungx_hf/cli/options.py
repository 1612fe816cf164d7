"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

Command = Callable[..., None]

# Each command says for itself what is wrong with a path, and goes on with the others.
PATH = click.Path(readable=False, path_type=Path)
_MODEL = "lungx-mini, lungx, qcsa, a checkpoint folder, or a Hub id (user/name@revision)."

model = click.option("--model", help=_MODEL, show_default="lungx-mini")
models = click.option("--model", "models", multiple=True, help=f"{_MODEL} Repeat it for several.")
data = click.option(
    "--data",
    multiple=True,
    required=True,
    help="A folder, archive, label table, Parquet file or Hub dataset. Repeat it for several.",
)
films = click.option(
    "--films",
    metavar="PATH",
    help="The folder, archive or DICOMDIR with a label table's films.",
    show_default="the table's folder",
)
film_check = click.option(
    "--film-check/--no-film-check",
    default=True,
    help="Refuse what is not a frontal chest film, and put films upright.",
)
findings = click.option(
    "--finding",
    "findings",
    multiple=True,
    metavar="NAME",
    help="A finding to use, the main one first. Repeat it for several.",
    show_default="all that the data has",
)
threshold = click.option(
    "--threshold",
    type=float,
    help="Flag a film from this probability up.",
    show_default="the stored one",
)


def flag(name: str, meaning: str) -> Callable[[Command], Command]:
    return click.option(name, is_flag=True, help=meaning)


def output(name: str, kind: str, meaning: str, **more: Any) -> Callable[[Command], Command]:
    """`kind` is FILE or DIR."""
    return click.option(name, type=PATH, metavar=kind, help=meaning, **more)


def labelling(command: Command) -> Command:
    """The options that say how to read labels, which the command gets as one `labelling`."""

    @findings
    @films
    @click.option("--positive-labels", multiple=True, help="A further word that means present.")
    @click.option("--negative-labels", multiple=True, help="A further word that means absent.")
    @wraps(command)
    def with_labelling(**given: Any) -> None:
        from ..data.label_words import as_names
        from ..data.labels import Labelling

        words = {name: given.pop(name) for name in ("positive_labels", "negative_labels", "films")}
        command(labelling=Labelling(findings=as_names(given.pop("findings")), **words), **given)

    return with_labelling
