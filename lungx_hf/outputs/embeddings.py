"""Films' embeddings as a Parquet file, written in level memory."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import LungXError
from ..storage import only_writer, replacing

_SCHEMA = pa.schema([("file", pa.string()), ("embedding", pa.list_(pa.float32()))])
_ROWS_AT_ONCE = 1024


@contextmanager
def writing_embeddings(path: Path, model: str) -> Iterator[Callable[[str, np.ndarray], None]]:
    """Yields what adds a row. An earlier file is replaced at the end, if there was any row."""
    _protect(path)
    rows: list[dict[str, object]] = []
    with only_writer(path), replacing(path) as new, ExitStack() as stack:
        writer = None

        def flush() -> None:
            nonlocal writer
            schema = _SCHEMA.with_metadata({"model": model})
            writer = writer or stack.enter_context(pq.ParquetWriter(new, schema))
            writer.write_table(pa.Table.from_pylist(rows, schema))
            rows.clear()

        def add(file: str, embedding: np.ndarray) -> None:
            name = file.encode(errors="backslashreplace").decode()
            rows.append({"file": name, "embedding": embedding})
            if len(rows) == _ROWS_AT_ONCE:
                flush()

        yield add
        if rows:
            flush()


def _protect(path: Path) -> None:
    """A slip must not destroy a dataset or a film."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    with suppress(pa.ArrowException, OSError):
        if pq.read_schema(path).names == _SCHEMA.names:
            return
    raise LungXError(f"{path} exists and holds no earlier embeddings: choose another name")
