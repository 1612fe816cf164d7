"""Made format-1.tar.xz. Run it from a checkout of commit 076abcd, with the archive's path.

The films are drawn, not real, so the film check is off. The copies of its weights are left out.
"""

import json
import os
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from lungx_hf.modeling.modeling_base import FilmNetwork
from PIL import Image
from scipy.ndimage import gaussian_filter

from lungx_hf import Predictor
from lungx_hf.cli.export import export
from lungx_hf.evaluation.evaluate import evaluate
from lungx_hf.evaluation.site_calibration import calibrate_for_site
from lungx_hf.training.objectives import Pneumonia
from lungx_hf.training.recipe import load_recipe
from lungx_hf.training.run import train

BRIEF = {"epochs": 4, "films_per_epoch": 48, "batch_size": 8, "validation_fraction": 0.25}
BRIEF |= {"film_check": False, "mixed_precision": "no", "save_every": 2, "learning_rate": 3e-3}
TINY = {"image_size": 64, "crop_fraction": 0.9}
BACKBONE = TINY | {"backbone": "test_efficientnet"}
MODELS = {
    "lungx": BACKBONE
    | {"fusion_width": 8, "patch_size": 2, "hidden_size": 16, "num_heads": 2, "depth": 1}
    | {"head_width": 16},
    "qcsa": TINY | {"stem_width": 8, "widths": [8, 16, 16, 32]},
    "baseline": BACKBONE,
}
RECIPE = """extends: qcsa
model: {image_size: 64, stem_width: 8, widths: [8, 16, 16, 32]}
counts: {films: {PNEUMONIA: 22, NO_PNEUMONIA: 24}}
positive_labels: [consolidation]
negative_labels: [clear]
positive_findings: [Pneumonia, Consolidation]
uncertain: negative
emphasis:
  - {label: PNEUMONIA, weight: 1.5}
  - {view: AP, offset: 0.3}
augmentation: {degrees: 5}
"""


def draw_films(folder, count, first_seed):
    folder.mkdir()
    y, x = np.mgrid[0:1:160j, 0:1:160j]
    rows = ["file_name,label,patient,view,sex,age,boxes"]
    for index in range(count):
        rng, patient = np.random.default_rng(first_seed + index), index // 2
        pixels = 150 + 300 * gaussian_filter(rng.normal(size=x.shape), 7)
        for centre in (0.3, 0.7):
            pixels -= 90 * np.exp(-(((x - centre) / 0.16) ** 4) - ((y - 0.45) / 0.3) ** 4)
        boxes = []
        if patient % 2:
            left, top = float(rng.choice([0.3, 0.7])), round(rng.uniform(0.35, 0.55), 2)
            pixels += 130 * np.exp(-((x - left) ** 2 + (y - top) ** 2) / 0.012)
            boxes = [[round(left - 0.13, 2), round(top - 0.13, 2), 0.26, 0.26]]
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"{index:02}.png")
        label, view = "PNEUMONIA" if boxes else "NORMAL", "AP" if index % 3 else "PA"
        sex = "MF"[patient // 2 % 2]
        rows.append(f'{index:02}.png,{label},p{patient},{view},{sex},{20 + patient},"{boxes}"')
    (folder / "metadata.csv").write_text("\n".join(rows) + "\n")


def stop_halfway(recipe, folder):
    real, steps = Pneumonia.train_step, iter(range(15))

    def dying(*args):
        if next(steps, None) is None:
            raise KeyboardInterrupt
        return real(*args)

    try:
        with patch.object(Pneumonia, "train_step", dying):
            train(recipe, ["films"], Path(folder))
    except KeyboardInterrupt:
        assert Path(folder, "state.pt").exists()


def predictions(folder):
    predictor = Predictor(folder, film_check=False)
    results = [predictor(f"site/{index:02}.png") for index in range(6)]
    return {
        "engine": predictor.engine.name,
        "operating_point": vars(predictor.operating_point),
        "probabilities": [result.probability for result in results],
        "labels": [result.label for result in results],
        "peaks": [result.peak for result in results],
    }


def make():
    draw_films(Path("films"), 48, 0)
    draw_films(Path("site"), 44, 100)
    Path("recipe.yaml").write_text(RECIPE)
    Path("plain.yaml").write_text("seed: 0\n")
    for name, model in MODELS.items():
        recipe = load_recipe("plain.yaml", BRIEF | {"architecture": name, "model": model})
        # These backbones have no weights to download.
        with patch.object(FilmNetwork, "for_training", classmethod(lambda cls, c: cls(c))):
            train(recipe, ["films"], Path(f"tiny-{name}"))
    Path("plain.yaml").unlink()
    evaluate(["tiny-lungx"], ["site"], Path("../report"), film_check=False, store=True)
    export(Path("tiny-lungx"))
    calibrate_for_site("tiny-qcsa", ["site"], Path("calibrated"), 0.9, film_check=False)
    checkpoints = [*(f"tiny-{name}" for name in MODELS), "calibrated"]
    expected = {name: predictions(name) for name in checkpoints}

    stopped = {
        "stopped": load_recipe("recipe.yaml", BRIEF),
        "stopped-fine-tune": load_recipe("fine-tune", BRIEF | {"start_from": "tiny-lungx"}),
    }
    for name, recipe in stopped.items():
        stop_halfway(recipe, name)
        train(recipe, ["films"], Path("..", name))
        expected[name] = predictions(Path("..", name)) | {
            "history": json.loads(Path("..", name, "history.json").read_text())
        }
    expected["recipe"] = load_recipe("recipe.yaml").model_dump(mode="json")
    expected["flags"] = BRIEF
    Path("expected.json").write_text(json.dumps(expected, indent=1))


def without_film_check_or_owner(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return None if entry.name.endswith("film-check/model.safetensors") else entry


if __name__ == "__main__":
    archive = Path(sys.argv[1]).absolute()
    with TemporaryDirectory() as scratch:
        Path(scratch, "kept").mkdir()
        os.chdir(Path(scratch, "kept"))
        make()
        with tarfile.open(archive, "w:xz") as packed:
            packed.add(".", filter=without_film_check_or_owner)
