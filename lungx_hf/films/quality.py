"""Signs that a picture is too spoilt for its score to mean anything.

`python -m scripts.experiments quality` measures how far scores drift at each limit.
"""

from io import BytesIO

import numpy as np
from PIL import Image

from .borders import middle
from .containers import JPEG
from .film import Film

LEAST_SIDE = 128
MOST_BLOCKINESS = 2.0  # The blockiest of 12,000 training films has 1.3.
MOST_COARSENESS = 1.1  # A quality of 45, and on a large film of 23.
_STEPS_AT_QUALITY_50 = 259
_BLOCK = 8
_LINES = 96
_COLOURED, _COLOURED_SHARE = 0.17, 0.15  # Of the brightest value, and of the pixels.
_VIVID = 0.45
_HUE_AGREEMENT, _VIVID_HUE_AGREEMENT = 0.96, 0.995  # A spread of about 16 and of 6 degrees.
_HUE_WHEEL = np.exp(2j * np.pi * np.arange(3) / 3)


def is_false_colour(picture: np.ndarray) -> bool:
    """A tint has one hue, and a caption covers little of the picture's middle."""
    if picture.ndim == 2 or picture.shape[2] < 3:
        return False
    top, left = (side // 8 for side in picture.shape[:2])
    centre = picture[top:-top, left:-left]
    step = max(1, min(centre.shape[:2]) // 32)
    colours = centre[::step, ::step, :3].reshape(-1, 3).astype(float)
    hues = colours @ _HUE_WHEEL / (colours.max() or np.inf)
    coloured = hues[np.abs(hues) > _COLOURED]
    if len(coloured) <= _COLOURED_SHARE * len(hues):
        return False
    needed = _VIVID_HUE_AGREEMENT if np.median(np.abs(hues)) > _VIVID else _HUE_AGREEMENT
    return bool(np.abs(np.mean(coloured / np.abs(coloured))) < needed)


def why_clipped(film: Film) -> str | None:
    """Catch a film that a conversion to 8 bits has clipped; no model can read it."""
    whole, interior = ((pixels[::4, ::4] == 1).mean() for pixels in (film.pixels, film.interior))
    if interior > 0.5 or (whole > 0.7 and interior > 0.2) or whole > 0.99:
        return (
            "it is mostly pure white, so not a usable chest film: a document, or a 16-bit film "
            "clipped to white by a conversion to RGB (pass the original file instead)"
        )
    return None


def jpeg_coarseness(data: bytes) -> float:
    """A JPEG file's steps for coarse detail, against those of quality 50; 0 for other files."""
    if not data.startswith(JPEG):
        return 0
    tables = getattr(Image.open(BytesIO(data), formats=["JPEG"]), "quantization", {})
    return float(np.reshape(tables.get(0, [0] * 64), (8, 8))[:4, :4].sum() / _STEPS_AT_QUALITY_50)


def why_spoilt(film: Film) -> str | None:
    height, width = film.interior.shape
    if min(height, width) < LEAST_SIDE:
        return (
            f"the film is only {width} x {height} pixels, and under {LEAST_SIDE} a side the score "
            "drifts: use the original, not a thumbnail"
        )
    # A large film is averaged down, and its blocks with it.
    too_coarse = film.jpeg_coarseness > MOST_COARSENESS * np.clip(min(height, width) / 512, 1, 2)
    if too_coarse or blockiness(film.interior) > MOST_BLOCKINESS:
        return (
            "it was compressed so hard that its JPEG blocks would change the score: "
            "use the original, or export it again at a quality of 75 or more"
        )
    return None


def blockiness(pixels: np.ndarray) -> float:
    """How far JPEG's blocks stand out, judged from the pixels, so in whatever file they now lie.

    It is the step at the blocks' edges beyond that inside them, as a share of the latter, times
    the same step against the film's contrast. Small blocks on a large film matter less.
    """
    centre, scores = pixels[middle(((0, pixels.shape[0]), (0, pixels.shape[1])))], []
    # That of the whole film: the middle of a badly diseased chest has little.
    contrast = pixels[:: len(pixels) // 32 + 1, :: pixels.shape[1] // 32 + 1].std() + 1e-9
    for plane in (centre, centre.T):
        lines = plane[:: max(1, len(plane) // _LINES) | 1]
        steps = np.abs(np.diff(lines)).mean(0)
        by_place = steps[: len(steps) // _BLOCK * _BLOCK].reshape(-1, _BLOCK).mean(0)
        inside = np.sort(by_place)[-3]  # Doubled pixels would make every other step large.
        excess = by_place.max() - inside
        scores.append(excess**2 / ((inside + 1e-9) * contrast * plane.shape[1]))
    return float(1e4 * min(scores))
