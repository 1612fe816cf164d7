"""Scoring files and folders into rows and overlays."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, TextIO

from ..modeling.errors import FilmError, NotAPicture
from .folders import is_hidden, walk
from .predictor import Predictor
from .results import FIELDS, Prediction, as_record
from .storage import SafeCsv

OVERLAY_SUFFIX = ".overlay.png"
_LONGEST_NAME = 230  # Bytes; file systems allow 255 with the suffix.
CSV_FIELDS = [
    name for field in FIELDS for name in (["peak_x", "peak_y"] if field == "peak" else [field])
]


@dataclass(frozen=True, slots=True)
class Input:
    """`name` is what the output calls it. `folder` is the folder that it was found in, if any."""

    path: str
    name: str
    folder: Path | None = None


def find_inputs(paths: Iterable[Path], outputs: Collection[Path] = ()) -> Iterator[Input]:
    for path in paths:
        if not path.is_dir():
            yield Input(str(path), str(path))
            continue
        for file in walk(path, avoid=outputs, hidden=True):
            yield Input(str(file), str(file), path)


def score_inputs(
    predictor: Predictor,
    inputs: Iterable[Input],
    explanation: str | None = None,
    overlays: Path | None = None,
) -> Iterator[dict[str, Any]]:
    """One record for each input, in order."""

    def finish(item: Input, outcome: Prediction | FilmError) -> dict[str, Any]:
        if isinstance(outcome, FilmError):
            outcome.name = item.name
        elif overlays:
            _save_overlay(outcome, overlays, item)
        return as_record(item.name, outcome, found=item.folder is not None)

    return predictor.stream(inputs, _source, finish, explanation)


def tally(outcomes: Counter[str]) -> str:
    """Counts of labels and statuses, in words."""
    return ", ".join(f"{number} {kind}" for kind, number in outcomes.most_common()) or "No files"


class RecordCsv(SafeCsv):
    def __init__(self, file: TextIO) -> None:
        super().__init__(file, CSV_FIELDS)

    def write(self, row: Mapping[str, Any]) -> None:
        x, y = row["peak"] or (None, None)
        super().write({**row, "peak_x": x, "peak_y": y})


def _source(item: Input) -> str:
    name = Path(item.path).name
    if item.folder and is_hidden(name):
        raise NotAPicture("it is a hidden file")
    if item.folder and name.endswith(OVERLAY_SUFFIX):
        raise NotAPicture("it is an overlay from an earlier run")
    return item.path


def _save_overlay(prediction: Prediction, folder: Path, item: Input) -> None:
    """Under the input's own subfolders, and never over another file."""
    path = Path(item.path)
    inside = path.relative_to(item.folder) if item.folder else Path(path.name)
    (folder / inside).parent.mkdir(parents=True, exist_ok=True)
    name = os.fsencode(inside.name)[-_LONGEST_NAME:].decode(errors="ignore")
    for number in count(1):
        stem = name + (f"-{number}" if number > 1 else "")
        try:
            with (folder / inside.with_name(stem + OVERLAY_SUFFIX)).open("xb") as file:
                prediction.overlay().save(file, "PNG", compress_level=1)
            return
        except FileExistsError:
            continue
