"""The cells of Excel and OpenDocument workbooks, as the text that a CSV would hold."""

import re
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from ..errors import LungXError

_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_MOST_BYTES = 256 * 2**20
_MOST_CELLS = 20_000_000
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>]*(?<!/)>')


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and path.is_file()


def workbooks_in(folder: Path) -> list[Path]:
    books = (path for path in folder.iterdir() if not path.name.startswith((".", "~")))
    return sorted(filter(is_workbook, books))


def read_sheets(path: Path) -> list[tuple[str, Iterator[list[str]]]]:
    """The name and the rows of each sheet that is not hidden."""
    data = path.read_bytes()
    try:
        _check_size(data)
        book = CalamineWorkbook.from_filelike(BytesIO(data))
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = [(name, book.get_sheet_by_name(name, load_merged_cells=False)) for name in shown]
    except Exception as error:  # zipfile, zlib and calamine each have errors of their own.
        raise LungXError(f"{path} cannot be read as a workbook: {error}") from None
    return [
        (name, ([_as_text(cell) for cell in row] for row in sheet.iter_rows()))
        for name, sheet in sheets
        if sheet.height
    ]


def _check_size(data: bytes) -> None:
    """calamine holds every cell between a sheet's first and its last, however empty."""
    with suppress(BadZipFile), ZipFile(BytesIO(data)) as package:
        if sum(part.file_size for part in package.infolist()) > _MOST_BYTES:
            raise ValueError(f"it inflates past the limit of {_MOST_BYTES >> 20} MB")
        for part in package.infolist():
            cells = _FILLED_CELL.findall(package.open(part).read(part.file_size))
            columns = max(map(_column_number, {letters for letters, _ in cells}), default=0)
            if columns * max((int(row) for _, row in cells), default=0) > _MOST_CELLS:
                raise ValueError("a sheet has a cell far outside its table: delete that cell")


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _as_text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
