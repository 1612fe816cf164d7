"""One run of `lungx predict`: its tables, and going on after an interruption."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import LungXError
from ..films.dicom_headers import Identifiers
from ..inference.predictor import Predictor
from .batch import Input, Wanted, find_inputs, score_inputs
from .overlay_files import Overlays
from .results_csv import Layout, RecordCsv, ResultsFile
from .rows import Record
from .studies import StudiesFile

if TYPE_CHECKING:
    from .embeddings import EmbeddingsFile


@dataclass
class Job:
    """The fields are the command's options. Each output is checked before any film is read."""

    paths: Sequence[Path]
    csv: Path | None = None
    studies: Path | None = None
    embeddings: Path | None = None
    overlays: Path | None = None
    dicom: Path | None = None
    identifiers: bool = False
    finding: str | None = None
    explanation: str | None = None
    resume: bool = False

    def __post_init__(self) -> None:
        if self.resume and not self.csv:
            raise LungXError("--resume goes on from a CSV: add the --csv FILE of the stopped run")
        named = [self.csv, self.studies, self.embeddings, self.overlays, self.dicom]
        self._outputs = list(filter(None, named))
        if len({path.absolute() for path in self._outputs}) < len(self._outputs):
            raise LungXError("two outputs have the same name: give each its own")
        self.results = ResultsFile(self.csv) if self.csv else None
        self._studies = StudiesFile(self.studies) if self.studies else None
        for file in filter(None, [self.results, self._embeddings]):
            self._outputs += file.files

    @cached_property
    def _embeddings(self) -> "EmbeddingsFile | None":
        if not self.embeddings:
            return None
        from .embeddings import EmbeddingsFile

        return EmbeddingsFile(self.embeddings)

    def inputs(self) -> Iterator[Input]:
        return find_inputs(self.paths, self._outputs)

    def run(self, predictor: Predictor) -> Generator[Record]:
        """Each input's record, once it has been written everywhere."""
        wanted, fingerprint = self._wanted(predictor), predictor.fingerprint
        if self.explanation not in (None, predictor.explanations[0]):
            fingerprint += f"-{self.explanation}"
        finished: set[str] = set()
        # Both are lazy, so `finished` is full before the first film is scored.
        rest = score_inputs(predictor, (i for i in self.inputs() if i.name not in finished), wanted)
        with ExitStack() as stack:
            table = None
            if self.results:
                layout = Layout(predictor.findings, fingerprint, self.identifiers)
                table = stack.enter_context(self.results.writing(layout, self.resume))
            if vectors := self._embeddings:
                stack.enter_context(vectors.writing(predictor.name, fingerprint, self.resume))
            earlier = self._finished(table, wanted, finished) if table and self.resume else ()
            for record in chain(earlier, rest):
                if vectors and "embedding" in record:
                    vectors.add(record["file"], record.pop("embedding"))
                if self._studies:
                    self._studies.add(record)
                for name in () if self.identifiers else Identifiers._fields:
                    record.pop(name, None)
                if table:
                    table.write(record)
                yield record
            if self._studies:
                self._studies.write(predictor.name, predictor.findings)

    def _wanted(self, predictor: Predictor) -> Wanted:
        dicom = None
        if self.dicom:
            from .dicom_results import DicomResults

            dicom = DicomResults(self.dicom, predictor, self.finding, self.explanation)
        overlays = Overlays(self.overlays, self.resume) if self.overlays else None
        ids = self.identifiers or bool(self.studies)
        return Wanted(self.explanation, self.finding, overlays, dicom, bool(self.embeddings), ids)

    def _finished(self, table: RecordCsv, wanted: Wanted, names: set[str]) -> Iterator[Record]:
        """The stopped run's records, but for films that still lack an output."""
        for item in self.inputs():
            if record := table.earlier(item.name):
                header = wanted.header(item)
                embedded = not self._embeddings or self._embeddings.has(item.name)
                if record["status"] != "ok" or (embedded and wanted.is_written(item, header)):
                    names.add(item.name)
                    yield record | Identifiers.of(header)._asdict()
