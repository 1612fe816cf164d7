"""What a run teaches. The loop is the same for a pneumonia classifier and for the film check."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import expit
from torch import Tensor, nn
from torch.nn import functional

from ..checkpoints.locating import checkpoint
from ..data.augmentation import Dice
from ..data.sampling import balancing_weights
from ..evaluation.calibration import calibrate
from ..evaluation.metrics import point_metrics
from ..films.preprocessing import Preprocessing
from ..models.loading import load_classifier
from .losses import bce_and_focal, evidence_loss
from .recipe import Recipe

Batch = dict[str, Tensor]
Metrics = dict[str, float | None]


class Objective(ABC):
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

    def finish(self, model: Any, logits: np.ndarray, validation: pd.DataFrame) -> np.ndarray:
        """Fit anything that is stored with the best weights. Returns the logits after that."""
        return logits


def model_input(squares: Tensor, preprocessing: Preprocessing) -> Tensor:
    pixels = preprocessing.normalize(squares).expand(-1, 3, -1, -1)
    return pixels.contiguous(memory_format=torch.channels_last)


class Pneumonia(Objective):
    def __init__(self, recipe: Recipe, preprocessing: Preprocessing) -> None:
        super().__init__(recipe, preprocessing)
        self._teacher = load_classifier(checkpoint(recipe.teacher)) if recipe.teacher else None

    def train_step(self, model: nn.Module, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        recipe, labels = self.recipe, batch["label"].float()
        films, masks = recipe.augmentation(
            batch["square"], batch["mask"], Dice(batch["dice"]), self.preprocessing.image_size
        )
        output = model(model_input(films, self.preprocessing))
        logits = output["logits"][:, 0].float()
        loss = bce_and_focal(
            logits - batch["offset"], labels, recipe.focal_weight, recipe.focal_gamma
        )
        if self._teacher is not None:
            taught = functional.binary_cross_entropy_with_logits(logits, self._teach(films))
            loss = (1 - recipe.teacher_weight) * loss + recipe.teacher_weight * taught
        if "evidence_logits" in output:
            evidence = output["evidence_logits"].float()
            known = batch["mask_known"].float()
            loss = loss + recipe.evidence_weight * evidence_loss(evidence, masks, known, labels)
        return loss, logits, labels

    @torch.no_grad()
    def _teach(self, films: Tensor) -> Tensor:
        """The teacher's probability for the same augmented films, at its own size."""
        assert self._teacher is not None
        preprocessing = Preprocessing.from_config(vars(self._teacher.config))
        films = functional.interpolate(
            films, preprocessing.image_size, mode="bilinear", antialias=True
        )
        teacher = self._teacher.to(films.device)
        return teacher(model_input(films, preprocessing)).logits[:, 0].sigmoid()

    def score(self, model: nn.Module, batch: Batch) -> tuple[Tensor, Tensor]:
        pixels = model_input(self.preprocessing.crop(batch["square"]), self.preprocessing)
        return model(pixels)["logits"][:, 0].float(), batch["label"]

    def metrics(self, logits: np.ndarray, labels: np.ndarray) -> Metrics:
        loss = float(np.mean(np.logaddexp(0, logits) - labels * logits))
        return {"loss": loss} | point_metrics(labels, expit(logits.astype(float)), 0.5)

    def finish(self, model: Any, logits: np.ndarray, validation: pd.DataFrame) -> np.ndarray:
        weights = balancing_weights(validation, self.recipe.balance_sources)
        fitted_on = f"{len(validation):,} validation films"
        labels = validation.label.to_numpy()
        calibrate(model, logits, labels, weights, self.recipe.target_sensitivity, fitted_on)
        scale, shift = model.calibration.tolist()
        return scale * logits + shift
