"""Pictures whose score would mean nothing are refused, and their harmless relatives are not."""

import numpy as np
import pytest
from matplotlib import colormaps
from PIL import Image, ImageDraw

from lungx_hf import RefusedFilm, read_film
from tests.support.films import CLEAR, borderline, chest, dicom, encode


@pytest.mark.parametrize("colours", ["jet", "turbo", "rainbow", "viridis", "hot", "coolwarm"])
@pytest.mark.parametrize("container", [encode, dicom])
def test_false_colour_is_refused(predictor, colours, container):
    with pytest.raises(RefusedFilm, match="false colours"):
        predictor(container(colormaps[colours](borderline(), bytes=True)[..., :3].copy()))


@pytest.mark.parametrize("tint", [(0.7, 0.85, 1), (1, 0.89, 0.7), (0, 1, 0), (1, 1, 1)])
def test_a_tinted_film_with_a_coloured_caption_is_read(predictor, tint):
    picture = Image.fromarray(np.rint(borderline()[..., None] * tint).astype(np.uint8))
    ImageDraw.Draw(picture).text((30, 3), "PORTABLE AP  ERECT", fill="red")
    expected = predictor(borderline()).probability
    assert predictor(picture).probability == pytest.approx(expected, abs=0.03)


def test_the_bone_colours_are_a_tint():
    assert not read_film(colormaps["bone"](chest(), bytes=True)).false_colour


def test_a_thumbnail_is_refused_even_inside_a_large_border(predictor):
    small = np.asarray(Image.fromarray(chest()).resize((96, 96)))
    for picture in (small, np.pad(small, 300)):
        with pytest.raises(RefusedFilm, match="not a thumbnail"):
            predictor(picture)
    assert predictor(Image.open(CLEAR).resize((160, 160))).label == "NO_PNEUMONIA"


@pytest.mark.parametrize("side", [300, 1024])
def test_heavy_compression_is_refused_in_whatever_file_it_ends_up(predictor, side):
    film = Image.open(CLEAR).resize((side, side))
    spoilt = encode(film, "JPEG", quality=10)
    for source in (spoilt, encode(np.rot90(read_film(spoilt).pixels[3:, 5:] * 255).astype("u1"))):
        with pytest.raises(RefusedFilm, match="JPEG blocks"):
            predictor(source)
    with pytest.raises(RefusedFilm, match="JPEG blocks"):
        predictor(encode(film, "JPEG", quality=40 if side == 300 else 20))
    good = predictor(encode(film, "JPEG", quality=75))
    assert good.probability == pytest.approx(predictor(film).probability, abs=0.03)
