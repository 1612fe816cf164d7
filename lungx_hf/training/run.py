"""One run, from a recipe and its data to a calibrated checkpoint."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import datasets
import pandas as pd
import torch

from ..data.cache import cache_folder
from ..data.collections import load_collection
from ..data.preparation import PreparedFilms, prepare, shortcut_warnings
from ..data.schema import VALIDATION
from ..data.splits import require_both_classes
from ..inference.checkpoints import checkpoint, read_training
from ..modeling.preprocessing import Preprocessing
from . import film_check
from .devices import check_batch_size, is_main_process, start_accelerator
from .loop import Loop
from .models import build_model
from .objectives import Objective, Pneumonia
from .recipe import Recipe
from .run_folder import RunFolder

_NAMED_FILMS = 20


def train(
    recipe: Recipe,
    data: Sequence[str],
    output_dir: Path,
    resume: bool = False,
    trackers: Sequence[str] = (),
) -> None:
    """Every process of the launch calls this. Afterwards `output_dir` is a checkpoint."""
    folder, main = RunFolder(output_dir), is_main_process()
    check_batch_size(recipe)
    if main:
        folder.claim(recipe, resume)
    else:
        datasets.disable_progress_bars()
    collections = [load_collection(source, recipe) for source in data]
    model = build_model(recipe)
    preprocessing = Preprocessing.from_config(vars(model.config))
    objective: Objective
    if recipe.architecture == "film-check":
        objective = film_check.FilmPose(recipe, preprocessing)
        films = prepare(film_check.relabel(collections, recipe), recipe, preprocessing)
    else:
        objective = Pneumonia(recipe, preprocessing)
        films = prepare(collections, recipe, preprocessing)
        films.notes += shortcut_warnings(films.table)
    if main:
        print(_describe(films), flush=True)
    require_both_classes(films.table)

    accelerator = start_accelerator(recipe, output_dir, list(trackers))
    try:
        if main:
            folder.begin(recipe, films)
        accelerator.wait_for_everyone()
        if folder.finished:
            accelerator.print(f"{output_dir} has already finished")
        else:
            _fit(Loop(accelerator, model, objective, films, folder))
    finally:
        folder.release()
    accelerator.end_training()


def _fit(loop: Loop) -> None:
    accelerator, model, films = loop.accelerator, loop.model, loop.films
    accelerator.print(
        f"Training {loop.steps:,} steps of {loop.recipe.batch_size} films on "
        f"{accelerator.num_processes} x {accelerator.device.type} ({torch.get_num_threads()} "
        f"threads each), mixed precision: {accelerator.mixed_precision}"
    )
    loop.run()
    model.round_to_half()
    logits, _ = loop.validate(model)
    loop.objective.finish(model, logits, films.table.iloc[films.rows(VALIDATION)])
    if accelerator.is_main_process:
        loop.folder.finish(model, _record(loop))
    accelerator.print(f"Saved epoch {loop.progress.best_epoch} to {loop.folder.path}")


def _record(loop: Loop) -> dict[str, Any]:
    """What may be published about the run: no film's name and no path."""
    recipe, counts = loop.recipe, loop.films.counts()
    ancestors = [read_training(checkpoint(n)) for n in (recipe.start_from, recipe.teacher) if n]
    inherited = {source for record in ancestors for source in record.get("sources", [])}
    return {
        "weights": loop.model.fingerprint(),
        "recipe": recipe.public(),
        "sources": sorted(inherited | {row["source"] for row in counts if row["train"]}),
        "counts": counts,
        "processes": loop.accelerator.num_processes,
        "device": loop.accelerator.device.type,
        "mixed_precision": loop.accelerator.mixed_precision,
        "films_seen": loop.progress.step * recipe.batch_size,
        "seconds": round(loop.progress.seconds, 2),
        "best_epoch": loop.progress.best_epoch,
        "history": loop.progress.history,
    }


def _describe(films: PreparedFilms) -> str:
    lines = [pd.DataFrame(films.counts()).to_string(index=False)]
    left_out = films.left_out()
    lines += [
        f"Left out {r['source']}: {r['name']}: {r['message']}" for r in left_out[:_NAMED_FILMS]
    ]
    if len(left_out) > _NAMED_FILMS:
        lines.append(f"Left out {len(left_out) - _NAMED_FILMS} more; data.json names them all")
    lines += [f"Warning: {note}" for note in films.notes]
    return "\n".join([*lines, f"A resized copy of the films is kept in {cache_folder()}"])
