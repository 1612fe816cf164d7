"""Writing a CSV in which a spreadsheet runs nothing."""

import csv
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from ..storage import replacing


class SafeCsv:
    """A CSV written row by row, so an interruption keeps what was finished."""

    def __init__(self, file: TextIO, fields: Sequence[str]) -> None:
        self._file = file
        self._writer = csv.DictWriter(file, fields, extrasaction="ignore")
        self._writer.writerow(
            {name: _as_text(name) for name in fields}
        )  # Findings are users' text.

    def write(self, row: Mapping[str, Any]) -> None:
        self._writer.writerow({name: _as_text(value) for name, value in row.items()})
        self._file.flush()


def open_csv(path: Path) -> TextIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


def write_csv(path: Path, rows: Iterable[Mapping[str, Any]], fields: Sequence[str]) -> None:
    with replacing(path) as new, open_csv(new) as file:
        table = SafeCsv(file, fields)
        for row in rows:
            table.write(row)


def _as_text(value: Any) -> Any:
    if isinstance(value, float) and math.isnan(value):
        return None
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
    return f"'{value}" if is_formula else value
