"""A film's findings as the content of a Measurement Report (DICOM PS3.16, TID 1500)."""

from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from typing import Any

import numpy as np
from highdicom import sr
from highdicom.sr import CodedConcept as Code
from pydicom import Dataset, uid

from .. import __version__
from ..films.dicom import MAKER
from ..films.film import Orientation
from ..findings import SNOMED_CODES
from ..inference.predictor import Predictor
from ..inference.results import DISCLAIMER, Finding, Prediction

_OWN_SCHEME = "99LUNGX"
_PROBABILITY = Code("122157", "DCM", "Probability")
_THRESHOLD = Code("THRESHOLD", _OWN_SCHEME, "Threshold")
_RESULT = Code("RESULT", _OWN_SCHEME, "Result")
_VERDICTS = {
    True: Code("FLAGGED", _OWN_SCHEME, "Flagged"),
    False: Code("NOT_FLAGGED", _OWN_SCHEME, "Not flagged"),
    None: Code("NOT_CALIBRATED", _OWN_SCHEME, "Not calibrated"),
}
_NO_UNITS = Code("1", "UCUM", "no units")
_COMMENT = Code("121106", "DCM", "Comment")
_CHEST_X_RAY = Code("399208008", "SCT", "Plain chest X-ray")


class Reporter:
    """Each finding has a group with its probability and threshold, and one for each region."""

    def __init__(self, predictor: Predictor, device: str) -> None:
        self._algorithm = sr.AlgorithmIdentification(
            predictor.name, __version__, [f"fingerprint {predictor.engine.fingerprint}"]
        )
        observer = sr.DeviceObserverIdentifyingAttributes(
            device, manufacturer_name=MAKER, model_name=predictor.name
        )
        self._context = sr.ObservationContext(
            observer_device_context=sr.ObserverContext(Code("121007", "DCM", "Device"), observer)
        )
        words = filter(None, [DISCLAIMER, "A low score excludes nothing.", predictor.caveat])
        self._notice = sr.TextContentItem(_COMMENT, " ".join(words), "CONTAINS")
        self.outline = sr.ContainerContentItem(_COMMENT)
        self.outline.ContentSequence = sr.ContentSequence([self._notice])

    def content(self, prediction: Prediction, source: Dataset, seed: str) -> Any:
        film = source.SOPClassUID, source.SOPInstanceUID
        groups: list[Any] = []
        for finding in prediction.findings.values():
            groups.append(_scores(finding, seed, film))
            for number, region in enumerate(finding.regions, 1):
                outline = source_outline(region.box, prediction.film.orientation)
                name = " ".join(filter(None, [f"{finding.name} region {number}", region.words]))
                pixels = outline * (source.Columns, source.Rows)
                groups.append(_region(finding, _tracking(name, seed), pixels, film))
        report = sr.MeasurementReport(self._context, _CHEST_X_RAY, groups)[0]
        measurements = report.ContentSequence[-1].ContentSequence
        for item in reversed(self._algorithm):  # Here it holds for every group (TID 1500, row 6b).
            measurements.insert(0, item)
        report.ContentSequence.append(self._notice)
        return report


def source_outline(box: Sequence[float], orientation: Orientation) -> np.ndarray:
    """A box of the upright picture, as a closed line in fractions of the stored one."""
    left, top, width, height = box
    x = left + width * np.array([0, 1, 1, 0, 0])
    y = top + height * np.array([0, 0, 1, 1, 0])
    for _ in range(orientation.quarter_turns):
        x, y = 1 - y, x
    return np.column_stack([1 - x if orientation.mirrored else x, y]).clip(0, 1)


def _scores(finding: Finding, seed: str, film: tuple[str, str]) -> Any:
    numbers = {_PROBABILITY: finding.probability, _THRESHOLD: finding.threshold}
    verdict = _VERDICTS[finding.present if finding.measured else None]
    return sr.MeasurementsAndQualitativeEvaluations(
        _tracking(finding.name, seed),
        finding_type=_code(finding.name),
        measurements=[sr.Measurement(name, value, _NO_UNITS) for name, value in numbers.items()],
        qualitative_evaluations=[sr.QualitativeEvaluation(_RESULT, verdict)],
        source_images=[sr.SourceImageForMeasurementGroup(*film)],
    )


def _region(finding: Finding, tracking: Any, pixels: np.ndarray, film: tuple[str, str]) -> Any:
    # highdicom looks the film's kind up, and knows no maker's private kinds.
    image = sr.SourceImageForRegion(uid.SecondaryCaptureImageStorage, film[1])
    region = sr.ImageRegion("POLYLINE", pixels, image)
    image.ReferencedSOPSequence[0].ReferencedSOPClassUID = film[0]
    return sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        tracking, region, finding_type=_code(finding.name)
    )


def _tracking(name: str, seed: str) -> Any:
    return sr.TrackingIdentifier(uid.generate_uid(entropy_srcs=[seed, name]), name)


@cache
def _code(finding: str) -> Code:
    if finding in SNOMED_CODES:
        number, meaning = SNOMED_CODES[finding]
        return Code(number, "SCT", meaning)
    return Code(
        sha256(finding.encode()).hexdigest()[:16], _OWN_SCHEME, finding[:64].replace("\\", "/")
    )
