"""Finding a picture again after it was saved anew or resized, by a perceptual hash."""

from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..films.film import Film

BITS = 256
# Saving again flips about 5 bits. The closest two films of one patient in NIH differ in 35.
MOST_FLIPPED = 20
_FRAMED = 0.7  # Where the film fills less of the picture, the frame would set the hash.
_SIDE, _FREQUENCIES = 32, 16
_WORKING_SIDE = 384
_BASIS = np.cos(
    np.pi / _SIDE * np.arange(1, _FREQUENCIES + 1)[:, None] * (np.arange(_SIDE) + 0.5)
).astype(np.float32)
_SORTINGS = 64
_NEIGHBOURS = 6
_SPARE_BITS = 2  # So that few strangers share a key.


def picture_hash(film: Film) -> str:
    """The signs of the picture's 256 coarsest cosine components, in hexadecimal."""
    # A narrow border stays, as saving again can move the place where it is trimmed.
    pixels = film.interior if film.interior.size < _FRAMED * film.pixels.size else film.pixels
    step = max(1, min(pixels.shape) // _WORKING_SIDE)
    sample = Image.fromarray(np.ascontiguousarray(pixels[step // 2 :: step, step // 2 :: step]))
    small = np.asarray(sample.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, reducing_gap=2))
    return np.packbits(_BASIS @ small @ _BASIS.T > 0).tobytes().hex()


def twin_pairs(hashes: Sequence[str]) -> np.ndarray:
    """Pairs of places in `hashes`, which are all different, that show one picture.

    Sorted by a few of their bits, twins are likely to lie side by side. Over many such sortings
    they all but surely do once, and each hash is compared with a fixed number of others.
    """
    words = np.frombuffer(bytes.fromhex("".join(hashes)), np.uint64).reshape(-1, BITS // 64)
    rng, pairs = np.random.default_rng(0), [np.empty((0, 2), np.intp)]
    for _ in range(_SORTINGS):
        keys, order = _sort_by_some_bits(words, rng)
        places = np.arange(len(keys))
        for gap in range(1, _NEIGHBOURS + 1):
            places = places[places < len(keys) - gap]
            places = places[keys[places] == keys[places + gap]]
            first, second = order[places], order[places + gap]
            flipped = np.bitwise_count(words.take(first, 0) ^ words.take(second, 0))
            close = flipped @ np.ones(BITS // 64, np.uint16) <= MOST_FLIPPED
            pairs.append(np.column_stack([first[close], second[close]]))
    return np.unique(np.concatenate(pairs), axis=0)


def _sort_by_some_bits(
    words: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Keys that are equal where those bits are, sorted, and each one's place in `words`."""
    place_bits = len(words).bit_length()
    chosen = rng.permutation(BITS) < place_bits + _SPARE_BITS
    multipliers = rng.integers(2**64, size=BITS // 64, dtype=np.uint64) | 1
    keys = (words & np.packbits(chosen).view(np.uint64)) @ multipliers
    # With its place in its lowest bits, a key sorts several times as fast as with `argsort`.
    keys = np.sort(keys >> place_bits << place_bits | np.arange(len(keys), dtype=np.uint64))
    return keys >> place_bits, (keys & (1 << place_bits) - 1).astype(np.intp)


def twin_groups(hashes: Sequence[str]) -> np.ndarray:
    """A number for each hash, which it shares with its twins."""
    numbers: dict[str, int] = {}
    places = [numbers.setdefault(each, len(numbers)) for each in hashes]
    return connected(len(numbers), twin_pairs(list(numbers)))[places]


def connected(count: int, pairs: np.ndarray) -> np.ndarray:
    """For each of `count` things, a number that it shares with all that `pairs` join it to."""
    links = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(count, count))
    return np.asarray(connected_components(links, directed=False)[1])
