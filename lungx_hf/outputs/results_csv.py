"""Results as a CSV, which never costs the user an earlier one."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from ..errors import LungXError
from ..storage import lock_file, only_writer
from .rows import FIELDS
from .safe_csv import SafeCsv, open_csv

_SPLIT_FIELDS = {"peak": ["peak_x", "peak_y"], "findings": []}
_FILM_COLUMNS = [name for field in FIELDS for name in _SPLIT_FIELDS.get(field, [field])]
_FINDING_COLUMNS = ("probability", "threshold", "present", "regions")
_START = ",".join(_FILM_COLUMNS[:3]).encode()


class RecordCsv(SafeCsv):
    def __init__(self, file: TextIO, findings: Sequence[str]) -> None:
        own = [f"{name}_{column}" for name in findings for column in _FINDING_COLUMNS]
        super().__init__(file, _FILM_COLUMNS + own)
        self.has_a_score = False

    def write(self, row: Mapping[str, Any]) -> None:
        x, y = row["peak"] or (None, None)
        cells = {
            f"{name}_{column}": json.dumps(value) if column == "regions" else value
            for name, finding in (row["findings"] or {}).items()
            for column, value in finding.items()
        }
        super().write({**row, "peak_x": x, "peak_y": y} | cells)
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
        self._holds_results()

    @contextmanager
    def writing(self, findings: Sequence[str]) -> Iterator[RecordCsv]:
        if self._is_stream:
            with open_csv(self.path) as file:
                yield RecordCsv(file, findings)
            return
        with only_writer(self.path):
            earlier = self._holds_results()
            with open_csv(self.partial if earlier else self.path) as file:
                if earlier:
                    shutil.copymode(self.path, self.partial)
                yield (table := RecordCsv(file, findings))
            self.kept_earlier = earlier and not table.has_a_score
            if self.kept_earlier:
                self.partial.unlink()
            elif earlier:
                self.partial.replace(self.path)

    def _holds_results(self) -> bool:
        """A slip such as `--csv *.dcm` or `--csv labels.csv` must not destroy that file."""
        if self._is_stream or not self.path.exists():
            return False
        with self.path.open("rb") as file:
            start = file.read(len(_START))
        if start not in (b"", _START):
            raise LungXError(
                f"{self.path} exists and is not an earlier result: choose another name"
            )
        return bool(start)
