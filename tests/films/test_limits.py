"""No one input takes the machine's memory."""

import gc
import gzip
import struct
import weakref
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from PIL import Image
from pydicom import uid

from lungx_hf import FilmError, UnreadableFilm, read_film
from tests.support import films
from tests.support.films import chest, dicom, encode, tiff
from tests.support.runs import python

PEAK = """
import re
def peak():
    return int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024
"""
linux = pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads /proc")


def run_length_bomb():
    frame = struct.pack("<16I", 1, 64, *[0] * 14) + b"\x81\x07" * 6_000_000
    return dicom(chest(), 8, uid.JPEG2000, frame).replace(
        uid.JPEG2000.encode(), uid.RLELossless.encode().ljust(len(uid.JPEG2000), b"\0")
    )


def tiled_bomb():
    data = bytearray(tiff(chest().astype(np.uint16), tile=(400, 352), compression="zlib"))
    for tag in (322, 323):
        struct.pack_into("<I", data, data.index(struct.pack("<HHI", tag, 4, 1)) + 8, 40_000)
    return bytes(data)


BOMBS = {
    "deflated DICOM": films.deflated_bomb,
    "gzip": lambda: gzip.compress(dicom(chest())) + gzip.compress(bytes(2**24)) * 90,
    "JPEG 2000 in DICOM": films.stream_bomb,
    "run lengths": run_length_bomb,
    "TIFF tiles": tiled_bomb,
}


@linux
def test_bombs_are_refused_in_little_memory(tmp_path):
    for name, make in BOMBS.items():
        (tmp_path / name).write_bytes(make())
    code = """
        import sys
        from lungx_hf import UnreadableFilm, read_film
        for path in sys.argv[1:]:
            try:
                read_film(path)
            except UnreadableFilm as error:
                print(peak(), error)
    """
    lines = python(code, *BOMBS, prelude=PEAK, cwd=tmp_path).stdout.splitlines()
    assert len(lines) == len(BOMBS) and int(lines[-1].split()[0]) < 300e6, lines


def test_the_limit_is_on_what_the_decoder_needs_and_not_only_on_pixels():
    header = b"IHDR" + struct.pack(">IIBBBBB", 9000, 9000, 16, 6, 0, 0, 0)
    small = bytes(imagecodecs.png_encode(np.zeros((64, 64, 4), np.uint16)))
    with pytest.raises(UnreadableFilm, match=r"would take 1\.3 GB"):
        read_film(small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:])


@linux
@pytest.mark.filterwarnings("ignore")
def test_huge_films_wait_their_turn_and_keep_their_score(tmp_path, predictor):
    huge = np.asarray(Image.fromarray(chest()).resize((9999, 9999), Image.Resampling.NEAREST))
    (tmp_path / "huge.png").write_bytes(encode(huge, compress_level=1))
    code = """
        from concurrent.futures import ThreadPoolExecutor
        from lungx_hf import Predictor
        results = list(ThreadPoolExecutor(4).map(Predictor(), ["huge.png"] * 4))
        print(peak(), results[0].probability)
    """
    peak, probability = map(float, python(code, prelude=PEAK, cwd=tmp_path).stdout.split())
    assert peak < 1.1e9
    assert probability == pytest.approx(predictor(huge[1::3, 1::3]).probability, abs=0.01)


@pytest.mark.parametrize("source", [films.photo, lambda: np.zeros((99, 99)), lambda: chest()[:99]])
def test_an_error_keeps_no_pixels_alive(predictor, source):
    def sources():
        pixels = source().copy()
        alive.append(weakref.ref(pixels))
        yield pixels

    def film_count():
        return sum(type(each).__name__ == "Film" for each in gc.get_objects())

    alive = []
    gc.collect()
    gc.disable()
    try:
        before = film_count()
        [error] = predictor.score_many(sources())
        assert isinstance(error, FilmError) and alive[0]() is None and film_count() == before
    finally:
        gc.enable()
