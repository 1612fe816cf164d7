"""Results as DICOM objects in the source's study: a picture and a report for each film."""

import logging
import warnings
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from threading import Lock
from typing import Any

import highdicom
import numpy as np
from pydicom import Dataset, uid
from pydicom.valuerep import DA, TM

from .. import __version__
from ..films.dicom import MAKER
from ..films.dicom_headers import text_of
from ..inference.predictor import Predictor
from ..inference.results import Prediction, choose_finding
from .captioned import captioned_overlay
from .dicom_report import Reporter

_NEEDED = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")
_ALWAYS = ("PatientID", "PatientName", "AccessionNumber", "StudyID", "ReferringPhysicianName")
_IF_GIVEN = ("IssuerOfPatientID", "StudyDescription")
_TIMES = {"PatientBirthDate": DA, "StudyDate": DA, "StudyTime": TM}
_PICTURE, _REPORT = _KINDS = ("picture", "report")
_writing = Lock()


class DicomResults:
    """Each object's file is named by its UID, which is the same whenever the result is."""

    def __init__(
        self, folder: Path, predictor: Predictor, finding: str | None, explanation: str | None
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._predictor = folder, predictor
        self._finding = choose_finding(finding, predictor.findings)
        shown = explanation or predictor.explanations[0]
        self._seed = [predictor.fingerprint, __version__, shown]
        self._reporter = Reporter(predictor, self._uid("device"))
        # Both would quote patients' names.
        logging.getLogger("highdicom").setLevel(logging.ERROR)
        warnings.filterwarnings("ignore", module="highdicom")

    def has(self, header: Any) -> bool:
        return bool(_why_not(header)) or all(self._path(header, kind).exists() for kind in _KINDS)

    def write(self, prediction: Prediction, header: Any) -> str | None:
        """Returns the reason if the film can have no results."""
        if cause := _why_not(header):
            return f"it has no DICOM results, as {cause}"
        if not self.has(header):
            source = _source(header)
            self._save(self._picture(prediction, source), self._path(header, _PICTURE))
            self._save(self._report(prediction, source), self._path(header, _REPORT))
        return None

    def _uid(self, kind: str, *parts: str | None) -> uid.UID:
        drawn = self._finding if kind == _PICTURE else None
        return uid.generate_uid(entropy_srcs=[repr([*self._seed, kind, drawn, *parts])])

    def _instance(self, header: Any, kind: str) -> uid.UID:
        return self._uid(kind, *(text_of(header, keyword) for keyword in _NEEDED))

    def _path(self, header: Any, kind: str) -> Path:
        return self._folder / f"{self._instance(header, kind)}.dcm"

    def _common(self, source: Dataset, kind: str) -> dict[str, Any]:
        return {
            "series_instance_uid": self._uid(kind, source.StudyInstanceUID),
            "series_number": 9001 + _KINDS.index(kind),
            "series_description": f"{MAKER} {kind}: for research, not for diagnosis",
            "sop_instance_uid": self._instance(source, kind),
            "instance_number": source.InstanceNumber,
            "manufacturer": MAKER,
            "software_versions": __version__,
            "transfer_syntax_uid": uid.ExplicitVRLittleEndian,
        }

    def _picture(self, prediction: Prediction, source: Dataset) -> Dataset:
        pixels = np.asarray(captioned_overlay(prediction, self._predictor, self._finding))
        picture = highdicom.sc.SCImage.from_ref_dataset(
            source,
            pixels,
            photometric_interpretation="RGB",
            bits_allocated=8,
            coordinate_system="PATIENT",
            patient_orientation=("L", "F"),
            **self._common(source, _PICTURE),
        )
        if prediction.film.sides_unsure:
            picture.PatientOrientation = []
        picture.BodyPartExamined, picture.ConversionType = "CHEST", "WSD"
        picture.SourceImageSequence = [_reference(source)]
        picture.ReferencedSeriesSequence = [
            _item(
                SeriesInstanceUID=source.SeriesInstanceUID,
                ReferencedInstanceSequence=[_reference(source)],
            )
        ]
        return _with_details(picture, source)

    def _report(self, prediction: Prediction, source: Dataset) -> Dataset:
        common = self._common(source, _REPORT)
        # highdicom would copy and search the content several times, so that is put in afterwards.
        report = highdicom.sr.ComprehensiveSR(
            [_as_known(source)],
            self._reporter.outline,
            is_complete=True,
            record_evidence=False,
            **common,
        )
        report.update(self._reporter.content(prediction, source, common["sop_instance_uid"]))
        series = _item(
            SeriesInstanceUID=source.SeriesInstanceUID, ReferencedSOPSequence=[_reference(source)]
        )
        report.CurrentRequestedProcedureEvidenceSequence = [
            _item(StudyInstanceUID=source.StudyInstanceUID, ReferencedSeriesSequence=[series])
        ]
        return _with_details(report, source)

    def _save(self, dataset: Dataset, path: Path) -> None:
        dataset.save_as(content := BytesIO(), enforce_file_format=True)
        partial = path.with_name(f".{path.name}.partial")  # A rerun takes over what a kill left.
        with _writing:
            try:
                partial.write_bytes(content.getbuffer())
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)


def _why_not(header: Any) -> str | None:
    if header is None:
        return "it is not DICOM, and so belongs to no patient or study"
    missing = [keyword for keyword in _NEEDED if not text_of(header, keyword)]
    return f"its header lacks the {missing[0]}" if missing else None


def _source(header: Any) -> Dataset:
    """All that the results take from the header, in Unicode. A date that is none stays empty."""
    source = Dataset()
    source.SpecificCharacterSet = "ISO_IR 192"
    for keyword in (*_NEEDED, *_ALWAYS, *_IF_GIVEN):
        if (value := text_of(header, keyword)) or keyword in _ALWAYS:
            setattr(source, keyword, (value or "").replace("\\", "/"))
    for keyword, kind in _TIMES.items():
        digits = (text_of(header, keyword) or "").translate(str.maketrans("", "", "-/:"))
        setattr(source, keyword, None)
        with suppress(ValueError):
            setattr(source, keyword, kind(digits.replace(".", "") if kind is DA else digits))
    sex, number = text_of(header, "PatientSex") or "", text_of(header, "InstanceNumber") or ""
    source.PatientSex = sex[0].upper() if sex[:1].upper() in ("M", "F", "O") else None
    source.InstanceNumber = max(1, int(number)) if number.isdecimal() else 1
    source.Rows, source.Columns = header.Rows, header.Columns
    return source


def _as_known(source: Dataset) -> Dataset:
    """highdicom copies details by the source's kind, and knows no maker's private kinds."""
    known = Dataset(
        {element.tag: element for element in source if element.keyword != "SOPClassUID"}
    )
    known.SOPClassUID = uid.SecondaryCaptureImageStorage
    return known


def _item(**elements: Any) -> Dataset:
    item = Dataset()
    for keyword, value in elements.items():
        setattr(item, keyword, value)
    return item


def _reference(source: Dataset) -> Dataset:
    return _item(
        ReferencedSOPClassUID=source.SOPClassUID, ReferencedSOPInstanceUID=source.SOPInstanceUID
    )


def _with_details(result: Dataset, source: Dataset) -> Dataset:
    result.update(_item(**{word: source.get(word) for word in _IF_GIVEN if word in source}))
    return result
