"""The `lungx` command. Each command imports its heavy parts only when it runs."""

import click

from .. import __version__
from . import calibrate, demo, evaluate, export, predict, push, train
from .errors import run

_COMMANDS = [
    demo.demo,
    predict.predict,
    train.train,
    evaluate.evaluate,
    calibrate.calibrate,
    export.export,
    push.push,
    push.space,
]


@click.group(commands=_COMMANDS, context_settings={"max_content_width": 100})
@click.version_option(__version__, message="lungx %(version)s", help="Print the version.")
def app() -> None:
    """What does a chest X-ray show, how likely, and where? For research, not diagnosis."""


def main() -> None:
    run(app)
