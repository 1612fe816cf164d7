import gzip
import os
import struct
import zlib
from io import BytesIO

import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from lungx_hf import FilmError, RefusedFilm, UnreadableFilm, read_film
from lungx_hf.errors import NotAPicture
from lungx_hf.films.preprocessing import Preprocessing
from tests.support.films import FORMS, chest, dicom, encode, pages, public_dicom, stretched, tiff


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_pixels(form):
    pixels = read_film(FORMS[form](chest())).pixels
    assert pixels.dtype == np.float32
    assert np.abs(pixels - stretched(chest())).max() < (0.03 if "JPEG" in form else 1e-4)


@pytest.mark.parametrize(
    "convert",
    [
        lambda g: g,
        lambda g: g / 255,
        lambda g: g.astype(np.float32),
        lambda g: np.dstack([g] * 3),
        lambda g: np.stack([g] * 3) / 255,
        lambda g: g[None],
        Image.fromarray,
        lambda g: Image.fromarray(g.astype(np.uint16) * 200),
        lambda g: BytesIO(encode(g)),
        lambda g: bytearray(dicom(g)),
    ],
)
def test_python_objects(convert):
    assert np.allclose(read_film(convert(chest())).pixels, stretched(chest()), atol=1e-5)


@pytest.mark.parametrize("name", ["IM0001", "film.JPG", "film.txt"])
def test_files_are_known_by_content(tmp_path, name):
    (tmp_path / name).write_bytes(dicom(chest()))
    assert read_film(tmp_path / name).pixels.shape == chest().shape


def test_monochrome1_is_inverted_exactly_once():
    pixels = read_film(public_dicom("RG1_J2KI.dcm")).pixels
    spine, lung = pixels[900:1300, 900:1000], pixels[600:900, 400:600]
    assert spine.mean() > lung.mean() + 0.2


@pytest.mark.parametrize(
    "name", ["RG3_J2KR.dcm", "693_J2KR.dcm", "JPEG-LL.dcm", "US1_J2KR.dcm", "OT-PAL-8-face.dcm"]
)
def test_public_dicom_files_decode(name):
    header = pydicom.dcmread(public_dicom(name), stop_before_pixels=True, force=True)
    assert read_film(public_dicom(name)).pixels.shape == (header.Rows, header.Columns)


def test_hospital_compressions_agree(shared):
    lossless, *others = (
        Preprocessing()(read_film(shared / f"dicom/RG2_{name}.dcm"))
        for name in ("JPLL", "JLSN", "JPLY_fixed")
    )
    assert all(np.abs(other - lossless).mean() < 0.05 for other in others)


def test_only_four_header_fields_are_kept():
    tags = {"PatientID": "4711", "PatientName": "Doe", "PatientAge": "018M", "ViewPosition": "PA"}
    header = read_film(dicom(chest(), PatientSex="F", **tags)).header
    assert header[:3] == ("PA", "F", 1.5)
    assert len(header.patient) == 16 and "4711" not in header.patient


def huge_png():
    header = b"IHDR" + struct.pack(">IIBBBBB", 11_000, 11_000, 8, 0, 0, 0, 0)
    small = encode(chest())
    return small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("make", "kind", "cause"),
    [
        (lambda: b"", UnreadableFilm, "empty"),
        (lambda: b"hello", UnreadableFilm, "not a DICOM"),
        (lambda: encode(chest())[:5000], UnreadableFilm, "cut off"),
        (lambda: encode(chest(), "JPEG")[:3000], UnreadableFilm, "cut off"),
        (lambda: dicom(chest())[:9000], UnreadableFilm, "cut off"),
        (lambda: dicom(chest())[:300], UnreadableFilm, "cut off"),
        (lambda: FORMS["DICOM, JPEG lossless"](chest())[:9000], UnreadableFilm, "cut off"),
        (lambda: encode(np.zeros((99, 99), np.uint8)), UnreadableFilm, "blank"),
        (lambda: tiff(np.full((99, 99), np.nan, np.float32)), UnreadableFilm, "not finite"),
        (huge_png, UnreadableFilm, "limit of 100 megapixels"),
        (lambda: public_dicom("reportsi.dcm").read_bytes(), NotAPicture, "without pixels"),
        (lambda: public_dicom("emri_small.dcm").read_bytes(), RefusedFilm, "10 frames"),
        (lambda: tiff(np.stack([chest()] * 2)), RefusedFilm, "2 frames"),
        (lambda: pages(chest()[::4, ::4], chest(), chest()[9:]), RefusedFilm, "2 frames"),
        (lambda: gzip.compress(dicom(chest()))[:9000], UnreadableFilm, "cut off"),
        (lambda: encode(chest()[:16, :16]), RefusedFilm, "too small"),
    ],
)
def test_bad_files_name_the_file_and_the_cause(tmp_path, make, kind, cause):
    (tmp_path / "bad.png").write_bytes(make())
    with pytest.raises(kind, match=rf"bad\.png: .*{cause}") as caught:
        read_film(tmp_path / "bad.png")
    assert caught.type is kind


@pytest.mark.parametrize(
    ("name", "kind"), [("film.dcm", UnreadableFilm), ("viewer.iso", NotAPicture)]
)
def test_a_file_past_the_limit_is_not_read(tmp_path, name, kind):
    with (tmp_path / name).open("wb") as file:
        file.truncate(600 * 2**20)
    with pytest.raises(kind, match="limit of 512 MB") as caught:
        read_film(tmp_path / name)
    assert caught.type is kind


NIFTI = struct.pack("<i", 348).ljust(344, b"\0") + b"n+1\0" + bytes(9000)


@pytest.mark.parametrize(
    ("content", "kind", "words"),
    [
        (NIFTI, UnreadableFilm, "NIfTI file: save the film as"),
        (gzip.compress(NIFTI), UnreadableFilm, "NIfTI file: save the film as"),
        (b"ObjectType = Image\nNDims = 2\n", UnreadableFilm, "MetaImage file: save the film as"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", UnreadableFilm, "damaged"),
        (b"%PDF-1.4\n", NotAPicture, "PDF: .*pdfimages"),
        (gzip.compress(b"a log"), NotAPicture, "not a DICOM"),
    ],
    ids=["nii", "nii.gz", "mha", "heic", "pdf", "log.gz"],
)
def test_other_formats_are_named_and_only_images_among_them_are_errors(content, kind, words):
    with pytest.raises(kind, match=words) as caught:
        read_film(content)
    assert caught.type is kind


def test_what_is_no_file_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for source, cause in [
        ("pipe", "not a regular file"),
        ("gone", "No such file"),
        (".", "folder"),
    ]:
        with pytest.raises(UnreadableFilm, match=cause):
            read_film(tmp_path / source)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=600)
@given(
    st.sampled_from(sorted(FORMS)),
    st.lists(
        st.tuples(st.integers(0, 700) | st.integers(0, 9000), st.integers(0, 255)), max_size=6
    ),
    st.none() | st.integers(0, 9000),
)
def test_a_damaged_file_gives_a_film_or_our_own_error(form, changes, cut):
    data = bytearray(FORMS[form](chest(64)))
    for place, value in changes:
        data[place % len(data)] = value
    try:
        film = read_film(data[:cut])
    except FilmError as error:
        assert error.cause
    else:
        assert np.isfinite(Preprocessing(32)(film)).all()


@given(
    st.binary(max_size=400), st.sampled_from([b"", b"\0" * 128 + b"DICM", b"II*\0", b"\x08\0\5\0"])
)
@pytest.mark.filterwarnings("ignore")
def test_noise_is_never_a_film(noise, magic):
    with pytest.raises(FilmError):
        read_film(magic + noise)
