"""The film check's network, and how a classifier finds the copy that travels with it."""

from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from torch import Tensor
from transformers.modeling_outputs import ImageClassifierOutput
from transformers.utils import cached_file

from ..films.film_check import CLASS_NAMES, FOLDER, FilmCheck
from .configuration_lungx import FilmCheckConfig
from .modeling_base import FilmNetwork

FILES = ("config.json", "model.safetensors")


class FilmCheckModel(FilmNetwork):
    config_class = FilmCheckConfig

    def __init__(self, config: FilmCheckConfig) -> None:
        super().__init__(config)
        self.backbone = self._create_backbone(pretrained=False)
        self.post_init()

    def _create_backbone(self, pretrained: bool) -> Any:
        return timm.create_model(self.config.backbone, pretrained, num_classes=len(CLASS_NAMES))

    def load_pretrained_parts(self) -> None:
        self.backbone.load_state_dict(self._create_backbone(pretrained=True).state_dict())

    def forward(self, pixel_values: Tensor) -> ImageClassifierOutput:
        return ImageClassifierOutput(logits=self.backbone(pixel_values))

    def named_outputs(self, pixel_values: Tensor) -> dict[str, Tensor]:
        return {"logits": self(pixel_values).logits}

    def as_film_check(self) -> FilmCheck:
        @torch.inference_mode()
        def network(pixels: np.ndarray) -> np.ndarray:
            batch = torch.from_numpy(pixels).to(self.device, memory_format=torch.channels_last)
            return self(batch).logits.cpu().numpy()

        return FilmCheck(network, self.config.to_dict())


def find_film_check(classifier: FilmNetwork) -> Path:
    """The package's own film check or, where this code came with a checkpoint, that one's copy."""
    packaged = Path(__file__).parent.parent / "weights" / FOLDER
    if packaged.is_dir():
        return packaged
    paths = [
        cached_file(classifier.name_or_path, f"{FOLDER}/{name}", **classifier.location_options)
        for name in FILES
    ]
    return Path(paths[0]).parent
