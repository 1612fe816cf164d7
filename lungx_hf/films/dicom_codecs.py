"""A pydicom decoder plugin on imagecodecs: every JPEG family, quickly and without GPL code."""

import struct
from itertools import pairwise
from threading import Lock
from typing import Any

import numpy as np

from ..cores import usable_cores
from ..errors import UnreadableFilm, needs_packages

try:
    import imagecodecs
    from pydicom.pixels import get_decoder
except ImportError:
    raise needs_packages("DICOM", "pydicom imagecodecs") from None

_BASELINE = "1.2.840.10008.1.2.4.50"
_CODECS = {
    "1.2.840.10008.1.2.5": "rle",
    **{f"1.2.840.10008.1.2.4.{number}": "jpeg" for number in (50, 51, 57, 70)},
    **{f"1.2.840.10008.1.2.4.{number}": "jpegls" for number in (80, 81)},
    **{f"1.2.840.10008.1.2.4.{number}": "jpeg2k" for number in (90, 91, 201, 202, 203)},
}
_END_OF_IMAGE = b"\xff\xd9"
_registration = Lock()

# pydicom requires these two names of a plugin.
DECODER_DEPENDENCIES = dict.fromkeys(_CODECS, ("imagecodecs",))


def is_available(syntax: str) -> bool:
    return syntax in _CODECS


def plugin_for(syntax: str, samples_per_pixel: int) -> str:
    """The plugin that pydicom should use; an empty name leaves the choice to it."""
    # pydicom's own Pillow plugin knows the colour-space quirks of baseline JPEG.
    if syntax not in _CODECS or (syntax == _BASELINE and samples_per_pixel > 1):
        return ""
    decoder = get_decoder(syntax)
    with _registration:
        if __name__ not in decoder.available_plugins:
            decoder.add_plugin(__name__, (__name__, "decode_frame"))
    return __name__


def decode_frame(frame: bytes, runner: Any) -> bytes:
    if _CODECS[runner.transfer_syntax] == "rle":
        return _decode_run_lengths(frame, runner)
    # The codecs would fill the missing rows with grey and say nothing.
    if _END_OF_IMAGE not in frame.rstrip(b"\0")[-16:]:
        raise UnreadableFilm("the compressed pixels are cut off")
    codec = _CODECS[runner.transfer_syntax]
    options = {"numthreads": usable_cores()} if codec == "jpeg2k" else {}
    samples = getattr(imagecodecs, f"{codec}_decode")(frame, **options)
    if codec == "jpegls" and runner.pixel_representation:
        # The stream may be deeper than the stored bits, and pydicom looks for the sign at its top.
        unused = max(0, 8 * samples.itemsize - runner.bits_stored)
        samples = (samples << unused).view(f"i{samples.itemsize}") >> unused
    runner.set_option("bits_allocated", 8 * samples.dtype.itemsize)
    if runner.samples_per_pixel > 1:
        runner.set_option("photometric_interpretation", "RGB")
        runner.set_option("planar_configuration", 0)
    return bytes(samples.tobytes())


def _decode_run_lengths(frame: bytes, runner: Any) -> bytes:
    """PS3.5 Annex G: a segment for each byte of each sample, the most significant first."""
    count, *starts = struct.unpack_from("<16I", frame)
    size, depth = runner.rows * runner.columns, runner.bits_allocated // 8
    planes = np.empty((runner.samples_per_pixel, size, depth), np.uint8)
    if count != runner.samples_per_pixel * depth:
        raise UnreadableFilm("the compressed pixels have the wrong number of segments")
    for index, (start, end) in enumerate(pairwise([*starts[:count], len(frame)])):
        # The output's size is fixed here: pydicom's decoder would grow it 64-fold if told to.
        segment = imagecodecs.packbits_decode(frame[start:end], out=size + runner.rows + 128)
        planes[index // depth, :, -1 - index % depth] = np.frombuffer(segment, np.uint8, size)
    runner.set_option("planar_configuration", 1)
    return planes.tobytes()
