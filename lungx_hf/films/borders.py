"""Finding the film inside uniform borders, such as a viewer's surround or a scanner's margin."""

import numpy as np

_SAMPLES = 128  # Points tested along each line.
_STRAY = 2  # Samples ignored at each end of a line's range: dust, ringing, a thin marker.
_TOLERANCE = 0.03  # Spread of a uniform line, as a share of the film's range.
_FAR_BELOW = 0.3  # What is this much darker than the film is a label, and is passed over.
_MINOR = 0.25  # Content this much shorter than the film, and apart from it, is a caption.
_PASSES = 5

Span = tuple[int, int]


def find_interior(pixels: np.ndarray) -> tuple[Span, Span]:
    """The film's rows and columns.

    Rows are judged across the film's columns only, and the reverse, until neither changes. So a
    film is cut in the same place with and without a border around it.
    """
    rows, columns = (0, pixels.shape[0]), (0, pixels.shape[1])
    for _ in range(_PASSES):
        before = rows, columns
        rows = _content(pixels.take(_points(columns), axis=1), rows)
        columns = _content(pixels[_points(rows)].T.copy(), columns)
        if (rows, columns) == before:
            break
    return rows, columns


def middle(interior: tuple[Span, Span]) -> tuple[slice, slice]:
    """The central half of the rows and columns: lungs and heart, and neither air nor captions."""
    rows, columns = (slice(a + (b - a) // 4, b - (b - a) // 4) for a, b in interior)
    return rows, columns


def _points(span: Span) -> np.ndarray:
    return np.linspace(span[0], span[1] - 1, _SAMPLES).round().astype(np.intp)


def _content(samples: np.ndarray, current: Span) -> Span:
    """`samples` has a row for each line of the picture, and is sorted in place."""
    samples.sort(axis=1)
    low, high = samples[:, _STRAY], samples[:, -1 - _STRAY]
    # Deciles, so that burnt-in text far brighter than the film does not set the range.
    lows, highs = np.sort(low[slice(*current)]), np.sort(high[slice(*current)])
    decile = len(lows) // 10
    black, span = lows[decile], highs[-1 - decile] - lows[decile]
    if (labelled := np.flatnonzero(low < black - _FAR_BELOW * span)).size:
        label_ends = (samples[labelled] < black - _FAR_BELOW * span).sum(1)
        low = low.copy()
        low[labelled] = samples[labelled, np.minimum(label_ends + _STRAY, _SAMPLES - 1)]
    varied = high - low > _TOLERANCE * span
    edges = np.flatnonzero(np.diff(varied, prepend=False, append=False))
    if not len(edges):
        return current
    starts, ends = edges[::2], edges[1::2]
    major = ends - starts >= _MINOR * (ends - starts).max()
    return int(starts[major][0]), int(ends[major][-1])
