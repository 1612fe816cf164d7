"""Rewrite docs/reference.md from the docstrings and --help: python -m scripts.reference"""

import inspect
import re
from functools import cached_property
from typing import Any

import click

import lungx_hf
from lungx_hf.cli import app
from lungx_hf.explain.regions import Place
from lungx_hf.inference.results import Finding

from .sections import table, write_section

PAGE = "docs/reference.md"
_NAMES = ("Predictor", "Prediction", "read_film", "checkpoint")
_ERRORS = ("LungXError", "FilmError", "UnreadableFilm", "RefusedFilm")


def commands() -> str:
    parts = []
    for name, command in app.commands.items():
        usage = " ".join(command.collect_usage_pieces(click.Context(command)))
        options = [each for each in command.params if isinstance(each, click.Option)]
        rows = [[_flag(each), each.help or "", _default(each)] for each in options]
        parts += [
            f"### lungx {name}",
            f"`lungx {name} {usage}`",
            inspect.cleandoc(command.help or ""),
        ]
        parts.append(table(["Option", "Meaning", "Default"], rows))
    return "\n\n".join(parts)


def _flag(option: click.Option) -> str:
    return ", ".join(f"`{name}`" for name in (*option.opts, *option.secondary_opts))


def _default(option: click.Option) -> str:
    if isinstance(option.show_default, str):
        return option.show_default
    if option.secondary_opts:
        return "on" if option.default else "off"
    return "required" if option.required else ""


def python() -> str:
    things = [getattr(lungx_hf, name) for name in _NAMES]
    things[2:2] = [Finding, Place]
    errors = [[f"`{name}`", _words(getattr(lungx_hf, name))] for name in _ERRORS]
    return "\n\n".join([*map(_describe, things), "### Errors", table(["Error", "Meaning"], errors)])


def _describe(thing: Any) -> str:
    parts = [f"### {thing.__name__}"]
    if not hasattr(thing, "__dataclass_fields__"):
        parts.append(f"`{thing.__name__}{_signature(thing)}`")
    parts.append(inspect.getdoc(thing) or "")
    if inspect.isclass(thing):
        fields = getattr(thing, "__dataclass_fields__", {}).values()
        if shown := [f"`{field.name}`" for field in fields if field.repr]:
            parts.append(f"Its fields are {', '.join(shown)}.")
        rows = [
            [f"`{name}{_signature(member) if callable(member) else ''}`", _words(member)]
            for name, member in vars(thing).items()
            if (name == "__call__" or not name.startswith("_")) and _is_documented(member)
        ]
        parts += [table(["Member", "Meaning"], rows)] * bool(rows)
    return "\n\n".join(parts)


def _is_documented(member: Any) -> bool:
    is_code = inspect.isfunction(member) or isinstance(member, property | cached_property)
    return is_code and bool(member.__doc__)


def _signature(function: Any) -> str:
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    return str(inspect.Signature(parameters))


def _words(thing: Any) -> str:
    return re.sub(r"\s+", " ", thing.__doc__).strip()


if __name__ == "__main__":
    write_section(PAGE, "commands", commands())
    write_section(PAGE, "python", python())
