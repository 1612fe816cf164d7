"""Drawing a film, and a heat map over it."""

import numpy as np
from PIL import Image

from ..films.film import Film, Region
from ..films.preprocessing import display_window
from .regions import smooth

# Points of matplotlib's "plasma". Lightness rises all the way, so colour-blind people can read it.
_COLOURS = [(13, 8, 135), (126, 3, 168), (204, 71, 120), (248, 149, 64), (240, 249, 33)]
# Heat below the first point is not drawn at all.
_OPACITY = {0.2: 0.0, 0.5: 0.45, 1.0: 0.55}


def colour_scale(steps: int = 256) -> np.ndarray:
    """RGBA rows for heat from 0 to 1."""
    heat = np.linspace(0, 1, steps)
    stops = np.linspace(0, 1, len(_COLOURS))
    colours = [np.interp(heat, stops, channel) for channel in zip(*_COLOURS, strict=True)]
    opacity = 255 * np.interp(heat, list(_OPACITY), list(_OPACITY.values()))
    return np.stack([*colours, opacity], axis=1).round().astype(np.uint8)


def legend_gradient() -> str:
    """The colour scale as CSS, for the legend beside an overlay."""
    stops = ", ".join(f"rgb({r} {g} {b} / {a / 255:.2f})" for r, g, b, a in colour_scale(11))
    return f"linear-gradient(to right, {stops}), #666"


_PALETTE = colour_scale().tobytes()


def draw_film(film: Film, size: int) -> Image.Image:
    """The film in grey and in its own proportions, `size` pixels on its long side."""
    import cv2  # Several times as quick as Pillow here, but too slow to import for a bare score.

    height, width = film.pixels.shape
    scale = size / max(height, width)
    target = max(1, round(width * scale)), max(1, round(height * scale))
    pixels = film.pixels
    while min(pixels.shape) > 2 * min(target):  # Linear sampling would alias beyond a half.
        even = pixels[: pixels.shape[0] // 2 * 2, : pixels.shape[1] // 2 * 2]
        pixels = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    black, white = display_window(film.interior)
    levels = np.asarray(cv2.resize(pixels, target), np.float32)
    levels -= black
    levels *= 255 / (white - black)
    return Image.fromarray(levels.clip(0, 255, out=levels).astype(np.uint8))


def heat_layer(heat: np.ndarray) -> Image.Image:
    """The map as a small, see-through picture, for a browser to stretch over its region."""
    return _coloured(_levels(heat))


def draw_heat(canvas: Image.Image, heat: np.ndarray, region: Region) -> Image.Image:
    """Paint `heat` over the region of `canvas` that it covers."""
    import cv2

    size = max(1, round(region.width * canvas.width)), max(1, round(region.height * canvas.height))
    levels = cv2.resize(_levels(heat), size)
    x, y, width, height = cv2.boundingRect((levels > 255 * min(_OPACITY)).view(np.uint8))
    if width:
        layer = _coloured(levels[y : y + height, x : x + width]).convert("RGBA")
        left, top = round(region.left * canvas.width), round(region.top * canvas.height)
        canvas.paste(layer, (left + x, top + y), layer)
    return canvas


def _levels(heat: np.ndarray) -> np.ndarray:
    return (255 * smooth(heat).clip(0, 1)).astype(np.uint8)


def _coloured(levels: np.ndarray) -> Image.Image:
    layer = Image.fromarray(levels)
    layer.putpalette(_PALETTE, "RGBA")
    return layer
