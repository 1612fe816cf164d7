"""From decoded samples of any depth and layout to one grey plane between 0 and 1."""

import math
from itertools import product

import numpy as np

from ..errors import UnreadableFilm
from .limits import check_extent

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# No detector has more pixels than the first figure, so a larger scan is averaged down.
_KEPT_WHOLE, _SHRUNK = 25e6, 12e6


def as_picture(samples: np.ndarray) -> np.ndarray:
    """Height x width, with any channels last."""
    if samples.dtype.kind not in "buif":
        raise UnreadableFilm(f"an array of {samples.dtype} is no picture")
    if samples.ndim == 3 and samples.shape[0] <= 4 < samples.shape[2]:
        samples = np.moveaxis(samples, 0, -1)
    if samples.ndim not in (2, 3) or (samples.ndim == 3 and not 1 <= samples.shape[2] <= 4):
        raise UnreadableFilm(
            f"an array of shape {samples.shape} is not one picture: "
            "expected height x width, with at most 4 channels"
        )
    check_extent(*samples.shape[:2])
    return samples


def to_grey(picture: np.ndarray) -> np.ndarray:
    """Float32 brightness stretched to 0..1, so that bit depth and scale no longer matter."""
    with np.errstate(all="ignore"):  # Overflow and NaN are reported below.
        picture = _shrink(picture)
        grey = _merge_channels(picture) if picture.ndim == 3 else picture
        darkest, brightest = np.float32(grey.min()), np.float32(grey.max())
        span = brightest - darkest
    if not np.isfinite(span):
        raise UnreadableFilm("some pixels are not finite numbers")
    if span == 0:
        raise UnreadableFilm("the picture is blank: every pixel has the same value")
    stretched = np.subtract(grey, darkest, dtype=np.float32, order="C")
    stretched /= span
    return stretched


def _shrink(picture: np.ndarray) -> np.ndarray:
    height, width = picture.shape[:2]
    if height * width <= _KEPT_WHOLE:
        return picture
    factor = math.ceil(math.sqrt(height * width / _SHRUNK))
    rows, columns = height // factor, width // factor
    total = np.zeros((rows, columns, *picture.shape[2:]), np.float32)
    for top, left in product(range(factor), repeat=2):
        total += picture[top::factor, left::factor][:rows, :columns]
    return total


def _merge_channels(samples: np.ndarray) -> np.ndarray:
    channels = samples.shape[2]
    grey = samples[..., 0]
    if channels >= 3 and any((grey != samples[..., other]).any() for other in (1, 2)):
        grey = samples[..., :3] @ _LUMA
    if channels in (2, 4):
        alpha = samples[..., -1]
        if alpha.min() != alpha.max():  # What is transparent becomes black, as on a viewer.
            grey = np.multiply(grey, alpha, dtype=np.float32)
    return grey
