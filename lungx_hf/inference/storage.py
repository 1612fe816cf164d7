"""Writing files so that nothing is lost or half written, and a spreadsheet runs nothing."""

import csv
import json
import math
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

from ..modeling.errors import LungXError


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise LungXError(f"{path} is damaged: {error}") from None


def write_json(path: Path, content: Any) -> None:
    """All or nothing, even if the process is killed."""
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n", encoding="utf-8")
    partial.replace(path)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A folder to fill, whose content appears at `path` only once it is whole."""
    if path.is_file() or any(path.glob("*")):
        raise LungXError(f"{path} exists and is not an empty folder: choose another")
    path.absolute().parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".lungx-", dir=path.absolute().parent) as staging:
        yield Path(staging)
        path.mkdir(exist_ok=True)
        move_into(path, Path(staging))


def move_into(folder: Path, staging: Path) -> None:
    """A config goes last, so that half a checkpoint is never taken for a whole one."""
    for entry in sorted(staging.iterdir(), key=lambda entry: entry.name == "config.json"):
        shutil.rmtree(folder / entry.name, ignore_errors=True)
        shutil.move(entry, folder / entry.name)


class SafeCsv:
    """A CSV written row by row, so an interruption keeps what was finished."""

    def __init__(self, file: TextIO, fields: Sequence[str]) -> None:
        self._file = file
        self._writer = csv.DictWriter(file, fields, extrasaction="ignore")
        self._writer.writeheader()

    def write(self, row: Mapping[str, Any]) -> None:
        self._writer.writerow({name: _as_text(value) for name, value in row.items()})
        self._file.flush()


def open_csv(path: Path) -> TextIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


def write_csv(path: Path, rows: Iterable[Mapping[str, Any]], fields: Sequence[str]) -> None:
    with open_csv(path) as file:
        table = SafeCsv(file, fields)
        for row in rows:
            table.write(row)


def _as_text(value: Any) -> Any:
    if isinstance(value, float) and math.isnan(value):
        return None
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
    return f"'{value}" if is_formula else value
