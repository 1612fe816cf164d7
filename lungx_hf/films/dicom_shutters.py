"""The pixels that a DICOM header says are not the film: padding, and what shutters hide."""

from contextlib import suppress
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from .dicom_values import as_stored, numbers

_EDGES = ("LeftVertical", "RightVertical", "UpperHorizontal", "LowerHorizontal")
_LEAST_VISIBLE = 0.02  # A shutter or padding that leaves less than this share is a mistake.


def hidden_pixels(stored: np.ndarray, dataset: Any) -> np.ndarray | None:
    """Several shutters act together, and leave what lies inside them all (PS3.3 C.7.6.11)."""
    shapes, hidden = str(dataset.get("ShutterShape") or "").upper(), None
    for find in (_padding, *(find for shape, find in _SHUTTERS.items() if shape in shapes)):
        # As in a viewer, a shutter whose elements are missing or damaged hides nothing.
        with suppress(ValueError, IndexError, AttributeError, KeyError, OverflowError):
            found = find(stored, dataset)
            if (
                found is not None
                and 0 < np.count_nonzero(found) < (1 - _LEAST_VISIBLE) * found.size
            ):
                hidden = found if hidden is None else hidden | found
    return None if hidden is None or hidden.all() else hidden


def _padding(stored: np.ndarray, dataset: Any) -> np.ndarray | None:
    """Stored values, before any table or rescale (PS3.3 C.7.5.1.1.2)."""
    kind = {"float32": "Float", "float64": "DoubleFloat"}.get(stored.dtype.name, "")
    ends = numbers(dataset, f"{kind}PixelPaddingValue")
    if not ends or stored.ndim > 2:
        return None
    ends += numbers(dataset, f"{kind}PixelPaddingRangeLimit")
    if not kind:
        ends = [as_stored(end % 2**16, stored.dtype.kind == "i") for end in ends]
    return (stored >= min(ends)) & (stored <= max(ends))


def _places(stored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns as the standard counts them, from 1."""
    return np.arange(1, stored.shape[0] + 1)[:, None], np.arange(1, stored.shape[1] + 1)


def _rectangle(stored: np.ndarray, dataset: Any) -> np.ndarray:
    left, right, top, bottom = (numbers(dataset, f"Shutter{edge}Edge")[0] for edge in _EDGES)
    rows, columns = _places(stored)
    return ((rows < top) | (rows > bottom)) | ((columns < left) | (columns > right))


def _circle(stored: np.ndarray, dataset: Any) -> np.ndarray:
    row, column = numbers(dataset, "CenterOfCircularShutter")
    [radius] = numbers(dataset, "RadiusOfCircularShutter")
    # The radius is counted along a row, and pixels need not be square.
    keywords = ("PixelAspectRatio", "ImagerPixelSpacing", "PixelSpacing")
    sizes = (numbers(dataset, keyword) for keyword in keywords)
    tall, wide = next((size for size in sizes if size and min(size) > 0), (1, 1))
    rows, columns = _places(stored)
    return (columns - column) ** 2 > radius**2 - ((rows - row) * tall / wide) ** 2


def _polygon(stored: np.ndarray, dataset: Any) -> np.ndarray:
    vertices = np.reshape(numbers(dataset, "VerticesOfThePolygonalShutter"), (-1, 2))
    if len(vertices) < 3:
        raise ValueError("a polygon has at least three vertices")
    outside = Image.new("1", (stored.shape[1], stored.shape[0]), 1)
    ImageDraw.Draw(outside).polygon([(column - 1, row - 1) for row, column in vertices], 0)
    return np.asarray(outside) != 0


def _bitmap(stored: np.ndarray, dataset: Any) -> np.ndarray:
    """An overlay plane of the film's own size (PS3.3 C.7.6.15)."""
    return dataset.overlay_array(dataset.ShutterOverlayGroup).reshape(stored.shape[:2]) != 0


_SHUTTERS = {
    "RECTANGULAR": _rectangle,
    "CIRCULAR": _circle,
    "POLYGONAL": _polygon,
    "BITMAP": _bitmap,
}
