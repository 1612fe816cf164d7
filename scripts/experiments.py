"""Figures that need models of their own. Runs resume, so an experiment can be stopped."""

import argparse
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from lungx_hf import Predictor, RefusedFilm
from lungx_hf.checkpoints.records import read_training
from lungx_hf.evaluation.evaluate import evaluate
from lungx_hf.evaluation.summary import TOGETHER, with_interval
from lungx_hf.films.film_check import admit
from lungx_hf.films.folders import walk
from lungx_hf.models.modeling_film_check import FilmCheckModel
from lungx_hf.storage import read_json
from lungx_hf.training.recipe import load_recipe

from .adapting import sites, tuberculosis
from .coverage import coverage_table
from .figures import COLLECTIONS, by_model_and_collection, figure
from .runs import train_once
from .sections import table, write_section

PAGE = "docs/experiments.md"
_PAPER_FIGURES = ["Films", "Accuracy", "AUC", "Epoch kept"]
# Plain training, as in the papers: AdamW, no averaging, no centre crop and no offset.
_SAME_TRAINING = {
    "epochs": 2,
    "films_per_epoch": 2400,
    "batch_size": 16,
    "optimizer": "adamw",
    "weight_averaging": 0,
    "model.crop_fraction": 1,
    "augmentation": {},
    "target_sensitivity": 0.95,
    "emphasis": [each for each in load_recipe("pneumonia").emphasis if not each.offset],
}


def _baseline(backbone: str) -> tuple[str, dict[str, Any]]:
    """Trained as the small LungX is, so that only the network differs."""
    return "scripts/recipes/baseline.yaml", {"model.backbone": backbone}


_COMPARED: dict[str, tuple[str, dict[str, Any]]] = {
    "mini": ("pneumonia", {}),
    "mini-no-cbam": ("pneumonia", {"model.cbam": False}),
    "mini-no-fusion": ("pneumonia", {"model.fusion": False}),
    "mini-no-transformer": ("pneumonia", {"model.depth": 0}),
    "full-size": ("lungx", {"learning_rate": 4e-4, "backbone_rate": 1, "transformer_rate": 0.15}),
    "efficientnet-b0": _baseline("efficientnet_b0.ra_in1k"),
    "densenet121": _baseline("densenet121.ra_in1k"),
    "resnet50": _baseline("resnet50.a1_in1k"),
    "quaternion": ("qcsa", {"learning_rate": 2e-3, "evidence_weight": 1}),
}


def comparison(data: Path, out: Path) -> str:
    """Every architecture on the same films, with the same number of them drawn."""
    collections = [data / name for name in COLLECTIONS[:2]]
    runs = [
        train_once(out / name, recipe, changes | _SAME_TRAINING, collections)
        for name, (recipe, changes) in _COMPARED.items()
    ]
    report = evaluate(
        runs, [str(path) for path in collections], out / "report", all_explanations=False
    )
    results = by_model_and_collection(report)
    behind = {
        pair["second"]: pair["auc"]
        for pair in report["differences"]
        if (pair["first"], pair["collection"]) == ("mini", TOGETHER)
    }
    rows = []
    for model in report["models"]:
        name, rsna = model["name"], results[model["name"], "rsna"]
        rows.append(
            [
                name,
                f"{model['parameters'] / 1e6:.1f}M",
                figure(results[name, "kermany"], "metrics.auc"),
                figure(rsna, "rsna.auc_mix"),
                with_interval(next(iter(rsna["pointing"]["hits"].values())), "share"),
                with_interval(behind[name], "difference") if name in behind else "",
            ]
        )
    headings = ["Model", "Parameters", "Kermany AUC", "RSNA AUC, mix"]
    return table([*headings, "Point in a box", "mini's AUC less this one's, both test sets"], rows)


def qcsa_paper(data: Path, out: Path) -> str:
    rows = []
    for attention, published in ((True, "94.53%"), (False, "90.27%")):
        changes = {"model.channel_attention": attention, "model.spatial_attention": attention}
        name = "with attention" if attention else "without attention"
        run = out / name.replace(" ", "-")
        rows.append([name.capitalize(), *_paper_run(run, changes, data), published])
    [overlap] = [note for note in read_json(run / "data.json")["notes"] if "by film" in note]
    headings = ["QCSA", *_PAPER_FIGURES, "The paper's accuracy"]
    return f"{table(headings, rows)}\n\nThe data is {overlap}."


def qcsa_seeds(data: Path, out: Path) -> str:
    """Each seed draws its own 700 test films, as well as its own weights."""
    rows = [
        [seed, *_paper_run(out / f"seed-{seed}", {"model.image_size": 224, "seed": seed}, data)]
        for seed in range(3)
    ]
    return table(["Seed", *_PAPER_FIGURES], rows)


def _paper_run(folder: Path, changes: dict[str, Any], data: Path) -> list[Any]:
    run = train_once(folder, "qcsa-paper", changes, [data / "kermany"])
    report = evaluate([run], [str(data / "kermany")], run / "report", all_explanations=False)
    [result], training = report["results"], read_training(run)
    metrics = [figure(result, f"metrics.{name}") for name in ("accuracy", "auc")]
    return [result["films"], *metrics, f"{training['best_epoch']} of {len(training['history'])}"]


def film_check(data: Path, out: Path) -> str:
    """Leave each kind of other picture out of the fitting in turn, and count its refusals."""
    rows: list[list[Any]] = []
    for kind in sorted((data / "not-chest").iterdir()):
        changes = {"other_pictures": str(kind.parent), "leave_out": kind.name}
        run = train_once(
            out / kind.name, "film-check", changes, [data / n for n in COLLECTIONS[:2]]
        )
        check, pictures, refused = FilmCheckModel.from_pretrained(run).as_film_check(), 0, 0
        for path in walk(kind):
            pictures += 1
            refused += isinstance(admit([path], check)[0], RefusedFilm)
        rows.append([kind.name.replace("_", " "), pictures, refused])
    rows.append(["all", *(sum(row[column] for row in rows) for column in (1, 2))])
    shares = [[*row, f"{row[2] / row[1]:.1%}"] for row in rows]
    return table(["Kind left out", "Pictures", "Refused", "Share"], shares)


def quality(data: Path, out: Path) -> str:
    """How far shrinking and compressing move the default model's score, on validation films."""
    films = [Image.open(path) for path in sorted(data.glob("rsna/validation/*.jpg"))]
    checked, unchecked = Predictor(), Predictor(film_check=False)
    clean, rows = [unchecked(film) for film in films], []
    forms: dict[str, list[Any]] = {
        f"{side} pixels a side": [
            film.resize((side, side), Image.Resampling.LANCZOS) for film in films
        ]
        for side in (224, 160, 128, 96, 64)
    }
    forms |= {f"JPEG quality {q}": [_jpeg(film, q) for film in films] for q in (75, 50, 40, 20, 10)}
    for name, spoilt in forms.items():
        pairs = list(zip(clean, map(unchecked, spoilt), strict=True))
        drift = np.mean([abs(a.probability - b.probability) for a, b in pairs])
        changed = np.mean([a.label != b.label for a, b in pairs])
        refused = np.mean([isinstance(each, RefusedFilm) for each in checked.score_many(spoilt)])
        rows.append([name, f"{drift:.3f}", f"{changed:.0%}", f"{refused:.0%}"])
    return table(["Form", "Mean change in probability", "Labels changed", "Refused"], rows)


def _jpeg(film: Image.Image, level: int) -> bytes:
    film.save(file := BytesIO(), "JPEG", quality=level)
    return file.getvalue()


EXPERIMENTS = {
    "comparison": comparison,
    "qcsa-paper": qcsa_paper,
    "qcsa-seeds": qcsa_seeds,
    "film-check": film_check,
    "quality": quality,
    "tuberculosis": tuberculosis,
    "sites": sites,
    "coverage": coverage_table,
}
_ELSEWHERE = {
    "tuberculosis": "docs/findings.md",
    "coverage": "docs/evaluating.md",
    "sites": "docs/deciding.md",
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=EXPERIMENTS)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, default=Path("runs"))
    chosen = parser.parse_args()
    content = EXPERIMENTS[chosen.experiment](chosen.data, chosen.out / chosen.experiment)
    write_section(_ELSEWHERE.get(chosen.experiment, PAGE), chosen.experiment, content)
