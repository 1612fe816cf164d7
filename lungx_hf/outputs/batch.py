"""Scoring files and folders into rows and overlays."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from threading import Lock
from typing import Any
from uuid import uuid4

from PIL import Image

from ..errors import FilmError, NotAPicture
from ..films.folders import is_hidden, walk
from ..inference.predictor import Predictor
from ..inference.results import Prediction, choose_finding
from .rows import as_record

OVERLAY_SUFFIX = ".overlay.png"
_LONGEST_NAME = 230  # Bytes; file systems allow 255 with the suffix.
_naming = Lock()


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
    finding: str | None = None,
    embeddings: bool = False,
) -> Iterator[dict[str, Any]]:
    """One record for each input, in order. The overlays show `finding`, or else the main one."""
    finding = choose_finding(finding, predictor.findings)

    def finish(item: Input, outcome: Prediction | FilmError) -> dict[str, Any]:
        if isinstance(outcome, FilmError):
            outcome.name = item.name
        elif overlays:
            _save_overlay(outcome.overlay(finding=finding), overlays, item)
        record = as_record(item.name, outcome, predictor.name, found=item.folder is not None)
        if embeddings and isinstance(outcome, Prediction):
            record["embedding"] = outcome.embedding
        return record

    return predictor.stream(inputs, _source, finish, explanation)


def tally(outcomes: Counter[str]) -> str:
    """Counts of labels and statuses, in words."""
    return ", ".join(f"{number} {kind}" for kind, number in outcomes.most_common()) or "No files"


def _source(item: Input) -> str:
    name = Path(item.path).name
    if item.folder and is_hidden(name):
        raise NotAPicture("it is a hidden file")
    if item.folder and name.endswith(OVERLAY_SUFFIX):
        raise NotAPicture("it is an overlay from an earlier run")
    return item.path


def _save_overlay(overlay: Image.Image, folder: Path, item: Input) -> None:
    """Under the input's own subfolders, and never over another file."""
    path = Path(item.path)
    inside = path.relative_to(item.folder) if item.folder else Path(path.name)
    (folder / inside).parent.mkdir(parents=True, exist_ok=True)
    name = os.fsencode(inside.name)[-_LONGEST_NAME:].decode(errors="ignore")
    partial = (folder / inside).with_name(f".{uuid4().hex}.partial")
    try:
        overlay.save(partial, "PNG", compress_level=1)
        for number in count(1):
            stem = name + (f"-{number}" if number > 1 else "")
            if _take_name(partial, partial.with_name(stem + OVERLAY_SUFFIX)):
                return
    finally:
        partial.unlink(missing_ok=True)


def _take_name(whole: Path, name: Path) -> bool:
    try:
        name.hardlink_to(whole)  # Unlike a rename, this fails where the name is taken.
    except FileExistsError:
        return False
    except OSError:  # Memory sticks and some shares have no links.
        with _naming:
            if name.exists():
                return False
            whole.rename(name)
    return True
