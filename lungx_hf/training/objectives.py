"""What a run teaches. The loop is the same for findings and for the film check."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn
from torch.nn import functional

from ..data.dice import Dice
from ..data.schema import UNKNOWN
from ..evaluation.metrics import point_metrics
from ..films.preprocessing import Preprocessing
from .losses import bce_and_focal, evidence_loss, gate_loss, mask_loss
from .models import model_input
from .recipe import Recipe
from .teachers import Teachers

Batch = dict[str, Tensor]
Metrics = dict[str, float | None]


class Objective(ABC):
    in_eval_mode = False  # Without dropout, and with batch norm's statistics as they were.

    def __init__(self, recipe: Recipe, preprocessing: Preprocessing) -> None:
        self.recipe = recipe
        self.preprocessing = preprocessing

    @abstractmethod
    def train_step(self, model: nn.Module, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The loss, the logits and the labels of one augmented batch."""

    @abstractmethod
    def score(self, model: nn.Module, batch: Batch) -> tuple[Tensor, Tensor]:
        """The logits and the labels of one batch as prediction would see it."""

    @abstractmethod
    def metrics(self, logits: np.ndarray, labels: np.ndarray) -> Metrics:
        """At least `loss`, and whatever the recipe selects by."""


class Findings(Objective):
    """`taught` are the first of the model's findings. Any others imitate those of `parent`."""

    def __init__(
        self,
        recipe: Recipe,
        preprocessing: Preprocessing,
        taught: list[str],
        parent: Callable[[Tensor], Any] | None = None,
        parent_outlines: bool = False,
        autocast: Callable[[], AbstractContextManager[Any]] = nullcontext,
    ) -> None:
        super().__init__(recipe, preprocessing)
        self.taught, self._parent, self._parent_outlines = taught, parent, parent_outlines
        self.in_eval_mode = parent is not None
        self._teachers = Teachers(recipe.teachers, taught) if recipe.teachers else None
        self._autocast = autocast

    def train_step(self, model: nn.Module, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        recipe, labels = self.recipe, batch["labels"]
        films, masks = recipe.augmentation(
            batch["square"], batch["masks"], Dice(batch["dice"]), self.preprocessing.image_size
        )
        pixels = model_input(films, self.preprocessing)
        output = model(pixels, output_gates=recipe.gate_weight > 0)
        targets = labels.clamp(min=0)
        logits = output["logits"][:, : len(self.taught)].float()
        offsets, map_offsets = functional.pad(
            batch["offset"].T[..., None], (0, len(self.taught) - 1)
        )
        weights = self._weights(targets) * (labels != UNKNOWN)
        losses = weights * bce_and_focal(
            logits - offsets, targets, recipe.focal_weight, recipe.focal_gamma
        )
        maps = None
        if "evidence_logits" in output:
            maps = output["evidence_logits"].float()
            maps = maps.reshape(len(maps), -1, *maps.shape[-2:])[:, : len(self.taught)]
            evidence = evidence_loss(
                maps, masks[:, :-1], batch["masks_known"][:, :-1], targets, map_offsets
            )
            losses = losses + recipe.evidence_weight * weights * evidence
        if self._teachers:
            losses = self._with_teachers(self._teachers, losses, films, logits, maps)
        loss = losses.sum(1)
        if "lung_logits" in output:
            outline, known = output["lung_logits"].float()[:, None], batch["masks_known"][:, -1]
            loss = loss + recipe.lung_weight * known * mask_loss(outline, masks[:, -1:])[:, 0]
            if "gates" in output:  # Where a film has no mask, the model's own outline serves.
                own = functional.interpolate(outline.detach(), masks.shape[-2:]).sigmoid()
                lungs = torch.where(known[:, None, None, None] > 0, masks[:, -1:], own)
                loss = loss + recipe.gate_weight * gate_loss(output["gates"], lungs)
        if self._parent is not None:
            loss = loss + recipe.keep_weight * self._drift(
                output, pixels, batch["masks_known"][:, -1]
            )
        # A mean over films adds up alike across devices and accumulation.
        return loss.mean(), logits, labels

    def _drift(self, output: Any, pixels: Tensor, lungs_known: Tensor) -> Tensor:
        """How far all that gets no labels has moved from the parent: scores, maps and the lungs."""
        assert self._parent is not None
        kept = slice(len(self.taught), None)
        with torch.no_grad(), self._autocast():
            before = self._parent(pixels)
        drift = torch.zeros_like(lungs_known)
        if output["logits"].shape[1] > len(self.taught):
            for name in ("logits", "evidence_logits"):
                if name in output:
                    moved = (output[name] - before[name])[:, kept]
                    drift = drift + moved.float().square().flatten(1).mean(1)
        if self._parent_outlines:
            moved = output["lung_logits"].float().sigmoid() - before["lung_logits"].sigmoid()
            drift = drift + (1 - lungs_known) * moved.square().mean((1, 2))
        return drift

    def _weights(self, targets: Tensor) -> Tensor:
        """Sampling cannot balance every finding, so the others' rare positives weigh more."""
        recipe = self.recipe
        weights = recipe.other_findings_weight * (1 + (recipe.other_positives_weight - 1) * targets)
        weights[:, 0] = 1
        return weights

    def _with_teachers(
        self, teachers: Teachers, losses: Tensor, films: Tensor, logits: Tensor, maps: Tensor | None
    ) -> Tensor:
        recipe, places, mixed = self.recipe, teachers.places, losses.clone()
        with self._autocast():
            soft = teachers.losses(films, logits, maps, recipe.evidence_weight)
        soft = soft * self._weights(torch.zeros_like(logits))[:, places]
        mixed[:, places] = losses[:, places].lerp(soft, recipe.teacher_weight)
        return mixed

    def score(self, model: nn.Module, batch: Batch) -> tuple[Tensor, Tensor]:
        pixels = model_input(self.preprocessing.crop(batch["square"]), self.preprocessing)
        return model(pixels)["logits"].float(), batch["labels"]

    def metrics(self, logits: np.ndarray, labels: np.ndarray) -> Metrics:
        """The main finding's figures, each other's AUC, and the loss over every known label."""
        known, logits = labels != UNKNOWN, logits[:, : len(self.taught)]
        losses = np.logaddexp(0, logits) - labels * logits
        main, *others = (
            point_metrics(label[kept], expit(logit[kept].astype(float)), 0.5) if kept.any() else {}
            for label, logit, kept in zip(labels.T, logits.T, known.T, strict=True)
        )
        aucs = {
            f"auc/{name}": each.get("auc")
            for name, each in zip(self.taught[1:], others, strict=True)
        }
        return {"loss": float(losses[known].mean())} | main | aucs
