"""Decoding of DICOM files into what a viewer shows."""

import hashlib
import re
from io import BytesIO
from typing import Any

import numpy as np

from ..errors import NotAPicture, RefusedFilm, UnreadableFilm, needs_packages
from .containers import RAW_DEFLATE, inflate
from .dicom_codecs import plugin_for
from .dicom_greyscale import brightness
from .dicom_shutters import hidden_pixels
from .dicom_values import word
from .film import Header, Orientation
from .limits import Allowance
from .streams import check_stream

try:
    import pydicom
    from pydicom import uid
    from pydicom.encaps import get_frame
    from pydicom.filereader import read_dataset, read_preamble
    from pydicom.pixels import apply_color_lut, pixel_array
except ImportError:
    raise needs_packages("DICOM", "pydicom imagecodecs") from None

MAKER = "LungX"  # The manufacturer in the objects that this package writes.
_PIXEL_ELEMENTS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_YEARS_PER_UNIT = {"": 1.0, "Y": 1.0, "M": 1 / 12, "W": 7 / 365, "D": 1 / 365}
_JPEG_FAMILIES = {
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *uid.JPEG2000TransferSyntaxes,
}
# The patient's directions along a row and down a column -> what makes them left and feet.
_ORIENTATIONS = {
    directions: Orientation(mirrored, turns)
    for mirrored, turned in ((False, "LF HL RH FR"), (True, "RF FL LH HR"))
    for turns, directions in zip((0, 1, 2, 3), turned.split(), strict=True)
}


def decode_dicom(dataset: Any, allowance: Allowance) -> tuple[np.ndarray, Header, Orientation]:
    """The samples, the few fields that are kept, and what the header says puts them upright."""
    dataset = _with_syntax(dataset)
    if dataset.get("Manufacturer") == MAKER:
        raise NotAPicture("it is a result from an earlier run")
    if not any(element in dataset for element in _PIXEL_ELEMENTS):
        raise _missing_pixels(dataset)
    if _is_raw(dataset):
        raise RefusedFilm(
            "it is a raw detector image (FOR PROCESSING), which looks nothing like a film: "
            "export the study's image FOR PRESENTATION"
        )
    samples = _stored_values(dataset, allowance)
    hidden = hidden_pixels(samples, dataset)
    if word(dataset, "PhotometricInterpretation") == "PALETTE COLOR":
        allowance.claim(24 * samples.size)
        samples = apply_color_lut(samples, dataset)
    elif samples.ndim == 2:
        samples = brightness(samples, dataset, hidden)
    if hidden is not None:
        # Black, whatever shade the header asks for: a bright surround would set the contrast.
        samples[hidden] = samples[~hidden].min()
    return samples, _header(dataset), _orientation(dataset)


def parse_dicom(data: bytes, allowance: Allowance) -> Any:
    """pydicom would inflate a deflated file whole, however large that is."""
    file, meta = BytesIO(data), None
    if uid.DeflatedExplicitVRLittleEndian.encode() in data[:4096]:
        read_preamble(file, force=True)
        meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
    if meta and meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        dataset = read_dataset(BytesIO(inflate(file.read(), RAW_DEFLATE, allowance)), False, True)
        dataset.file_meta = pydicom.FileMetaDataset(meta)
        return dataset
    return pydicom.dcmread(BytesIO(data), force=True)


def _with_syntax(dataset: Any) -> Any:
    """Old files, and datasets that were built in memory, name no transfer syntax."""
    if getattr(dataset, "file_meta", {}).get("TransferSyntaxUID"):
        return dataset
    named = pydicom.Dataset(dataset)  # The caller's own stays as it is.
    implicit, little_endian = dataset.original_encoding
    named.set_original_encoding(implicit, little_endian, dataset.original_character_set)
    named.file_meta = pydicom.FileMetaDataset(dict(getattr(dataset, "file_meta", {})))
    syntax = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    named.file_meta.TransferSyntaxUID = syntax
    return named


def _kind(dataset: Any) -> str:
    kind = dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID")
    return getattr(kind, "name", "")


def _missing_pixels(dataset: Any) -> UnreadableFilm:
    if not (kind := _kind(dataset)) or "Rows" in dataset or "Image Storage" in kind:
        return UnreadableFilm("the DICOM file is cut off or damaged: its pixels are missing")
    return NotAPicture(f"it is a DICOM object without pixels ({kind})")


def _is_raw(dataset: Any) -> bool:
    return "PROCESSING" in (word(dataset, "PresentationIntentType") or _kind(dataset).upper())


def _stored_values(dataset: Any, allowance: Allowance) -> np.ndarray:
    syntax, channels = dataset.file_meta.TransferSyntaxUID, dataset.SamplesPerPixel
    # The file, pydicom's copy and the array; OpenJPEG's own integers; the shown film and a mask.
    sample_bytes = 3 * -(-dataset.BitsAllocated // 8) + 4 * (syntax in uid.JPEG2000TransferSyntaxes)
    pixel_bytes = sample_bytes + 6 if channels == 1 else channels * (sample_bytes + 8)
    frames = int(dataset.get("NumberOfFrames") or 1)
    allowance.claim_picture(dataset.Rows, dataset.Columns, pixel_bytes, frames)
    if syntax in _JPEG_FAMILIES:
        stream = get_frame(dataset.PixelData, 0, number_of_frames=1)
        check_stream(stream, dataset.Rows, dataset.Columns, allowance)
    options: dict[str, Any] = {"index": 0, "decoding_plugin": plugin_for(syntax, channels)}
    # Old files may keep their bits at the top of each word, where pydicom would cut them off.
    bits, top = dataset.get("BitsStored") or 0, (dataset.get("HighBit") or 0) + 1
    if 0 < bits < top <= dataset.BitsAllocated and syntax not in _JPEG_FAMILIES:
        words = pixel_array(dataset, bits_stored=top, **options)
        return words >> (top - bits) if np.ptp(words.astype(np.int32)) >= 2**bits else words
    return pixel_array(dataset, **options)


def _orientation(dataset: Any) -> Orientation:
    """Each direction's first letter is its main one (PS3.3 C.7.6.1.1.1)."""
    directions = "".join(
        letters[0] for letters in re.findall(r"\w+", word(dataset, "PatientOrientation"))
    )
    return _ORIENTATIONS.get(directions, Orientation())


def _header(dataset: Any) -> Header:
    patient = str(dataset.get("PatientID") or "").strip()
    age = re.fullmatch(r"(\d+)([DWMY]?)", word(dataset, "PatientAge"))
    return Header(
        view=word(dataset, "ViewPosition") or None,
        sex=word(dataset, "PatientSex") or None,
        age=int(age[1]) * _YEARS_PER_UNIT[age[2]] if age else None,
        patient=hashlib.sha256(patient.encode()).hexdigest()[:16] if patient else None,
        manufacturer=word(dataset, "Manufacturer") or None,
        modality=word(dataset, "Modality") or None,
    )
