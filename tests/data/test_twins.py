import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from lungx_hf import read_film
from lungx_hf.data.twins import BITS, MOST_FLIPPED, picture_hash, twin_groups
from tests.support.films import CLEAR, PNEUMONIA, encode, synthetic


def groups(*sources):
    return twin_groups([picture_hash(read_film(source)) for source in sources]).tolist()


@pytest.mark.parametrize("side", [150, 224, 2000])
def test_a_film_saved_again_or_resized_is_a_twin(side):
    copy = encode(Image.open(CLEAR).resize((side, side)), "JPEG", quality=60)
    assert groups(CLEAR, PNEUMONIA, copy) == [0, 1, 0]


def test_films_in_the_same_frame_are_no_twins():
    framed = [np.pad(synthetic(seed, False)[0], 400) for seed in range(20)]
    assert len(set(groups(*framed))) == 20


def test_two_films_of_one_patient_are_no_twins(shared):
    # The most alike pair of the collection, and that patient's other films.
    paths = sorted(shared.glob("nih/train/00000038_*.jpg"))
    assert len(set(groups(*paths))) == len(paths) > 2


@given(st.integers(0, 2**31))
def test_the_search_finds_what_comparing_every_pair_would(seed):
    rng = np.random.default_rng(seed)
    bits = rng.integers(0, 2, (300, BITS), np.uint8)
    flips = rng.integers(0, 2 * MOST_FLIPPED, 100)
    bits[200:] = bits[:100] ^ (rng.random((100, BITS)).argsort(1) < flips[:, None])
    found = twin_groups([np.packbits(row).tobytes().hex() for row in bits])
    assert np.array_equal(found[200:] == found[:100], flips <= MOST_FLIPPED)
    assert len(set(found)) == 300 - (flips <= MOST_FLIPPED).sum()
