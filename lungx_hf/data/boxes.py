"""Boxes, which follow a film through correction and trimming."""

from collections.abc import Iterable, Sequence

import numpy as np

Box = Sequence[float]  # x, y, width, height as fractions of the picture


def turn_boxes(boxes: Iterable[Box], mirrored: bool, quarter_turns: int) -> list[Box]:
    """The boxes of a film that was given this `Orientation`."""
    turned = [(1 - b[0] - b[2], *b[1:]) if mirrored else b for b in boxes]
    for _ in range(quarter_turns):
        turned = [(y, 1 - x - width, height, width) for x, y, width, height in turned]
    return turned


def contains(boxes: Iterable[Box], point: Sequence[float]) -> bool:
    return any(x <= point[0] <= x + w and y <= point[1] <= y + h for x, y, w, h in boxes)


def box_mask(boxes: Iterable[Box], region: Box, side: int) -> np.ndarray:
    """The share of each cell of a grid over `region` that a box covers."""
    left, top, width, height = region
    edges = np.arange(side, dtype=np.float32)

    def coverage(start: float, length: float) -> np.ndarray:
        return np.clip(
            np.minimum(edges + 1, (start + length) * side) - np.maximum(edges, start * side), 0, 1
        )

    mask = np.zeros((side, side), np.float32)
    for x, y, w, h in boxes:
        mask += np.outer(
            coverage((y - top) / height, h / height), coverage((x - left) / width, w / width)
        )
    return mask.clip(0, 1)
