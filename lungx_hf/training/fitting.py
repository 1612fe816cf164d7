"""Training a prepared run: its folds, then all of its films, then calibration and a judgement."""

import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator

from ..checkpoints.architectures import FILM_CHECK
from ..data.preparation import PreparedFilms
from ..data.schema import VALIDATION
from ..data.seen import SeenFilms
from ..evaluation.out_of_fold import OutOfFold
from ..films.preprocessing import Preprocessing
from ..models.layers import flatten_gates
from ..models.modeling_base import FilmNetwork
from ..models.modeling_classifier import FilmClassifier
from . import film_check
from .collapse import check_finite, check_varied
from .finishing import final_network, fit_operating_points
from .freezing import sharing_frozen_backbone
from .judging import Judgement, judge_run
from .loop import Loop
from .objectives import Findings, Objective
from .parent import Parent
from .recipe import Recipe
from .run_folder import RunFolder


@dataclass
class Run:
    """`model` is not yet trained. `lineage` and `seen` are what its parents were trained on."""

    recipe: Recipe
    model: FilmNetwork
    films: PreparedFilms
    lineage: dict[str, Any]
    seen: SeenFilms
    parent: Parent | None = None

    @property
    def imitates(self) -> bool:
        """Whether the parent has findings, or an outline, that this run has no labels for."""
        if not (self.parent and self.recipe.keep_weight):
            return False
        outline = self.parent.lung_head and self.films.table.lungs.isna().all()
        return bool(outline or self.parent.points.keys() - self.films.findings)

    def learner(self) -> FilmNetwork:
        """A copy to train. `model` stays as the parent was, to be imitated and compared with."""
        learner = copy.deepcopy(self.model)
        if self.parent and learner.config.gates_taught and not self.parent.gates_taught:
            flatten_gates(learner)
        return learner


@dataclass
class Fitted:
    loop: Loop
    model: FilmNetwork
    judgements: list[Judgement] = field(default_factory=list)
    out_of_fold: OutOfFold = field(default_factory=OutOfFold)


def fit(run: Run, accelerator: Accelerator, folder: RunFolder) -> Fitted:
    loop, films = _train(run, accelerator, folder), run.films
    model = _finished(loop, run)
    if films.folds:
        rows = np.concatenate([fold["rows"] for fold in loop.progress.folds])
        logits = np.concatenate([fold["logits"] for fold in loop.progress.folds])
        check_varied(loop.validate(model, rows[:: max(1, len(rows) // 16)])[0][:, :1])
    else:
        rows, (logits, _) = films.rows(VALIDATION), loop.validate(model)
    check_finite(logits)
    if not isinstance(model, FilmClassifier):
        check_varied(logits)
        return Fitted(loop, model)

    inherited = run.parent.bequest(films.findings) if run.parent and run.imitates else {}
    kind, held_out = "out-of-fold" if films.folds else "validation", films.table.iloc[rows]
    logits = fit_operating_points(model, run.recipe, logits, held_out, kind, inherited)
    check_varied(logits[:, :1])
    fitted, taught = Fitted(loop, model), [n for n in model.findings if n in films.findings]
    if films.folds:
        by_film = dict(zip(held_out.digest, logits[:, : len(taught)].tolist(), strict=True))
        roles = run.parent.roles if run.parent else {}
        fitted.out_of_fold = OutOfFold(model.fingerprint(), taught, by_film, roles)
    if films.folds or run.parent:
        fitted.judgements = judge_run(
            loop, run.model, run.parent, model, taught, dict(zip(rows, logits, strict=True))
        )
    return fitted


def _train(run: Run, accelerator: Accelerator, folder: RunFolder) -> Loop:
    """Each fold that is left, and then all films. Returns the last loop."""
    objective, state, films = _objective(run, accelerator), folder.load_state(), run.films
    done = state["progress"].get("folds", []) if state else []
    while True:
        fold = len(done) + 1 if len(done) < films.folds else 0
        own = films.without_fold(fold) if fold else films
        loop = Loop(accelerator, run.learner(), objective, own, folder, state)
        if state or not done:
            accelerator.print(_plan(loop))
        loop.progress.folds, state = done, None
        with sharing_frozen_backbone(loop.model, run.model):
            loop.run(f"Fold {fold} of {films.folds}" if fold else None)
        if not fold:
            return loop
        logits, _ = loop.validate(_finished(loop, run))
        found = {"rows": own.rows(VALIDATION).tolist(), "logits": logits.tolist()}
        done = [*done, found | {"history": loop.progress.history}]
        accelerator.free_memory()


def _plan(loop: Loop) -> str:
    accelerator, folds = loop.accelerator, loop.films.folds
    again = f", in each of {folds} folds and then on all films," if folds else ""
    return (
        f"Training {loop.steps:,} steps of {loop.recipe.batch_size} films{again} on "
        f"{accelerator.num_processes} x {accelerator.device.type} ({torch.get_num_threads()} "
        f"threads each), mixed precision: {accelerator.mixed_precision}"
    )


def _objective(run: Run, accelerator: Accelerator) -> Objective:
    preprocessing = Preprocessing.from_config(vars(run.model.config))
    if run.recipe.architecture == FILM_CHECK:
        return film_check.FilmPose(run.recipe, preprocessing)
    if run.parent:
        run.model.to(accelerator.device, memory_format=torch.channels_last).eval()
    parent, outline = run.model if run.imitates else None, bool(run.parent and run.parent.lung_head)
    return Findings(
        run.recipe, preprocessing, run.films.findings, parent, outline, accelerator.autocast
    )


def _finished(loop: Loop, run: Run) -> FilmNetwork:
    model = loop.model
    if isinstance(model, FilmClassifier):
        model = final_network(model, run.recipe, run.films.findings)
    model.round_to_half()
    return model
