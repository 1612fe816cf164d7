"""From decoded samples of any depth and layout to one grey plane between 0 and 1."""

import numpy as np

from .errors import RefusedFilm, UnreadableFilm

MAX_PIXELS = 100_000_000
MIN_SIDE = 48
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def check_extent(height: int, width: int, frames: int = 1) -> None:
    """Judge a picture by its header, before any memory is spent on decoding it."""
    if frames > 1:
        raise RefusedFilm(f"it holds {frames} frames, and a chest film is one")
    if height * width > MAX_PIXELS:
        raise UnreadableFilm(
            f"{width} x {height} pixels is past the limit of {MAX_PIXELS // 10**6} megapixels"
        )
    if min(height, width) < MIN_SIDE:
        raise RefusedFilm(f"{width} x {height} pixels is too small to be a chest film")


def to_grey(samples: np.ndarray) -> np.ndarray:
    """Float32 brightness stretched to 0..1, so that bit depth and scale no longer matter."""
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
    with np.errstate(all="ignore"):  # Overflow and NaN are reported below.
        grey = _merge_channels(samples) if samples.ndim == 3 else samples
        darkest, brightest = np.float32(grey.min()), np.float32(grey.max())
        span = brightest - darkest
    if not np.isfinite(span):
        raise UnreadableFilm("some pixels are not finite numbers")
    if span == 0:
        raise UnreadableFilm("the picture is blank: every pixel has the same value")
    stretched = np.subtract(grey, darkest, dtype=np.float32, order="C")
    stretched /= span
    return stretched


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
