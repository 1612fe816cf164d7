"""The `lungx` command. Each command imports its heavy parts only when it runs."""

from typing import Annotated

import typer

from .. import __version__
from . import calibrate, demo, evaluate, export, predict, push, train
from .errors import new_app, run

app = new_app(
    no_args_is_help=True,
    help="What does a chest X-ray show, how likely, and where? For research, not diagnosis.",
)
app.command()(demo.demo)
app.command()(predict.predict)
app.command(context_settings=train.ANY_FIELD)(train.train)
app.command()(evaluate.evaluate)
app.command()(calibrate.calibrate)
app.command()(export.export)
app.command()(push.push)
app.command()(push.space)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"lungx {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    run(app)
