import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from lungx_hf import LungXImageProcessor, RefusedFilm, read_film
from lungx_hf.films.preprocessing import Preprocessing
from tests.support.films import chest

margins = st.tuples(st.integers(0, 400), st.integers(0, 400))


@given(margins, margins, st.integers(0, 255))
def test_any_uniform_border_is_trimmed(rows, columns, shade):
    framed = np.pad(chest(), (rows, columns), constant_values=shade)
    assert np.allclose(
        Preprocessing()(read_film(framed)), Preprocessing()(read_film(chest())), atol=1e-3
    )


def test_nested_borders_and_captions_are_trimmed():
    screenshot = Image.fromarray(np.pad(np.pad(chest(), 90), 30, constant_values=230))
    ImageDraw.Draw(screenshot).text((40, 45), "DOE, J.   W 4096  L 2048   Zoom 100%", fill=255)
    film = read_film(screenshot)
    assert film.interior.shape == read_film(chest()).interior.shape
    assert film.region.top == pytest.approx(120 / screenshot.height, abs=0.01)


def test_a_line_across_the_film_does_not_cut_it():
    pixels = chest().copy()
    pixels[150:153] = 255
    assert read_film(pixels).interior.shape[0] == read_film(chest()).interior.shape[0]


def test_burnt_in_text_does_not_flatten_a_12_bit_film():
    marked = chest().astype(np.uint16) * 16
    marked[20:28, 20:50] = 65535
    difference = Preprocessing()(read_film(marked)) - Preprocessing()(read_film(chest()))
    assert np.median(np.abs(difference)) < 0.02


def test_a_low_contrast_film_keeps_its_fine_steps():
    faint = 30_000 + chest().astype(np.uint16)
    faint[0, 0], faint[0, 1] = 0, 65535
    assert (
        np.abs(Preprocessing()(read_film(faint)) - Preprocessing()(read_film(chest()))).mean()
        < 0.01
    )


def test_arrays_and_tensors_normalise_alike():
    squares = np.random.default_rng(0).random((2, 1, 8, 8), np.float32)
    normalize = Preprocessing().normalize
    assert np.allclose(normalize(torch.from_numpy(squares)), normalize(squares), atol=1e-5)
    assert np.allclose(normalize(squares).std((2, 3)), 1, atol=1e-3)


def test_the_centre_crop_narrows_the_region():
    preprocessing, film = Preprocessing(300, 0.9375), read_film(chest())
    assert preprocessing.square(film).shape == (320, 320)
    assert preprocessing(film).shape == (3, 300, 300)
    assert preprocessing.region(film).width == pytest.approx(film.region.width * 0.9375)


@pytest.mark.parametrize("gain", [4, 16, 257])
def test_the_processor_refuses_a_film_that_was_clipped_to_white(gain):
    deep = Image.fromarray(chest().astype(np.uint16) * gain)
    assert LungXImageProcessor()(deep, return_tensors="pt").pixel_values.shape == (1, 3, 224, 224)
    with pytest.raises(RefusedFilm, match="clipped to white"):
        LungXImageProcessor()(deep.convert("RGB"))
