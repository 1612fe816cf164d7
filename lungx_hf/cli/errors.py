"""Ending a command on bad input with a message instead of a traceback."""

import sys

import click

from ..errors import LungXError


def run(command: click.Command) -> None:
    try:
        command()
    except (LungXError, OSError) as error:
        sys.exit(f"Error: {error}")
