"""Results as a CSV, which never costs the user an earlier one, and which a run can go on from."""

import csv
import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from ..errors import LungXError
from ..films.dicom_headers import Identifiers
from ..storage import lock_file, only_writer
from .rows import FIELDS, Record
from .safe_csv import SafeCsv, as_cell, holds_earlier, open_csv

_SPLIT_FIELDS = {"peak": ["peak_x", "peak_y"], "findings": []}
_FILM_COLUMNS = [name for field in FIELDS for name in _SPLIT_FIELDS.get(field, [field])]
_FINDING_COLUMNS = ("probability", "threshold", "present", "regions")
_FINGERPRINT = "fingerprint"


class Layout:
    """The columns of one run's CSV. `fingerprint` stands for all that decides its numbers."""

    def __init__(self, findings: Sequence[str], fingerprint: str, identifiers: bool = False):
        self.findings, self.fingerprint = findings, fingerprint
        own = [f"{name}_{column}" for name in findings for column in _FINDING_COLUMNS]
        self.columns = [*_FILM_COLUMNS, *own, _FINGERPRINT, *Identifiers._fields * identifiers]

    def cells(self, record: Mapping[str, Any]) -> dict[str, Any]:
        x, y = record["peak"] or (None, None)
        own = {
            f"{name}_{column}": json.dumps(value) if column == "regions" else value
            for name, finding in (record["findings"] or {}).items()
            for column, value in finding.items()
        }
        return {**record, "peak_x": x, "peak_y": y, _FINGERPRINT: self.fingerprint} | own

    def record(self, cells: Sequence[str]) -> Record:
        """The reverse of `cells`, without the ids."""
        row = dict(zip(self.columns, cells, strict=True))
        record: Record = {field: row.get(field) or None for field in FIELDS}
        if record["status"] == "ok":
            record |= {name: float(row[name]) for name in ("probability", "threshold")}
            record["peak"] = [float(row[f"peak_{axis}"]) for axis in "xy" if row["peak_x"]] or None
            record["findings"] = {
                name: {key: json.loads(row[f"{name}_{key}"].lower()) for key in _FINDING_COLUMNS}
                for name in self.findings
            }
        return record


class RecordCsv(SafeCsv):
    """`earlier` are the rows that the file already holds, by their first cell."""

    def __init__(
        self, file: TextIO, layout: Layout, earlier: dict[str, list[str]] | None = None
    ) -> None:
        super().__init__(file, layout.columns, header=earlier is None)
        self._layout, self._earlier = layout, earlier or {}
        self.has_a_score = any(cells[1] == "ok" for cells in self._earlier.values())

    def earlier(self, file: str) -> Record | None:
        cells = self._earlier.get(as_cell(file))
        return self._layout.record(cells) | {"file": file} if cells else None

    def write(self, row: Mapping[str, Any]) -> None:
        if as_cell(row["file"]) not in self._earlier:
            super().write(self._layout.cells(row))
            self.has_a_score |= row["status"] == "ok"


class ResultsFile:
    """Rows go to the file as they come or, where it holds earlier results, to one beside it.

    That one takes its place once the run has ended with at least one score.
    """

    def __init__(self, path: Path) -> None:
        self._is_stream = path.exists() and not (path.is_file() or path.is_dir())
        self.path = path if self._is_stream else Path(os.path.realpath(path))
        self.partial = self.path.with_name(f"{self.path.name}.partial")
        self.files = [self.path, self.partial, lock_file(self.path)]
        self.kept_earlier = False
        self._holds_results(self.path)

    @contextmanager
    def writing(self, layout: Layout, resume: bool = False) -> Iterator[RecordCsv]:
        if self._is_stream:
            with open_csv(self.path) as file:
                yield RecordCsv(file, layout)
            return
        with only_writer(self.path):
            beside = self._holds_results(self.partial if resume else self.path)
            target = self.partial if beside else self.path
            earlier = _take_up(target, layout) if resume and target.exists() else None
            with open_csv(target, "w" if earlier is None else "a") as file:
                if beside and self.path.exists():
                    shutil.copymode(self.path, self.partial)
                yield (table := RecordCsv(file, layout, earlier))
            self.kept_earlier = beside and not table.has_a_score
            if self.kept_earlier:
                self.partial.unlink()
            elif beside:
                self.partial.replace(self.path)

    def _holds_results(self, path: Path) -> bool:
        return not self._is_stream and holds_earlier(path, _FILM_COLUMNS[:3])


def _take_up(path: Path, layout: Layout) -> dict[str, list[str]] | None:
    """The whole rows of a stopped run. Half a last row is cut off the file."""
    rows: dict[str, list[str]] = {}
    whole, read, line = 0, 0, b""

    def lines() -> Iterator[str]:
        nonlocal read, line
        with path.open("rb") as file:
            for line in file:
                read += len(line)
                yield line.decode(errors="replace")

    for cells in csv.reader(lines()):
        cut = not line.endswith(b"\r\n") or len(cells) < len(layout.columns)
        if whole and cut and read == path.stat().st_size:
            break
        if not whole and cells != [as_cell(name) for name in layout.columns]:
            raise LungXError(
                f"{path} has other columns, so another model or other options began it: "
                "resume with the same ones, or leave out --resume to start again"
            )
        if cut:
            raise LungXError(f"{path} was edited or saved by another program: start again")
        if whole and cells[layout.columns.index(_FINGERPRINT)] != layout.fingerprint:
            raise LungXError(
                f"{path} was begun by another model ({cells[layout.columns.index('model')]}) or "
                "other options: resume with the same ones, or leave out --resume to start again"
            )
        if whole:
            rows[cells[0]] = cells
        whole = read
    os.truncate(path, whole)
    return rows if whole else None
