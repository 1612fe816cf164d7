"""Writing a CSV in which a spreadsheet runs nothing."""

import csv
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TextIO

from ..errors import LungXError
from ..storage import replacing


class SafeCsv:
    """A CSV written row by row, so an interruption keeps what was finished."""

    def __init__(self, file: TextIO, fields: Sequence[str], header: bool = True) -> None:
        self._file = file
        self._writer = csv.DictWriter(file, fields, extrasaction="ignore")
        if header:  # Findings are users' text too.
            SafeCsv.write(self, {name: name for name in fields})

    def write(self, row: Mapping[str, Any]) -> None:
        self._writer.writerow({name: as_cell(value) for name, value in row.items()})
        self._file.flush()


def open_csv(path: Path, mode: Literal["w", "a"] = "w") -> TextIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open(mode, encoding="utf-8", newline="")


def holds_earlier(path: Path, first_columns: Sequence[str]) -> bool:
    """A slip such as `--csv *.dcm` or `--csv labels.csv` must not destroy that file."""
    if not path.exists():
        return False
    expected = ",".join(first_columns).encode()
    with path.open("rb") as file:
        start = file.read(len(expected))
    if start not in (b"", expected):
        raise LungXError(f"{path} exists and is not an earlier result: choose another name")
    return bool(start)


def write_csv(path: Path, rows: Iterable[Mapping[str, Any]], fields: Sequence[str]) -> None:
    with replacing(path) as new, open_csv(new) as file:
        table = SafeCsv(file, fields)
        for row in rows:
            table.write(row)


def as_cell(value: Any) -> Any:
    if not isinstance(value, str):
        return None if isinstance(value, float) and math.isnan(value) else value
    words = value.encode(errors="backslashreplace").decode()
    return f"'{words}" if words.lstrip(" ").startswith(tuple("=+-@\t\r\n")) else words
