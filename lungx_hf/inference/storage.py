"""Writing files so that nothing is lost or half written, and a spreadsheet runs nothing."""

import csv
import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from ..modeling.errors import LungXError
from ..modeling.staging import STAGING_PREFIX, replacing_files


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise LungXError(f"{path} is damaged: {error}") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which then replaces `path`: all or nothing, even under a kill."""
    with replacing_files(path.parent) as staging:
        yield staging / path.name


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as new:
        new.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def lock_file(path: Path) -> Path:
    return path.with_name(f".{path.name}.lock")


@contextmanager
def only_writer(path: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    try:
        held = FileLock(lock_file(path)).acquire(blocking=False)
    except Timeout:
        raise LungXError(f"another process is writing {path}: choose another name") from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows removes no open file, and its lock does so itself.
                lock_file(path).unlink()


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A folder to fill, whose content appears at `path` only once it is whole."""
    if path.is_file() or any(not p.name.startswith(STAGING_PREFIX) for p in path.glob("*")):
        raise LungXError(f"{path} exists and is not an empty folder: choose another")
    existed = path.exists()
    try:
        with replacing_files(path) as staging:
            yield staging
    finally:
        if not existed and path.exists() and not any(path.iterdir()):
            path.rmdir()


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
    with replacing(path) as new, open_csv(new) as file:
        table = SafeCsv(file, fields)
        for row in rows:
            table.write(row)


def _as_text(value: Any) -> Any:
    if isinstance(value, float) and math.isnan(value):
        return None
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
    return f"'{value}" if is_formula else value
