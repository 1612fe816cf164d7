"""Distillation: what other checkpoints say of the very films that the student is shown."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ..checkpoints.locating import checkpoint
from ..errors import LungXError
from ..films.preprocessing import Preprocessing
from ..models.loading import load_classifier
from ..models.modeling_classifier import strongest_cells
from .losses import bce, softened_bce
from .models import model_input

_STRONGEST_WEIGHT = 0.5


class Teachers:
    """Where several report a finding, the student learns the mean of their logits."""

    def __init__(self, names: Sequence[str], taught: list[str]) -> None:
        self._models = [load_classifier(checkpoint(name)) for name in names]
        for name, model in zip(names, self._models, strict=True):
            if not set(model.findings) & set(taught):
                raise LungXError(f"the teacher {name} reports none of {', '.join(taught)}")
        known = {finding for model in self._models for finding in model.findings}
        self._findings = [finding for finding in taught if finding in known]
        self.places = [taught.index(finding) for finding in self._findings]

    def losses(
        self, films: Tensor, logits: Tensor, maps: Tensor | None, map_weight: float
    ) -> Tensor:
        """A column for each of `places`. `maps` are the student's, if it is to learn theirs."""
        their_logits, their_maps = self._opinions(films, None if maps is None else maps.shape[2:])
        columns = []
        for place, finding in zip(self.places, self._findings, strict=True):
            loss = bce(logits[:, place], torch.stack(their_logits[finding]).mean(0).sigmoid())
            if maps is not None and their_maps[finding]:
                ours, theirs = maps[:, [place]], torch.cat(their_maps[finding], 1)
                cells = softened_bce(ours[:, 0], theirs.mean(1)).mean((1, 2))
                peak = softened_bce(strongest_cells(ours)[:, 0], strongest_cells(theirs).mean(1))
                loss = loss + map_weight * (cells + _STRONGEST_WEIGHT * peak)
            columns.append(loss)
        return torch.stack(columns, 1)

    @torch.no_grad()
    def _opinions(
        self, films: Tensor, grid: Sequence[int] | None
    ) -> tuple[dict[str, list[Tensor]], dict[str, list[Tensor]]]:
        """Each reads the films at its own size, and draws on the student's grid."""
        logits, maps = defaultdict(list), defaultdict(list)
        for model in self._models:
            preprocessing = Preprocessing.from_config(vars(model.config))
            resized = _resize(films, [preprocessing.image_size] * 2)
            if model.device != films.device:
                model.to(films.device, memory_format=torch.channels_last)
            output = model(model_input(resized, preprocessing))
            for finding, column in zip(model.findings, output.logits.float().T, strict=True):
                logits[finding].append(column)
            if grid and "evidence" in model.config.explanations:
                drawn = output.evidence_logits.float()
                drawn = _resize(drawn.reshape(len(films), -1, *drawn.shape[-2:]), grid)
                for finding, own in zip(model.findings, drawn.split(1, 1), strict=True):
                    maps[finding].append(own)
        return logits, maps


def _resize(planes: Tensor, size: Sequence[int]) -> Tensor:
    return functional.interpolate(planes, tuple(size), mode="bilinear", antialias=True)
