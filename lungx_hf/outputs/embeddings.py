"""Films' embeddings as a Parquet file, written in level memory."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import LungXError
from ..storage import lock_file, only_writer, replacing

_SCHEMA = pa.schema([("file", pa.string()), ("embedding", pa.list_(pa.float32()))])
_ROWS_AT_ONCE = 1024


class EmbeddingsFile:
    """A Parquet file is whole or useless, so the rows wait in a journal that outlives a kill."""

    def __init__(self, path: Path) -> None:
        self.path, self._journal = path, path.with_name(f".{path.name}.partial")
        self.files = [path, self._journal, lock_file(path)]
        self._kept: set[str] = set()
        _protect(path)

    def has(self, file: str) -> bool:
        return _printable(file) in self._kept

    def add(self, file: str, embedding: np.ndarray) -> None:
        if not self.has(file):
            self._write({"file": _printable(file), "embedding": embedding.tolist()})

    @contextmanager
    def writing(self, model: str, fingerprint: str, resume: bool) -> Iterator[None]:
        """An earlier file is replaced at the end, if there was any row."""
        with only_writer(self.path):
            with self._journal.open("a+b") as self._file:
                self._file.seek(0)
                same = resume and self._file.readline() == _line(fingerprint)
                self._file.truncate(self._take_up() if same else 0)
                if not same:
                    self._write(fingerprint)
                yield
                _convert(self._file, self.path, model)
            self._journal.unlink()

    def _take_up(self) -> int:
        """Note the journal's whole rows, and return where they end."""
        end = self._file.tell()
        for line in self._file:
            if line.endswith(b"\n"):
                self._kept.add(json.loads(line)["file"])
                end += len(line)
        return end

    def _write(self, row: object) -> None:
        self._file.write(_line(row))
        self._file.flush()


def _line(row: object) -> bytes:
    return json.dumps(row).encode() + b"\n"


def _printable(file: str) -> str:
    return file.encode(errors="backslashreplace").decode()


def _convert(journal: IO[bytes], path: Path, model: str) -> None:
    journal.seek(0)
    schema, rows = (
        _SCHEMA.with_metadata({"model": model}),
        map(json.loads, islice(journal, 1, None)),
    )
    if batch := list(islice(rows, _ROWS_AT_ONCE)):
        with replacing(path) as new, pq.ParquetWriter(new, schema) as writer:
            while batch:
                writer.write_table(pa.Table.from_pylist(batch, schema))
                batch = list(islice(rows, _ROWS_AT_ONCE))


def _protect(path: Path) -> None:
    """A slip must not destroy a dataset or a film."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    with suppress(pa.ArrowException, OSError):
        if pq.read_schema(path).names == _SCHEMA.names:
            return
    raise LungXError(f"{path} exists and holds no earlier embeddings: choose another name")
