"""The standard's greyscale pipeline (PS3.3 C.11, PS3.4 N.2): modality, VOI, then presentation.

pydicom's own functions wrap the indices of an 8-bit table, and know no 12-bit one.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..errors import UnreadableFilm
from .borders import find_interior, middle
from .dicom_values import LookupTable, numbers, word

Curve = Callable[[np.ndarray], np.ndarray]

# The share of the chest's middle that may be clipped. Without a straight window the film only
# loses some contrast, which is stretched anyway; without a curve it looks quite different.
_CLIPPED_BY_A_WINDOW, _CLIPPED_BY_A_CURVE = 0.02, 0.1
_SAMPLE_SIDE = 128
_BAND = 64  # Rows mapped at once, so that no temporary has the size of the film.


class _Voi(NamedTuple):
    """A curve onto 0..1, the inputs that it tells apart, and the share that may lie beyond."""

    curve: Curve
    low: float
    high: float
    tolerated: float


def brightness(stored: np.ndarray, dataset: Any, hidden: np.ndarray | None) -> np.ndarray:
    """What a viewer shows, with bones bright, on any scale."""
    curve = _whole_curve(stored, dataset, hidden)
    if stored.dtype.kind != "f" and stored.itemsize <= 2:
        # Mapping each stored value once is many times quicker than mapping each pixel.
        values = np.arange(int(stored.min()), int(stored.max()) + 1)
        shown = curve(values)
        steps = np.diff(shown)
        if len(steps) and steps[0] and np.ptp(steps) < 1e-6 * abs(steps[0]):
            return stored if steps[0] > 0 else ~stored  # Of a line only the direction counts.
        table = np.zeros(2**16, np.float32)
        table[values] = shown
        curve = table.__getitem__
    mapped = np.empty(stored.shape, np.float32)
    for top in range(0, len(stored), _BAND):
        mapped[top : top + _BAND] = curve(stored[top : top + _BAND])
    return mapped


def _whole_curve(stored: np.ndarray, dataset: Any, hidden: np.ndarray | None) -> Curve:
    modality, possible = _modality(stored, dataset)
    voi = _first_usable_voi(stored, dataset, hidden, modality, possible[0] < 0)
    if table := next(_tables(dataset, "PresentationLUTSequence", False), None):
        voi = voi or _ramp(*possible)
        return lambda values: table.map(voi(modality(values)) * (len(table.entries) - 1))
    # MONOCHROME1 and INVERSE state one fact twice, so together they invert once.
    inverted = (
        word(dataset, "PhotometricInterpretation") == "MONOCHROME1"
        or word(dataset, "PresentationLUTShape") == "INVERSE"
    )
    sign = -1 if inverted else 1
    return lambda values: sign * (voi(modality(values)) if voi else modality(values))


def _modality(stored: np.ndarray, dataset: Any) -> tuple[Curve, tuple[float, float]]:
    """The curve, and the least and the greatest value that it could give."""
    signed = stored.dtype.kind != "u"
    if dataset.get("ModalityLUTSequence"):
        if not (table := next(_tables(dataset, "ModalityLUTSequence", signed), None)):
            raise UnreadableFilm("its modality lookup table is damaged or cut off")
        return table.map, (0, 2**table.bits - 1)
    slope = (numbers(dataset, "RescaleSlope") or [1])[0] or 1
    intercept = (numbers(dataset, "RescaleIntercept") or [0])[0]

    def rescale(values: np.ndarray) -> np.ndarray:
        return values.astype(float) * slope + intercept

    levels = 2 ** int(dataset.get("BitsStored") or 16)
    ends = rescale(np.array([0, levels - 1]) - signed * levels // 2)
    return rescale, (ends.min(), ends.max())


def _first_usable_voi(
    stored: np.ndarray, dataset: Any, hidden: np.ndarray | None, modality: Curve, signed: bool
) -> Curve | None:
    """Exports carry windows of no width, off the data, or set for the spine alone."""
    chest = None
    for voi in _vois(dataset, signed):
        chest = modality(_middle_of_the_chest(stored, hidden)) if chest is None else chest
        clipped = np.count_nonzero((chest < voi.low) | (chest > voi.high))
        if clipped <= voi.tolerated * chest.size:
            return voi.curve
    return None


def _middle_of_the_chest(stored: np.ndarray, hidden: np.ndarray | None) -> np.ndarray:
    step = max(1, min(stored.shape) // _SAMPLE_SIDE)
    sample = stored[::step, ::step].astype(float)
    visible = np.ones(sample.shape, bool) if hidden is None else ~hidden[::step, ::step]
    place = middle(find_interior(np.where(visible, sample, 0)))
    return sample[place][visible[place]]


def _vois(dataset: Any, signed: bool) -> Iterator[_Voi]:
    for table in _tables(dataset, "VOILUTSequence", signed):
        scaled = table._replace(entries=table.entries / (2**table.bits - 1 or 1))
        yield _Voi(scaled.map, *table.distinguished, _CLIPPED_BY_A_CURVE)
    function = word(dataset, "VOILUTFunction")
    centres, widths = numbers(dataset, "WindowCenter"), numbers(dataset, "WindowWidth")
    for centre, width in zip(centres, widths, strict=False):
        low, high = centre - width / 2, centre + width / 2 - (function != "LINEAR_EXACT")
        if function == "SIGMOID" and width > 0:
            yield _Voi(_sigmoid(centre, width), centre - width, centre + width, _CLIPPED_BY_A_CURVE)
        elif high > low:
            yield _Voi(_ramp(low, high), low, high, _CLIPPED_BY_A_WINDOW)


def _ramp(low: float, high: float) -> Curve:
    return lambda values: np.clip((values - low) / (high - low), 0, 1)


def _sigmoid(centre: float, width: float) -> Curve:
    return lambda values: (1 + np.tanh(2 * (values - centre) / width)) / 2


def _tables(dataset: Any, keyword: str, signed_input: bool) -> Iterator[LookupTable]:
    little_endian = dataset.file_meta.TransferSyntaxUID.is_little_endian
    items = dataset.get(keyword) or []
    return filter(None, (LookupTable.read(item, signed_input, little_endian) for item in items))
