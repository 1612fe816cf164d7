"""Loading by the installed classes, so that no code in a checkpoint's folder runs."""

from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers.utils import logging

from ..checkpoints.architectures import ARCHITECTURES
from ..checkpoints.records import classifier_config
from ..errors import LungXError
from .modeling_classifier import FilmClassifier


def model_class(model_type: str) -> Any:
    [found] = (each for each in ARCHITECTURES.values() if each.model_type == model_type)
    return getattr(import_module(f".{found.module}", __package__), found.class_name)


def load_classifier(folder: Path) -> FilmClassifier:
    logging.disable_progress_bar()
    network = model_class(classifier_config(folder)["model_type"])
    try:
        return network.from_pretrained(folder, dtype=torch.float32, use_safetensors=True)
    except (OSError, RuntimeError, SafetensorError) as error:
        raise LungXError(f"the weights in {folder} cannot be loaded: {error}") from error
