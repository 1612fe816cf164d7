"""A DICOM file's header without its pixels: its ids, and the films that a DICOMDIR lists."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from .archive_paths import open_file
from .containers import HEAD, gunzip, is_dicom, is_gzip
from .limits import MAX_BYTES, Allowance

_DIRECTORY_CLASS = b"1.2.840.10008.1.3.10"
_DEFLATED = b"1.2.840.10008.1.2.1.99"
_KEYWORDS = (
    "PatientID", "AccessionNumber", "StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID",
    "StudyDate",
)  # fmt: skip


class Identifiers(NamedTuple):
    patient_id: str | None = None
    accession: str | None = None
    study_uid: str | None = None
    series_uid: str | None = None
    sop_uid: str | None = None
    study_date: str | None = None

    @classmethod
    def of(cls, header: Any) -> "Identifiers":
        """As the header has them, and all None without one."""
        return cls() if header is None else cls(*(text_of(header, word) for word in _KEYWORDS))


def text_of(header: Any, keyword: str) -> str | None:
    with suppress(Exception):  # pydicom parses an element only now, and it may be damaged.
        value = header.get(keyword)
        parts = value if hasattr(value, "append") else [value or ""]
        return "\\".join(map(str, parts)).strip() or None
    return None


def read_header(path: Path) -> Any:
    """A pydicom `Dataset`, or None for anything that is not sound DICOM."""
    with suppress(Exception), Allowance() as allowance:  # The reader says what is wrong.
        file: Any = open_file(path)[0]
        with file:
            head = file.read(8 * HEAD)
            if not (is_dicom(head) or is_gzip(head)):
                return None
            import pydicom

            from .dicom import parse_dicom

            # Its warnings about ill-formed values would quote ids.
            warnings.filterwarnings("ignore", module=r"pydicom\.(valuerep|charset)")
            if is_dicom(head) and _DEFLATED not in head:
                file.seek(0)
                return pydicom.dcmread(file, stop_before_pixels=True, force=True)
            data = head + file.read(MAX_BYTES)
        data = data if is_dicom(data) else gunzip(data, allowance)
        return parse_dicom(data, allowance) if is_dicom(data) else None
    return None


def is_dicomdir(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return is_dicom(head := file.read(HEAD)) and _DIRECTORY_CLASS in head
    return False


def listed_files(dicomdir: Path) -> Iterator[Path]:
    """Its files, under the names that they have here: a disc is often copied in lower case."""
    folders: dict[Path, dict[str, str]] = {}

    def child(folder: Path, name: str) -> Path:
        if folder not in folders:
            present = [path.name for path in folder.iterdir()] if folder.is_dir() else []
            folders[folder] = {
                own.casefold().removesuffix(";1").rstrip("."): own for own in present
            }
        # A name that is not there must not lead anywhere else.
        missing = "".join(letter if letter.isalnum() else "_" for letter in name)
        return folder / folders[folder].get(name.casefold(), missing)

    listed: dict[Path, None] = {}
    with suppress(Exception):  # What could be read of a damaged one is used.
        for record in read_header(dicomdir).DirectoryRecordSequence:
            if names := text_of(record, "ReferencedFileID"):
                path = dicomdir.parent
                for name in names.replace("/", "\\").split("\\"):
                    path = child(path, name)
                listed[path] = None
    return iter(listed or [dicomdir])
