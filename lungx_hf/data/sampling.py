"""Which films a run draws, in what order, and each one as tensors."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from pydantic import PositiveFloat
from torch.utils.data import Dataset

from .boxes import box_mask, turn_boxes
from .cache import LEVELS
from .dice import DICE
from .label_rules import Selector
from .lung_masks import MASK_SIDE
from .preparation import PreparedFilms
from .schema import UNKNOWN


class Emphasis(Selector):
    """Films that match every given field are drawn `weight` times as often.

    They are also taught a main logit that is higher by `offset` (logit adjustment). Once the
    classes are well separated, a weight alone hardly moves the scores.
    """

    weight: PositiveFloat = 1
    offset: float = 0
    map_offset: float = 0  # The same for the strongest cells of the main finding's map.


def balancing_weights(table: pd.DataFrame, by_source: bool) -> np.ndarray:
    """Weights under which both classes, and within a class all its sources, count alike."""
    cells = table.groupby(["label", "source"] if by_source else "label").label.transform("size")
    weights = 1 / cells
    weights /= weights.groupby(table.label).transform("sum")
    return np.array(weights / weights.sum())


class Films(Dataset[dict[str, Any]]):
    """Some rows of the prepared films, read from the cache one at a time."""

    def __init__(self, prepared: PreparedFilms, rows: np.ndarray) -> None:
        self._findings = prepared.findings
        # A worker that is spawned gets the dataset as its file's name, but a column as a copy.
        self._squares = prepared.squares
        self._rows = rows
        columns = ["place", "labels", "boxes", "lungs", "region", "mirrored", "quarter_turns"]
        self._details = list(prepared.table.iloc[rows][columns].itertuples(index=False, name=None))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> dict[str, Any]:
        place, known, boxes, lungs, region, mirrored, turns = self._details[index]
        levels = np.frombuffer(self._squares.data.column("square")[place].as_buffer(), np.uint16)
        side = round(len(levels) ** 0.5)
        labels = np.array([known.get(name, UNKNOWN) for name in self._findings], np.float32)
        masks = np.zeros((len(labels) + 1, MASK_SIDE, MASK_SIDE), np.float32)
        for row, name in enumerate(self._findings):
            if name in boxes and labels[row] == 1:
                masks[row] = box_mask(
                    turn_boxes(boxes[name], mirrored, int(turns)), region, MASK_SIDE
                )
        if lungs is not None:
            masks[-1] = lungs / 255
        # A film without a finding is known to be clear of it everywhere; one with it needs boxes.
        drawn = [
            label == 0 or (label == 1 and name in boxes)
            for name, label in zip(self._findings, labels, strict=True)
        ]
        # Python's own floats would be batched as float64, which Apple's GPUs lack.
        return {
            "row": int(self._rows[index]),
            "square": torch.from_numpy(levels.reshape(1, side, side) / np.float32(LEVELS)),
            "labels": labels,
            "masks": masks,  # Each finding's boxes, then the lungs.
            "masks_known": np.array([*drawn, lungs is not None], np.float32),
        }


class Draws(Dataset[dict[str, Any]]):
    """A whole run as one sequence.

    Draw n depends on the seed and n alone, so a resumed run and a run on more processes see the
    same films with the same augmentation.
    """

    def __init__(
        self, films: Films, weights: np.ndarray, offsets: np.ndarray, per_epoch: int, seed: int
    ) -> None:
        self._films, self._weights, self._offsets = films, weights, offsets
        self._per_epoch, self._seed = per_epoch, seed
        self._epoch: tuple[int, np.ndarray] = (-1, np.empty(0))

    def __getitem__(self, draw: int) -> dict[str, Any]:
        epoch, place = divmod(draw, self._per_epoch)
        if self._epoch[0] != epoch:
            self._epoch = epoch, self._order(epoch)
        dice = np.random.default_rng([self._seed, 1, draw]).random(DICE, np.float32)
        film = self._epoch[1][place]
        return self._films[film] | {"dice": torch.from_numpy(dice), "offset": self._offsets[film]}

    def _order(self, epoch: int) -> np.ndarray:
        """Systematic sampling: each film is drawn within one of its expected number of times."""
        rng = np.random.default_rng([self._seed, 0, epoch])
        shuffled = rng.permutation(len(self._weights))
        bounds = np.cumsum(self._weights[shuffled])
        points = (np.arange(self._per_epoch) + rng.random()) / self._per_epoch * bounds[-1]
        return rng.permutation(shuffled[np.searchsorted(bounds, points)])
