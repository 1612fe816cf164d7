"""Scoring files, folders and archives into rows, and into the files that go with each film."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import FilmError, NotAPicture
from ..films.dicom_headers import Identifiers, read_header
from ..films.folders import files_of, is_hidden
from ..inference.predictor import Predictor
from ..inference.results import Prediction, choose_finding
from .overlay_files import OVERLAY_SUFFIX, Overlays
from .rows import Record, as_record

if TYPE_CHECKING:
    from .dicom_results import DicomResults


@dataclass(frozen=True, slots=True)
class Input:
    """`name` is what the output calls it. `folder` is what it was found in, if anything."""

    path: str
    name: str
    folder: Path | None = None


@dataclass(frozen=True)
class Wanted:
    """What each film gets beside its row. The pictures show `finding`, or else the main one."""

    explanation: str | None = None
    finding: str | None = None
    overlays: Overlays | None = None
    dicom: "DicomResults | None" = None
    embeddings: bool = False
    identifiers: bool = False

    def header(self, item: Input) -> Any:
        return read_header(Path(item.path)) if self.identifiers or self.dicom else None

    def is_written(self, item: Input, header: Any) -> bool:
        """Whether a scored film's own files are all there."""
        drawn = not self.overlays or self.overlays.has(Path(item.path), item.folder)
        return drawn and (not self.dicom or self.dicom.has(header))


def find_inputs(paths: Iterable[Path], outputs: Collection[Path] = ()) -> Iterator[Input]:
    for path in paths:
        folder = path if path.is_dir() else path.parent
        for file in files_of(path, avoid=outputs, hidden=True):
            yield Input(str(file), str(file), None if file == path and folder != path else folder)


def score_inputs(
    predictor: Predictor, inputs: Iterable[Input], wanted: Wanted | None = None
) -> Iterator[Record]:
    """One record for each input, in order."""
    wanted = wanted or Wanted()
    finding = choose_finding(wanted.finding, predictor.findings)

    def finish(item: Input, outcome: Prediction | FilmError) -> Record:
        header = wanted.header(item)
        if isinstance(outcome, FilmError):
            outcome.name = item.name
        record = as_record(item.name, outcome, predictor.name, found=item.folder is not None)
        if wanted.identifiers:
            record |= Identifiers.of(header)._asdict()
        if isinstance(outcome, FilmError):
            return record
        if wanted.overlays:
            wanted.overlays.save(outcome.overlay(finding=finding), Path(item.path), item.folder)
        if wanted.dicom and (why_not := wanted.dicom.write(outcome, header)):
            record["message"] = f"{item.name}: {why_not}"
        if wanted.embeddings:
            record["embedding"] = outcome.embedding
        return record

    return predictor.stream(inputs, _source, finish, wanted.explanation)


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
