"""Reading label tables as people save them: any separator, case, title or empty rows."""

import csv
import gzip
import math
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import TypeVar

import charset_normalizer

from ..errors import LungXError
from .values import plain
from .workbooks import is_workbook, read_sheets

_SUFFIXES = (".csv", ".tsv", ".txt")
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 30
_LINES_KEPT = 2000
# What spreadsheets save. Given every encoding to choose from, the library misreads short tables.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_TYPOGRAPHY = str.maketrans({"\N{MINUS SIGN}": "-", "\0": None})
_END = "\0"  # A last row of our own, which a quote that is never closed would swallow.
_FOOTER = re.compile(r"(grand |sub)?totals?:?|sum:?|```", re.IGNORECASE)

Row = dict[str, str]
Columns = Mapping[str, Sequence[str]]  # Our name -> the headings that mean it, best first.
Lines = Iterator[tuple[str, list[str]]]  # Each line's place in its file, and its cells.
Parsed = TypeVar("Parsed")


@dataclass
class Table:
    """Each row has its place in the file, for messages. `places` says where our columns stand."""

    name: str
    headings: list[str]
    places: dict[str, int]
    rows: list[tuple[str, Row]]
    first_lines: list[list[str]] = field(default_factory=list)

    def unused(self) -> dict[str, list[str]]:
        """The first cells of each column that serves for nothing."""
        return {
            heading: [cells[index] for cells in self.first_lines]
            for index, heading in enumerate(self.headings)
            if index not in self.places.values()
        }

    def drop(self, name: str) -> None:
        del self.places[name]
        for _, row in self.rows:
            del row[name]

    def describe(self) -> str:
        """Which column served for what, and which for nothing."""
        used, ignored = [], []
        for index, heading in enumerate(self.headings):
            if uses := [name for name, place in self.places.items() if place == index]:
                used.append(f"{heading!r} as {' and '.join(uses)}")
            elif heading:
                ignored.append(repr(heading))
        return f"{self.name}: read {', '.join(used)}; ignored {', '.join(ignored) or 'no column'}"

    def parse(self, parse_row: Callable[[Row], Parsed]) -> Iterator[Parsed]:
        for place, row in self.rows:
            try:
                yield parse_row(row)
            except LungXError as error:
                raise LungXError(f"{place}: {error}") from None


def _key(heading: str) -> str:
    """Punctuation means nothing in a heading, but for a closing minus: `Pneumonia-`."""
    return plain(heading) + "-" * bool(re.search(r"[-\u2010-\u2015](ve)?\)?$", heading))


def match_columns(headings: Iterable[str], columns: Columns) -> dict[str, int]:
    """Where each of our columns stands among the headings."""
    keys = [_key(heading) for heading in headings]
    found = {
        name: [keys.index(key) for key in map(plain, aliases) if key in keys]
        for name, aliases in columns.items()
    }
    return {name: places[0] for name, places in found.items() if places}


def read_table(
    path: Path, required: Columns, optional: Columns | None = None, any_of: Columns | None = None
) -> Table | None:
    """The table's rows, or None if no row is a header with all required columns and `any_of`."""
    tables = []
    for lines in _sheets(path) if is_workbook(path) else _readings(path):
        for _, headings in islice(lines, _TITLE_ROWS):
            complete = len(match_columns(headings, required)) == len(required)
            if complete and (not any_of or match_columns(headings, any_of)):
                tables.append(
                    _tabulate(path.name, headings, lines, {**required, **(optional or {})})
                )
                break
        if tables and not is_workbook(path):
            break
    if len(tables := [table for table in tables if table.rows] or tables[:1]) > 1:
        first, second = (table.rows[0][0] for table in tables[:2])
        raise LungXError(f"two sheets hold a label table ({first}; {second}): keep only one")
    return tables[0] if tables else None


def _readings(path: Path) -> Iterator[Lines]:
    """A text file's lines under each separator."""
    content = f"{_normal(read_text(path))}\n{_END}"

    def lines(separator: str) -> Lines:
        text = StringIO(content, newline="")
        reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
        try:
            for cells in reader:
                yield f"{path}, line {reader.line_num}", [cell.strip() for cell in cells]
        except csv.Error as error:
            raise LungXError(f"{path}, line {reader.line_num}: {error}") from None

    return map(lines, _SEPARATORS)


def _sheets(path: Path) -> Iterator[Lines]:
    for name, rows in read_sheets(path):
        yield (
            (f"{path}, sheet {name!r}, row {number}", [_normal(cell).strip() for cell in cells])
            for number, cells in enumerate(rows, 1)
        )


def _normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)


def read_text(path: Path) -> str:
    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise LungXError(f"{path} is damaged or cut off: {error}") from None
    # The library ranks by how much a text looks like prose, which a table never does.
    readings = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    if not readings and path.suffix.lower() != ".txt":
        raise LungXError(f"{path} is not UTF-8, UTF-16 or Windows-1252 text: save it as UTF-8")
    return str(min(readings, key=lambda reading: reading.encoding == "cp1252", default=""))


def _tabulate(
    name: str, headings: list[str], body: Iterable[tuple[str, list[str]]], columns: Columns
) -> Table:
    places = match_columns(headings, columns)
    keys = [_key(heading) for heading in headings]
    rows = []
    first_lines: list[list[str]] = []
    for place, cells in body:
        if (
            not any(cells)
            or cells in (headings, [_END])
            or _FOOTER.fullmatch(next(filter(None, cells)))
        ):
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
        rows.append((place, {ours: cells[index] for ours, index in places.items()}))
        if len(first_lines) < _LINES_KEPT:
            first_lines.append(cells)
    return Table(name, headings, places, rows, first_lines)


def is_table(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(_SUFFIXES) and path.is_file()


def tables_in(folder: Path) -> list[Path]:
    return sorted(
        path for path in folder.iterdir() if is_table(path) and not path.name.startswith((".", "~"))
    )


def find_table(folder: Path, required: Columns, optional: Columns | None = None) -> Table | None:
    """The table in `folder` with these columns. Of several, the last name is the newest release."""
    tables = (read_table(path, required, optional) for path in reversed(tables_in(folder)))
    return next(filter(None, tables), None)
