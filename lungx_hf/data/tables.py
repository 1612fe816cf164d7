"""Reading label tables as people save them: any separator, case, title or empty rows."""

import csv
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import TypeVar

from bs4 import UnicodeDammit

from ..modeling.errors import LungXError
from .values import plain

SUFFIXES = (".csv", ".tsv", ".txt")
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 30
_ENCODINGS = ["utf-8", "windows-1252"]  # What spreadsheets save without a byte-order mark.
_TYPOGRAPHY = str.maketrans({"\N{MINUS SIGN}": "-", "\0": None})
_END = "\0"  # A last row of our own, which a quote that is never closed would swallow.

Row = dict[str, str]
Columns = Mapping[str, Sequence[str]]  # Our name -> the headings that mean it, best first.
Parsed = TypeVar("Parsed")


@dataclass
class Table:
    """Each row has its place in the file, for messages."""

    rows: list[tuple[str, Row]]

    def parse(self, parse_row: Callable[[Row], Parsed]) -> Iterator[Parsed]:
        for place, row in self.rows:
            try:
                yield parse_row(row)
            except LungXError as error:
                raise LungXError(f"{place}: {error}") from None


def match_columns(headings: Iterable[str], columns: Columns) -> dict[str, int]:
    """Where each of our columns stands among the headings."""
    keys = [plain(heading) for heading in headings]
    found = {
        name: [keys.index(plain(alias)) for alias in aliases if plain(alias) in keys]
        for name, aliases in columns.items()
    }
    return {name: places[0] for name, places in found.items() if places}


def read_table(path: Path, required: Columns, optional: Columns | None = None) -> Table | None:
    """The table's rows, or None if no row of it is a header with the required columns."""
    content = UnicodeDammit(path.read_bytes(), user_encodings=_ENCODINGS).unicode_markup or ""
    content = f"{unicodedata.normalize('NFKC', content).translate(_TYPOGRAPHY)}\n{_END}"
    for separator in _SEPARATORS:
        reader = csv.reader(
            StringIO(content, newline=""), delimiter=separator, skipinitialspace=True
        )
        lines = ([cell.strip() for cell in cells] for cells in reader)
        try:
            for headings in islice(lines, _TITLE_ROWS):
                if len(match_columns(headings, required)) == len(required):
                    body = ((f"{path}, line {reader.line_num}", cells) for cells in lines)
                    return _tabulate(headings, body, {**required, **(optional or {})})
        except csv.Error as error:
            raise LungXError(f"{path}, line {reader.line_num}: {error}") from None
    return None


def _tabulate(
    headings: list[str], body: Iterable[tuple[str, list[str]]], columns: Columns
) -> Table:
    places = match_columns(headings, columns)
    keys = [plain(heading) for heading in headings]
    rows = []
    for place, cells in body:
        if not any(cells) or cells in (headings, [_END]):
            continue
        if cells[-1].endswith(_END):
            raise LungXError(
                f"{place}: the file ends inside a quote opened in the row {cells[0][:40]!r}"
            )
        if any(cells[len(headings) :]):
            raise LungXError(
                f"{place}: {len(cells)} cells under {len(headings)} headings; "
                "put quotes around a cell that holds the separator"
            )
        cells += [""] * (len(headings) - len(cells))
        for index in places.values():
            twin = len(keys) - 1 - keys[::-1].index(keys[index])
            if cells[twin] != cells[index]:
                raise LungXError(f"{place}: two columns are headed {headings[index]!r} and differ")
        rows.append((place, {name: cells[index] for name, index in places.items()}))
    return Table(rows)


def tables_in(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.iterdir()
        if path.suffix.lower() in SUFFIXES and not path.name.startswith((".", "~"))
    )


def find_table(folder: Path, required: Columns, optional: Columns | None = None) -> Table | None:
    """The table in `folder` with these columns. Of several, the last name is the newest release."""
    tables = (read_table(path, required, optional) for path in reversed(tables_in(folder)))
    return next(filter(None, tables), None)
