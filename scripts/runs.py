"""Training for an experiment, which can be stopped and taken up again."""

from pathlib import Path
from typing import Any

from lungx_hf.checkpoints.records import TRAINING_FILE
from lungx_hf.training.recipe import load_recipe
from lungx_hf.training.run import train


def train_once(folder: Path, recipe: str, changes: dict[str, Any], data: list[Path]) -> Path:
    if not (folder / TRAINING_FILE).exists():
        train(load_recipe(recipe, changes), [str(path) for path in data], folder, resume=True)
    return folder
