"""What the default fine-tune does with few films: at small sites, and for a new finding."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from lungx_hf import Predictor
from lungx_hf.checkpoints.records import read_training
from lungx_hf.data.collections import load_collection
from lungx_hf.data.label_rules import LabelRules
from lungx_hf.data.splits import patient_numbers
from lungx_hf.evaluation.metrics import point_metrics
from lungx_hf.evaluation.scoring import score_films, scores_for
from lungx_hf.evaluation.thresholds import threshold_for
from lungx_hf.findings import DEFAULT_FINDING
from lungx_hf.training.judging import in_words
from lungx_hf.training.recipe import load_recipe

from .runs import train_once
from .sections import table

_SITE, _SITES_EACH = 110, 5
_SHOWN = ("recall", "specificity", "balanced_accuracy")


def sites(data: Path, out: Path) -> str:
    """Each site is drawn by patient from one collection, and measured on the rest of it."""
    rows, found = [], []
    for name in ("rsna/test", "outside"):
        parent = scores_for(_scored(None, data / name), DEFAULT_FINDING).query("status == 'ok'")
        for seed in range(_SITES_EACH):
            folder = out / f"{name.partition('/')[0]}-{seed}"
            found.append(both := _site(parent, data / name, folder, seed))
            verdict = read_training(folder / "run")["judgements"][0]["verdict"]
            rows.append([folder.name, *_shares(both), verdict])
    means = [{name: np.mean([site[i][name] for site in found]) for name in _SHOWN} for i in (0, 1)]
    rows.append(["Mean", *_shares(means), ""])
    headings = ["Site", "Sensitivity", "Specificity", "Balanced accuracy", "The run's own verdict"]
    return f"{table(headings, rows)}\n\n{_kept(out / 'rsna-0/run', data)}"


def _site(parent: pd.DataFrame, films: Path, folder: Path, seed: int) -> list[dict[str, Any]]:
    """The fine-tune's figures, and those of its parent with a threshold from the same films."""
    patients = patient_numbers(parent)
    turn = np.random.default_rng(seed).permutation(patients.max() + 1)[patients]
    chosen = np.argsort(turn, kind="stable")[:_SITE]
    site, rest = parent.iloc[chosen], parent[~np.isin(patients, patients[chosen])]
    folder.mkdir(parents=True, exist_ok=True)
    labels = {"file_name": site.name, "label": site.label, "patient": patients[chosen]}
    pd.DataFrame(labels).to_csv(folder / "site.csv", index=False)
    run = train_once(folder / "run", "fine-tune", {"films": str(films)}, [folder / "site.csv"])

    child, target = Predictor(run), load_recipe("fine-tune").target
    scored = scores_for(
        score_films(child, load_collection(films), rest.row.to_numpy()), DEFAULT_FINDING
    )
    assert target
    moved = threshold_for(
        target, site.probability.to_numpy(), site.label.to_numpy(), np.ones(_SITE)
    )
    return [
        point_metrics(own.label.to_numpy(), own.probability.to_numpy(), threshold)
        for own, threshold in ((scored, child.operating_point.threshold), (rest, moved))
    ]


def _shares(both: list[dict[str, Any]]) -> list[str]:
    return [f"{both[0][name]:.1%} ({both[1][name]:.1%})" for name in _SHOWN]


def tuberculosis(data: Path, out: Path) -> str:
    run = train_once(out / "run", "fine-tune", {}, [data / "tuberculosis"])
    [judgement] = read_training(run)["judgements"]
    return f"```text\n{in_words(judgement, 'runs/mine')}\n```\n\n{_kept(run, data)}"


def _kept(run: Path, data: Path) -> str:
    """The AUC of the parent's other findings, before and after."""
    findings, rows = Predictor().findings[1:], []
    for title, model in (("`lungx-mini`", None), ("The fine-tune", run)):
        scored = _scored(model, data / "nih/test").query("status == 'ok'")
        own = [scores_for(scored, name) for name in findings]
        rows.append([title, *(f"{roc_auc_score(o.label, o.probability):.3f}" for o in own)])
    return table(["AUC on NIH's test films", *(name.capitalize() for name in findings)], rows)


@cache
def _scored(model: Path | None, folder: Path) -> pd.DataFrame:
    predictor, collection = Predictor(model), load_collection(folder)
    scored = score_films(predictor, collection, np.arange(len(collection.films)))
    return LabelRules.of(predictor.config).apply(scored, training=False)
