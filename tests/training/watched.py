"""Launched by test_launch.py: trains a recipe, and writes down what this process saw."""

import json
import os
import sys
from pathlib import Path

import torch

from lungx_hf.training.objectives import Findings
from lungx_hf.training.recipe import load_recipe
from lungx_hf.training.run import train

if __name__ == "__main__":
    data, recipe, output = sys.argv[1:]
    seen, train_step = [], Findings.train_step

    def watching(self, model, batch):
        if torch.is_grad_enabled():
            seen.append(batch["row"].tolist())
        return train_step(self, model, batch)

    Findings.train_step = watching
    train(load_recipe(recipe), [data], Path(output))
    notes = {"rows": seen, "threads": torch.get_num_threads()}
    Path(f"{output}-{os.environ.get('RANK', 0)}.json").write_text(json.dumps(notes))
