"""Teaching the film check. Here the default finding marks the frontal chest films."""

from pathlib import Path

import numpy as np
import torch
from scipy.special import log_softmax
from torch import Tensor, nn
from torch.nn import functional

from ..data.collections import load_other_pictures
from ..data.dice import Dice
from ..data.schema import Collection
from ..errors import LungXError
from ..films.film_check import OTHER, POSES
from ..findings import DEFAULT_FINDING
from .models import model_input
from .objectives import Batch, Metrics, Objective
from .recipe import Recipe

_SPOILT_SHARE = 0.35
_WHITE_SURROUND_SHARE = 0.3
_WHITE_OUT_SHARE = 0.15


def relabel(collections: list[Collection], recipe: Recipe) -> list[Collection]:
    """The chest films as one class, and the recipe's other pictures as the other."""
    if not recipe.other_pictures:
        raise LungXError("the film check needs --other-pictures DIR, with a folder for each kind")
    for collection in collections:
        films = collection.films.remove_columns(["present", "absent"])
        films = films.add_column("present", [[DEFAULT_FINDING]] * len(films))
        collection.films = films.add_column("absent", [[]] * len(films))
    others = load_other_pictures(Path(recipe.other_pictures).absolute())
    kinds = others.table().source
    if recipe.leave_out and recipe.leave_out not in set(kinds):
        raise LungXError(f"leave_out is {recipe.leave_out!r}: expected one of {sorted(set(kinds))}")
    others.films = others.films.select(np.flatnonzero(kinds != recipe.leave_out))
    return [*collections, others]


class FilmPose(Objective):
    def train_step(self, model: nn.Module, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        dice, squares = Dice(batch["dice"]), batch["square"]
        poses = dice.between(0, len(POSES)).flatten().long()
        # The real other pictures are few. Spoilt films teach that chest texture is not enough.
        spoilt = dice.chance(_SPOILT_SHARE).flatten()
        ways = dice.between(0, len(_SPOILERS)).flatten().long()
        for index in spoilt.nonzero().flatten():
            squares[index] = _SPOILERS[ways[index]](squares[index])
        whitened = dice.chance(_WHITE_OUT_SHARE) & ~spoilt[:, None, None, None]
        squares = torch.where(whitened, _white_out(squares, dice), squares)
        # Augmented as a negative, a film gets the white surround of a collimated exposure.
        white = dice.chance(_WHITE_SURROUND_SHARE)
        squares = torch.where(white, 1 - squares, squares)
        films, _ = self.recipe.augmentation(squares, batch["masks"], dice, squares.shape[-1])
        films = torch.where(white, 1 - films, films)
        logits, labels = self._classify(model, films, poses, (batch["labels"][:, 0] == 1) & ~spoilt)
        return functional.cross_entropy(logits, labels), logits, labels

    def score(self, model: nn.Module, batch: Batch) -> tuple[Tensor, Tensor]:
        return self._classify(
            model, batch["square"], batch["row"] % len(POSES), batch["labels"][:, 0] == 1
        )

    def _classify(
        self, model: nn.Module, films: Tensor, poses: Tensor, is_chest: Tensor
    ) -> tuple[Tensor, Tensor]:
        posed = [
            (1 - film if POSES[pose][1] else film).rot90(POSES[pose][0], (1, 2))
            for film, pose in zip(films, poses.tolist(), strict=True)
        ]
        logits = model(model_input(torch.stack(posed), self.preprocessing))["logits"]
        return logits.float(), torch.where(is_chest, poses, OTHER)

    def metrics(self, logits: np.ndarray, labels: np.ndarray) -> Metrics:
        labels = labels.ravel().astype(int)
        chosen = log_softmax(logits, axis=1)[np.arange(len(labels)), labels]
        return {
            "loss": float(-chosen.mean()),
            "accuracy": float((logits.argmax(1) == labels).mean()),
        }


def _white_out(squares: Tensor, dice: Dice) -> Tensor:
    """The sickest lungs are as bright as the heart, so that only the bones show a chest."""
    surround = functional.adaptive_avg_pool2d(squares, 12)
    surround = functional.interpolate(surround, squares.shape[-2:], mode="bicubic")
    lifted = squares + dice.between(0.6, 1) * (0.8 - surround)
    return (0.8 + (lifted - 0.8) * dice.between(1, 2.5)).clamp(0, 1)


def _uniform(low: float, high: float) -> float:
    return low + (high - low) * torch.rand(()).item()


def _crop(square: Tensor, left: float, top: float, width: float, height: float) -> Tensor:
    side = square.shape[-1]
    rows = slice(int(top * side), int((top + height) * side))
    part = square[None, :, rows, int(left * side) : int((left + width) * side)]
    part = functional.interpolate(part, (side, side), mode="bilinear")[0]
    return (part - part.min()) / (part.max() - part.min() + 1e-6)


def _one_lung(square: Tensor) -> Tensor:
    """Half a chest looks much like a side view."""
    width = _uniform(0.35, 0.55)
    half = square.flip(2) if _uniform(0, 1) < 0.5 else square
    return _crop(half, _uniform(0, 0.58 - width), 0, width, 1)


def _upper_or_lower_half(square: Tensor) -> Tensor:
    height = _uniform(0.35, 0.54)
    return _crop(square, 0, 0 if _uniform(0, 1) < 0.7 else 1 - height, 1, height)


def _close_up(square: Tensor) -> Tensor:
    width, height = _uniform(0.15, 0.45), _uniform(0.15, 0.45)
    return _crop(square, _uniform(0, 1 - width), _uniform(0, 1 - height), width, height)


def _shoulders_or_belly(square: Tensor) -> Tensor:
    height = _uniform(0.15, 0.3)
    return _crop(square, 0, 0 if _uniform(0, 1) < 0.5 else 1 - height, 1, height)


def _jigsaw(square: Tensor) -> Tensor:
    pieces = [piece for row in square.chunk(4, 1) for piece in row.chunk(4, 2)]
    rows = torch.randperm(16).view(4, 4).tolist()
    return torch.cat([torch.cat([pieces[index] for index in row], 2) for row in rows], 1)


def _swirl(square: Tensor) -> Tensor:
    """A smooth warp that keeps the texture of a radiograph and none of its anatomy."""
    coarse = 2.2 * torch.rand(1, 2, 4, 4, device=square.device) - 1.1
    grid = functional.interpolate(coarse, square.shape[-2:], mode="bicubic").permute(0, 2, 3, 1)
    return functional.grid_sample(square[None], grid, align_corners=False)[0]


def _blobs(square: Tensor) -> Tensor:
    cells = round(2 ** _uniform(1.5, 7))
    noise = torch.rand(1, 1, cells, cells, device=square.device)
    return functional.interpolate(noise, square.shape[-2:], mode="bicubic")[0].clamp(0, 1)


_SPOILERS = (
    *[_one_lung, _upper_or_lower_half] * 3,
    _close_up,
    _shoulders_or_belly,
    _jigsaw,
    _swirl,
    _blobs,
)
