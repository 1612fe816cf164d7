"""What a worklist gives back: its table, the reader's labels, overlays and DICOM results."""

from collections.abc import Iterable, Mapping, Sequence
from io import BytesIO, StringIO
from pathlib import Path
from zipfile import ZipFile

from ..errors import FilmError
from ..inference.predictor import Predictor
from ..inference.results import Prediction
from ..outputs.batch import Input, Wanted, score_inputs
from ..outputs.overlay_files import OVERLAY_SUFFIX
from ..outputs.results_csv import Layout, RecordCsv
from ..outputs.rows import Record
from ..outputs.safe_csv import SafeCsv, as_cell


def results_table(records: Iterable[Record], predictor: Predictor) -> str:
    table = RecordCsv(
        file := StringIO(newline=""), Layout(predictor.findings, predictor.fingerprint)
    )
    for record in records:
        table.write(record)
    return file.getvalue()


def label_table(marks: Mapping[str, Mapping[str, int]], main: str | None) -> str:
    """A row for each marked film, and a column for each marked finding. Blank means unknown."""
    findings = dict.fromkeys(name for own in marks.values() for name in own)
    columns = ["file_name", *sorted(findings, key=lambda name: name != main)]
    table = SafeCsv(file := StringIO(newline=""), columns)
    for name, own in marks.items():
        # The apostrophe that keeps a spreadsheet from running a name would also hide the film.
        table.write({**own, "file_name": name if as_cell(name) == name else f"./{name}"})
    return file.getvalue()


def add_overlays(
    archive: ZipFile, predictor: Predictor, finding: str | None, films: Sequence[Input]
) -> None:
    def draw(_: Input, outcome: Prediction | FilmError) -> bytes | None:
        if isinstance(outcome, FilmError):
            return None
        outcome.overlay(finding=finding).save(png := BytesIO(), "PNG", compress_level=1)
        return png.getvalue()

    for film, png in zip(films, predictor.stream(films, lambda f: f.path, draw), strict=True):
        if png:
            archive.writestr(film.name + OVERLAY_SUFFIX, png)


def add_dicom_results(
    archive: ZipFile, predictor: Predictor, finding: str | None, films: Sequence[Input]
) -> None:
    from ..outputs.dicom_results import DicomResults

    folder = Path(str(archive.filename)).with_name("dicom")
    wanted = Wanted(finding=finding, dicom=DicomResults(folder, predictor, finding, None))
    list(score_inputs(predictor, films, wanted))
    for path in folder.iterdir():
        if path.name not in archive.NameToInfo:  # A film may be in the list twice.
            archive.write(path, path.name)
        path.unlink()
