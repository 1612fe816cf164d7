"""How a finished run did on films that it had not seen: in each fold, and beside its parent."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from ..data.schema import TEST, TRAIN, labels_for
from ..evaluation.metrics import estimate_metrics, point_metrics
from ..evaluation.paired import (
    COMPARED,
    Answers,
    difference_in,
    differences,
    sentence,
    trade,
    verdict,
)
from ..evaluation.summary import METRIC_TITLES, with_interval
from ..evaluation.thresholds import Scores, threshold_for
from ..models.modeling_base import FilmNetwork
from ..models.modeling_classifier import FilmClassifier
from .finishing import held_out_scores
from .loop import Loop
from .parent import Parent

Judgement = dict[str, Any]
OWN, PARENT, RECALIBRATED = "model", "parent", "recalibrated"


def judge_run(
    loop: Loop,
    start: FilmNetwork,
    parent: Parent | None,
    model: FilmClassifier,
    taught: list[str],
    held_out: dict[int, np.ndarray],
) -> list[Judgement]:
    """A fine-tune is judged on its test split if it has one, and never on its parent's films."""
    films, recipe = loop.films, loop.recipe
    table, fitting = films.table, np.array(list(held_out))
    unseen = ~table.digest.isin(parent.roles.keys() if parent else ()).to_numpy()
    rows, own = fitting[unseen[fitting]], dict(held_out)
    selection = (
        "films, each from the fold that left it out"
        if films.folds
        else "validation films, which also chose the epoch"
    )
    selection += "; they set the threshold too"
    if (
        parent
        and table.label[tests := np.flatnonzero(unseen & (table.split == TEST))].nunique() > 1
    ):
        rows, selection = tests, "test films"
        own |= dict(zip(rows, loop.validate(model, rows)[0], strict=True))
    before = {}
    if parent and parent.points.keys() & set(taught):
        both = np.union1d(fitting, rows)
        before = dict(zip(both, loop.validate(start, both)[0], strict=True))

    def scores(logits: dict[int, np.ndarray], rows: np.ndarray, place: int, finding: str) -> Any:
        column = expit(np.array([logits[row][place] for row in rows], float))
        return held_out_scores(recipe, column, table.iloc[rows], finding)

    judgements: list[Judgement] = []
    points = model.operating_points()
    for place, finding in enumerate(taught):
        about = {"finding": finding, "selection": selection, "parent": parent and parent.name}
        if not (judged := scores(own, rows, place, finding)):
            judgements += [about | {"films": 0}] if parent else []
            continue
        models = {OWN: Answers(judged.values, points[finding].threshold)}
        if parent and finding in parent.points:
            column = films.findings.index(finding)
            theirs, fit_on = (scores(before, part, column, finding) for part in (rows, fitting))
            models[PARENT] = Answers(theirs.values, parent.points[finding].threshold)
            if recipe.target and fit_on:
                models[RECALIBRATED] = Answers(
                    theirs.values, threshold_for(recipe.target, *fit_on[:3])
                )
        judgements.append(about | _compare(judged, models))
        if (table.split.iloc[rows] == TRAIN).all():
            folds = table.fold.to_numpy()[rows][labels_for(table.iloc[rows], finding) >= 0]
            judgements[-1]["folds"] = _spread(judged.labels, models[OWN], folds)
    return judgements


def _spread(
    labels: np.ndarray, answers: Answers, folds: np.ndarray
) -> dict[str, list[float | None]]:
    """Each figure in each fold, at the one pooled threshold."""
    each = [
        point_metrics(
            labels[folds == fold], answers.probabilities[folds == fold], answers.threshold
        )
        for fold in np.unique(folds)
    ]
    return {name: [found[name] for found in each] for name in COMPARED}


def _compare(films: Scores, models: dict[str, Answers]) -> Judgement:
    """Each model's figures, and the run's own less each of the others'."""
    labels, patients = films.labels, films.patients
    figures = {name: estimate_metrics(labels, *own, patients) for name, own in models.items()}
    gaps = {
        name: differences(labels, models[OWN], own, patients)
        for name, own in models.items()
        if name != OWN
    }
    return {
        "films": len(labels),
        "figures": {
            name: {metric: own[metric] for metric in COMPARED} for name, own in figures.items()
        },
        "differences": gaps,
        "verdict": verdict(gaps[PARENT]) if gaps else None,
    }


def in_words(judgement: Judgement, name: str) -> str:
    parent = judgement["parent"]
    if not judgement["films"]:
        return (
            f"There are too few films to tell whether {name} is better or worse than {parent} at "
            f"{judgement['finding']}: it takes both classes among films that neither has seen."
        )
    titles = {OWN: name, PARENT: parent, RECALIBRATED: f"{parent}, recalibrated"}
    gaps, figures = judgement["differences"], judgement["figures"]
    rows = [
        [titles[key], *(with_interval(own[m], m) for m in COMPARED)] for key, own in figures.items()
    ]
    if gaps:
        rows.append(
            [
                f"Less {parent}",
                *(with_interval(gaps[PARENT][m], difference_in(m)) for m in COMPARED),
            ]
        )
    if spread := judgement.get("folds"):
        rows.append(["Across the folds", *(_range(spread[metric], metric) for metric in COMPARED)])
    table = pd.DataFrame(rows, columns=["", *(METRIC_TITLES[metric] for metric in COMPARED)])
    lines = [
        f"{judgement['finding']} on {judgement['films']:,} {judgement['selection']}:",
        table.to_string(index=False),
    ]
    if gaps:
        lines += [*trade(name, parent, gaps[PARENT]), sentence(name, parent, gaps[PARENT])]
    elif parent:
        lines.append(f"{parent} does not report {judgement['finding']}, so {name} stands alone.")
    if RECALIBRATED in gaps and (beside := verdict(gaps[RECALIBRATED])) != "better":
        how = "better" if beside == "worse" else "as well, as far as these films can tell"
        lines.append(f"Only recalibrating {parent} does {how}: see lungx calibrate.")
    return "\n".join(lines)


def _range(values: list[float | None], metric: str) -> str:
    if not (known := [value for value in values if value is not None]):
        return "n/a"
    style = ".3f" if metric == "auc" else ".1%"
    return f"{min(known):{style}} to {max(known):{style}}"
