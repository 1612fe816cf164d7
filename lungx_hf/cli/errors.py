"""Ending a command on bad input with a message instead of a traceback."""

import sys
from typing import Any

import typer

from ..errors import LungXError


def run(app: typer.Typer) -> None:
    try:
        app()
    except (LungXError, OSError) as error:
        sys.exit(f"Error: {error}")


def new_app(**options: Any) -> typer.Typer:
    # Typer's own tracebacks would print local variables, which may hold patients' data.
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False, **options)
