"""Any valid DICOM encoding of one film gives the same model input."""

from io import BytesIO

import imagecodecs
import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.path import Path as Polygon
from pydicom import uid

from lungx_hf import RefusedFilm, UnreadableFilm, read_film
from lungx_hf.films.preprocessing import Preprocessing
from tests.support.films import borderline, chest, dicom, public_dicom, stretched

# What each header's directions do to an upright film: (transpose, row step, column step).
DIRECTIONS = {
    "L\\F": (False, 1, 1),
    "R\\F": (False, 1, -1),
    "L\\H": (False, -1, 1),
    "R\\H": (False, -1, -1),
    "F\\L": (True, 1, 1),
    "H\\L": (True, 1, -1),
    "F\\R": (True, -1, 1),
    "HA\\RP": (True, -1, -1),
}


def table(entries, first=0, bits=16, form="OW"):
    item, entries = pydicom.Dataset(), np.rint(entries).astype("<u2")
    item.add_new("LUTDescriptor", "SS" if first < 0 else "US", [len(entries) % 2**16, first, bits])
    if form == "US":
        item.add_new("LUTData", "US", entries.tolist())
    else:
        item.add_new("LUTData", "OW", entries.astype("u1" if form == "bytes" else "<u2").tobytes())
    return [item]


def shutter(shape, height, width):
    """Its tags, and the pixels that it leaves."""
    rows, columns = np.mgrid[1 : height + 1, 1 : width + 1]
    if shape == "RECTANGULAR":
        edges = {"LeftVertical": 9, "RightVertical": width - 4, "UpperHorizontal": 6}
        edges["LowerHorizontal"] = height - 11
        tags = {f"Shutter{edge}Edge": place for edge, place in edges.items()}
        return tags, (columns >= 9) & (columns <= width - 4) & (rows >= 6) & (rows <= height - 11)
    row, column, radius = height // 2, width // 2 - 3, int(0.58 * min(height, width))
    tags = {"CenterOfCircularShutter": [row, column], "RadiusOfCircularShutter": radius}
    return tags, np.hypot(rows - row, columns - column) <= radius


@st.composite
def encodings(draw):
    """A file, and the upright picture that a viewer would show of it."""
    directions = draw(st.sampled_from(sorted(DIRECTIONS)))
    transpose, row_step, column_step = DIRECTIONS[directions]
    film = (chest(96).T if transpose else chest(96))[::row_step, ::column_step].astype(int)
    tags, visible = {"PatientOrientation": directions}, np.ones(film.shape, bool)
    bits, signed = draw(st.integers(10, 16)), draw(st.booleans())
    gain = draw(st.integers(1, 2 ** (bits - 9)))
    lowest = -(2 ** (bits - 1)) * signed
    first = lowest + draw(st.integers(4, 2**bits - 256 * gain - 4))

    # From the screen back to the stored values: presentation, VOI, modality.
    polarity = draw(st.sampled_from(["plain", "MONOCHROME1", "INVERSE", "both"]))
    levels = film if polarity == "plain" else 255 - film
    if polarity in ("MONOCHROME1", "both"):
        tags["PhotometricInterpretation"] = "MONOCHROME1"
    if polarity in ("INVERSE", "both"):
        tags["PresentationLUTShape"] = "INVERSE"
    voi = draw(st.sampled_from(["none", "LINEAR", "LINEAR_EXACT", "table", "NaN", "off", "half"]))
    order = np.random.default_rng(0).permutation(256) if voi == "table" else np.arange(256)
    modality = draw(st.sampled_from(["none", "rescale", "reversed", "table"]))
    stored, start, step = first + gain * order[levels], first, gain
    form = draw(st.sampled_from(["OW", "US", "bytes"]))
    if modality == "table":
        stored = first + gain * (255 - order[levels])
        start, step = draw(st.integers(0, 3000)), 3
        entries = np.repeat(start + 3 * np.arange(255, -1, -1), gain)
        tags["ModalityLUTSequence"] = table(entries, first, draw(st.sampled_from([12, 16])))
    elif modality != "none":
        slope = draw(st.sampled_from([1, 2] if voi == "table" else [0.25, 1, 2]))
        start, step = draw(st.integers(-3000, 3000)), gain * slope
        if modality == "reversed":
            stored, slope = first + gain * (255 - order[levels]), -slope
        intercept = start - slope * (first + 255 * gain * (slope < 0))
        tags |= {"RescaleSlope": slope, "RescaleIntercept": intercept}
    if voi == "table":
        deep = form != "bytes" and draw(st.booleans())
        entries = np.repeat(np.argsort(order), step) * (257 if deep else 1)
        form = "OW" if form == "US" and len(entries) > 9000 else form
        tags["VOILUTSequence"] = table(entries, start, 16 if deep else 8, form)
    elif voi != "none":
        width, centre = 260 * step + 4, start + 128 * step
        centre += {"off": 9 * width, "half": width / 2}.get(voi, 0)
        tags |= {"WindowCenter": "NaN" if voi == "NaN" else centre, "WindowWidth": width}
        tags["VOILUTFunction"] = voi if voi.startswith("LINEAR") else ""

    if shapes := draw(st.lists(st.sampled_from(["RECTANGULAR", "CIRCULAR"]), unique=True)):
        tags |= {"ShutterShape": shapes, "ShutterPresentationValue": draw(st.integers(0, 65535))}
        for shape in shapes:
            more, left = shutter(shape, *film.shape)
            tags, visible = tags | more, visible & left
        stored = np.where(visible, stored, lowest + 2**bits - 3)
    extra = []
    if padding := draw(st.sampled_from([None, lowest, lowest + 2**bits - 2])):
        corner = np.add(*np.indices(film.shape)) < 25
        stored, visible = np.where(corner, padding, stored), visible & ~corner
        extra = [("PixelPaddingValue", padding)]
        if draw(st.booleans()):
            stored[0, 0] += 1
            extra.append(("PixelPaddingRangeLimit", padding + 1))
    elements = [(name, "SS" if signed else "US", value) for name, value in extra]
    syntax = draw(st.sampled_from(SYNTAXES))
    data = dicom(stored.astype("i2" if signed else "u2"), bits, syntax, elements=elements, **tags)
    shown = np.where(visible, film, film[visible].min())[::row_step, ::column_step]
    return data, shown.T if transpose else shown


SYNTAXES = [
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.RLELossless,
]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@settings(max_examples=300)
@given(encodings())
def test_any_valid_encoding_gives_the_same_model_input(encoding):
    data, shown = encoding
    assert np.allclose(read_film(data).pixels, read_film(shown).pixels, atol=1e-5)
    assert np.allclose(
        Preprocessing(64)(read_film(data)), Preprocessing(64)(read_film(shown)), atol=1e-3
    )


def twelve():
    return chest().astype(np.uint16) * 16


def same(data, expected=None, tolerance=1e-4):
    expected = stretched(chest() if expected is None else expected)
    return np.abs(read_film(data).pixels - expected).max() < tolerance


@pytest.mark.parametrize(
    ("centre", "width"),
    [
        (b"NaN   ", b"NaN   "),
        (b"2047,5", b"4095,5"),
        (b"abc   ", b"4095.5"),
        (b"2047.5", b"1     "),
    ],
)
def test_a_window_that_is_no_number_or_has_no_width_changes_nothing(centre, width):
    data = dicom(twelve(), WindowCenter="2047.5", WindowWidth="4095.5")
    assert same(data.replace(b"2047.5", centre, 1).replace(b"4095.5", width, 1))


def test_a_window_that_spares_the_chest_clips_as_the_standard_says():
    stored = twelve() + 3000
    stored[:30] = np.linspace(0, 9000, stored.shape[1])
    expected = np.clip((stored - 4999.5) / 4199 + 0.5, 0, 1)
    # The first window is the spine's, and would lose the lungs.
    assert same(dicom(stored, WindowCenter=[6500, 5000], WindowWidth=[900, 4200]), expected)


def test_a_sigmoid_window():
    data = dicom(twelve(), WindowCenter=2000, WindowWidth=3000, VOILUTFunction="SIGMOID")
    assert same(data, 1 / (1 + np.exp(-4 * (twelve() - 2000.0) / 3000)))


def test_a_table_that_is_cut_off_or_lies_off_the_data():
    [cut] = table(np.arange(4096) ** 0.5)
    cut.LUTData = cut.LUTData[:500]
    assert same(dicom(twelve(), VOILUTSequence=[cut]))
    assert same(dicom(twelve(), VOILUTSequence=table(np.arange(256) ** 2)))
    with pytest.raises(UnreadableFilm, match="modality lookup table"):
        read_film(dicom(twelve(), ModalityLUTSequence=[cut]))


def test_a_presentation_table():
    data = dicom(chest(), PresentationLUTSequence=table(np.arange(256) ** 2))
    assert same(data, chest() ** 2.0)


def test_a_slope_without_an_intercept():
    assert same(dicom(255 - chest(), RescaleSlope=-1))


def test_bits_at_the_top_of_the_word():
    assert same(dicom(twelve() * 16, BitsStored=12, HighBit=15))
    assert same(dicom(twelve(), BitsStored=12, HighBit=15))  # Only the header is wrong.


def test_big_endian_with_a_table():
    dataset = pydicom.dcmread(BytesIO(dicom(twelve())))
    dataset.PixelData = twelve().astype(">u2").tobytes()
    dataset.VOILUTSequence = table(np.arange(4096) ** 1.3)
    dataset.VOILUTSequence[0].LUTData = np.rint(np.arange(4096) ** 1.3).astype(">u2").tobytes()
    dataset.file_meta.TransferSyntaxUID, file = uid.ExplicitVRBigEndian, BytesIO()
    pydicom.dcmwrite(file, dataset, implicit_vr=False, little_endian=False, force_encoding=True)
    assert same(file.getvalue(), twelve() ** 1.3)


def test_a_polygonal_shutter():
    vertices = [(20, 60), (5, 300), (390, 340), (370, 10)]
    data = dicom(
        twelve(), ShutterShape="POLYGONAL", VerticesOfThePolygonalShutter=[*sum(vertices, ())]
    )
    places = np.indices(chest().shape).reshape(2, -1).T + 1
    inside = Polygon(vertices).contains_points(places).reshape(chest().shape)
    differences = read_film(data).pixels - stretched(
        np.where(inside, chest(), chest()[inside].min())
    )
    assert (np.abs(differences) > 0.02).mean() < 0.006  # The outline itself.


def test_a_bitmap_shutter():
    hidden = np.zeros(chest().shape, bool)
    hidden[:80, :120] = True
    plane = {0x10: ("US", 400), 0x11: ("US", 350), 0x100: ("US", 1), 0x102: ("US", 0)}
    plane[0x3000] = "OW", pydicom.pixels.pack_bits(hidden)
    elements = [((0x6002, element), *value) for element, value in plane.items()]
    data = dicom(twelve(), elements=elements, ShutterShape="BITMAP", ShutterOverlayGroup=0x6002)
    assert same(data, np.where(hidden, chest()[~hidden].min(), chest()))


def test_a_shutter_that_is_incomplete_or_hides_everything_is_not_used():
    assert same(dicom(twelve(), ShutterShape="RECTANGULAR"))
    circle = {"CenterOfCircularShutter": [0, 0], "RadiusOfCircularShutter": 0}
    assert same(dicom(twelve(), ShutterShape="CIRCULAR", **circle))


def test_a_label_far_darker_than_the_film_does_not_move_its_border():
    stored = np.pad(twelve(), 20) + 12000
    stored[4:12, 4:24] = 0
    assert read_film(dicom(stored)).interior.shape == read_film(chest()).interior.shape
    stored[12:22, 4:24] = 0
    assert read_film(dicom(stored)).interior.shape == read_film(chest()).interior.shape


def test_the_header_puts_a_mirrored_film_right_and_without_it_the_sides_are_unsure(predictor):
    upright = predictor(borderline())
    told = predictor(dicom(borderline().T.copy(), PatientOrientation=["F", "L"]))
    assert (told.probability, told.peak) == (pytest.approx(upright.probability), upright.peak)
    assert "mirrored" in told.correction and "unsure" not in told.correction
    assert "left and right are unsure" in predictor(borderline().T).correction


@pytest.mark.parametrize(
    "tags",
    [
        {"PresentationIntentType": "FOR PROCESSING"},
        {"SOPClassUID": uid.DigitalXRayImageStorageForProcessing},
    ],
)
def test_a_raw_detector_image_is_refused(tags):
    with pytest.raises(RefusedFilm, match="raw detector image"):
        read_film(dicom(twelve(), **tags))


@pytest.mark.parametrize("name", ["MR_small_RLE.dcm", "SC_rgb_rle_16bit.dcm", "OBXXXX1A_rle.dcm"])
def test_run_lengths_decode_as_in_pydicom(name):
    from lungx_hf.films.dicom_codecs import plugin_for

    dataset = pydicom.dcmread(public_dicom(name))
    ours = pydicom.pixels.pixel_array(dataset, decoding_plugin=plugin_for(uid.RLELossless, 1))
    assert np.array_equal(ours, pydicom.pixels.pixel_array(dataset, decoding_plugin="pydicom"))


@pytest.mark.parametrize(
    ("syntax", "codec"),
    [(uid.JPEGBaseline8Bit, "jpeg8"), (uid.JPEGLSLossless, "jpegls"), (uid.JPEG2000, "jpeg2k")],
)
def test_a_stream_larger_than_its_header_is_not_decoded(syntax, codec):
    stream = getattr(imagecodecs, f"{codec}_encode")(np.zeros((900, 700), np.uint8))
    with pytest.raises(UnreadableFilm, match="350 x 400 pixels, and its compressed data 700 x 900"):
        read_film(dicom(chest(), 8, syntax, stream))
