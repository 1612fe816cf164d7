"""Decoding of DICOM files through the standard's greyscale pipeline (PS3.3, C.11)."""

import hashlib
import re
from contextlib import suppress
from io import BytesIO
from typing import Any

import numpy as np

from .dicom_codecs import plugin_for
from .errors import NotAPicture, UnreadableFilm, needs_packages
from .film import Header
from .pixels import check_extent

try:
    import pydicom
    from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi_lut, pixel_array
except ImportError:
    raise needs_packages("DICOM", "pydicom imagecodecs") from None

_PIXEL_ELEMENTS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_YEARS_PER_UNIT = {"": 1.0, "Y": 1.0, "M": 1 / 12, "W": 7 / 365, "D": 1 / 365}


def decode_dicom(data: bytes) -> tuple[np.ndarray, Header]:
    """Samples as a viewer shows them (bones are bright), and the few fields that are kept."""
    dataset = pydicom.dcmread(BytesIO(data), force=True)
    if not any(element in dataset for element in _PIXEL_ELEMENTS):
        raise _missing_pixels(dataset)
    check_extent(dataset.Rows, dataset.Columns, int(dataset.get("NumberOfFrames") or 1))
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = (
            pydicom.uid.ImplicitVRLittleEndian
            if dataset.original_encoding[0]
            else pydicom.uid.ExplicitVRLittleEndian
        )
    plugin = plugin_for(dataset.file_meta.TransferSyntaxUID, dataset.SamplesPerPixel)
    stored = pixel_array(dataset, index=0, decoding_plugin=plugin)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        stored = apply_color_lut(stored, dataset)
    return (_display(stored, dataset) if stored.ndim == 2 else stored), _header(dataset)


def _missing_pixels(dataset: Any) -> UnreadableFilm:
    kind = dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID")
    if not kind or "Rows" in dataset or "Image Storage" in kind.name:
        return UnreadableFilm("the DICOM file is cut off or damaged: its pixels are missing")
    return NotAPicture(f"it is a DICOM object without pixels ({kind.name})")


def _display(stored: np.ndarray, dataset: Any) -> np.ndarray:
    if stored.dtype.kind == "f" or stored.dtype.itemsize > 2:
        return _brightness(stored, dataset)
    # Mapping each stored value once is many times quicker than mapping each pixel.
    values = np.arange(int(stored.min()), int(stored.max()) + 1)
    shown = _brightness(values, dataset)
    steps = np.diff(shown)
    if len(steps) and steps[0] and (steps == steps[0]).all():
        return stored if steps[0] > 0 else ~stored  # Of a straight line only the direction counts.
    table = np.zeros(2**16, np.float32)
    table[values] = shown
    return table.take(stored, mode="wrap")


def _brightness(stored: np.ndarray, dataset: Any) -> np.ndarray:
    for keyword in ("RescaleSlope", "RescaleIntercept", "VOILUTFunction"):
        if keyword in dataset and dataset[keyword].is_empty:
            del dataset[keyword]
    shown = apply_modality_lut(stored, dataset)
    if dataset.get("VOILUTSequence"):
        shown = np.rint(shown).astype(np.int64)  # Indices into a table.
    # Exports carry windows of no width, or wholly off the data. Such a window says nothing.
    with suppress(ValueError), np.errstate(over="ignore"):
        windowed = apply_voi_lut(shown, dataset)
        if windowed.min() != windowed.max():
            shown = windowed
    # MONOCHROME1 and INVERSE state one fact twice, so together they invert once.
    inverted = (
        dataset.PhotometricInterpretation == "MONOCHROME1"
        or dataset.get("PresentationLUTShape") == "INVERSE"
    )
    return shown.astype(np.float32) * (-1 if inverted else 1)


def _header(dataset: Any) -> Header:
    patient = str(dataset.get("PatientID") or "").strip()
    age = re.fullmatch(r"(\d+)([DWMY]?)", str(dataset.get("PatientAge") or "").strip())
    return Header(
        view=str(dataset.get("ViewPosition") or "").strip().upper() or None,
        sex=str(dataset.get("PatientSex") or "").strip().upper() or None,
        age=int(age[1]) * _YEARS_PER_UNIT[age[2]] if age else None,
        patient=hashlib.sha256(patient.encode()).hexdigest()[:16] if patient else None,
    )
