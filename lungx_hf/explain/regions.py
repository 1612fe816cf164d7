"""From a heat map to boxes, each with its side and zone."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image

from ..films.film import Region

GRID = 112
_OUTLINE = 0.5  # A region ends where the heat falls to this share of the map's peak.
_WEAKEST = 0.65  # A further region needs this share of the peak.
_MOST_REGIONS = 4
_BOTH_SIDES = 0.3  # With this share of its heat on the other side, a region has no side.
_REACH = 0.12  # How far a region may lie outside a lung and still be its, as an effusion does.

Side = Literal["left", "right"]
Zone = Literal["upper", "middle", "lower"]
_ZONES: tuple[Zone, ...] = ("upper", "middle", "lower")


@dataclass(frozen=True)
class Place:
    """`box` is x, y, width and height, as fractions of the upright picture.

    `side` is the patient's, so `right` is on the picture's left. `zone` is a third of that lung.
    """

    box: list[float]
    side: Side | None = None
    zone: Zone | None = None

    @property
    def words(self) -> str:
        return " ".join(filter(None, [self.side, self.zone and f"{self.zone} zone"]))


class _Lung(NamedTuple):
    top: int
    bottom: int
    left: int
    right: int


def smooth(cells: np.ndarray) -> np.ndarray:
    return np.asarray(Image.fromarray(cells).resize((GRID, GRID), Image.Resampling.BICUBIC))


def find_peak(heat: np.ndarray, region: Region) -> tuple[float, float] | None:
    """The strongest point as fractions of the picture; an empty map has none."""
    if not heat.any():
        return None
    place = np.array(divmod(int(smooth(heat).argmax()), GRID))
    # Past the outermost cells' centres there is only interpolation's overshoot.
    edge = 0.5 / np.array(heat.shape)
    y, x = np.clip((place + 0.5) / GRID, edge, 1 - edge).tolist()
    return region.left + region.width * x, region.top + region.height * y


def find_places(
    heat: np.ndarray, region: Region, lungs: np.ndarray | None, sides_known: bool
) -> list[Place]:
    """The map's regions, the strongest first. `heat` and `lungs` both cover `region`."""
    import cv2  # Too slow to import for a film with nothing flagged.

    levels = smooth(heat)
    if not levels.max() > 0:
        return []
    count, parts, extents, _ = cv2.connectedComponentsWithStats(
        (levels >= _OUTLINE * levels.max()).view(np.uint8)
    )
    peaks = {part: levels[parts == part].max() for part in range(1, count)}
    mask, places = None if lungs is None else smooth(lungs) > 0.5, []
    for part in sorted(peaks, key=peaks.__getitem__, reverse=True)[:_MOST_REGIONS]:
        if peaks[part] >= _WEAKEST * levels.max():
            x, y, width, height = (extents[part, :4] / GRID).tolist()
            box = [region.left + x * region.width, region.top + y * region.height]
            box += [width * region.width, height * region.height]
            side, zone = _locate(levels * (parts == part), mask)
            places.append(Place(box, side if sides_known else None, zone))
    return places


def over_the_picture(cells: np.ndarray, region: Region, shape: tuple[int, ...]) -> np.ndarray:
    """A mask of `shape` from the probabilities of cells that cover `region`."""
    left, top = round(region.left * shape[1]), round(region.top * shape[0])
    mask = np.zeros(shape, bool)
    inside = mask[
        top : top + round(region.height * shape[0]), left : left + round(region.width * shape[1])
    ]
    inside[:] = (
        np.asarray(Image.fromarray(cells).resize(inside.shape[::-1], Image.Resampling.BILINEAR))
        > 0.5
    )
    return mask


def outlines(cells: np.ndarray, region: Region) -> list[np.ndarray]:
    """The edge of each part of a mask, as rows of x and y in fractions of the picture."""
    import cv2

    side = 4 * GRID
    mask = cv2.resize(cells, (side, side), interpolation=cv2.INTER_CUBIC) > 0.5
    edges, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    corners = (cv2.approxPolyDP(edge, 1, closed=True)[:, 0] + 0.5 for edge in edges)
    return [
        (region.left, region.top) + each / side * (region.width, region.height) for each in corners
    ]


def _locate(heat: np.ndarray, mask: np.ndarray | None) -> tuple[Side | None, Zone | None]:
    if mask is None or not mask.any():
        return None, None
    midline = _midline(mask)
    share = heat[:, :midline].sum() / heat.sum()
    side: Side | None = None if _BOTH_SIDES < share < 1 - _BOTH_SIDES else "left"
    if side and share > 0.5:
        side = "right"
    on_side = {"right": np.arange(GRID) < midline, "left": np.arange(GRID) >= midline}
    own = mask & on_side[side] if side else mask
    if not own.any():  # A lung that is white throughout may have no outline.
        return side, None
    rows, columns = (np.flatnonzero(own.any(axis)) for axis in (1, 0))
    lung = _Lung(rows[0], rows[-1] + 1, columns[0], columns[-1] + 1)
    y, x = (np.average(np.arange(GRID) + 0.5, weights=heat.sum(axis)) for axis in (1, 0))
    if max(lung.top - y, y - lung.bottom, lung.left - x, x - lung.right) > _REACH * GRID:
        return None, None
    return side, _ZONES[int(np.clip(3 * (y - lung.top) / (lung.bottom - lung.top), 0, 2))]


def _midline(mask: np.ndarray) -> int:
    """The column between the lungs, or the picture's middle if only one was found."""
    heights = mask.sum(0)
    depth = np.minimum(np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1])
    gap = depth - heights
    if gap.max() < 0.25 * heights.max():
        return GRID // 2
    return int(np.flatnonzero(gap == gap.max()).mean() + 0.5)
