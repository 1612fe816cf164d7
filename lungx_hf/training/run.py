"""One run, from a recipe and its data to a calibrated checkpoint."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import datasets
import pandas as pd
import torch

from ..checkpoints.architectures import FILM_CHECK
from ..checkpoints.locating import DEFAULT_MODEL, checkpoint
from ..checkpoints.records import classifier_config, read_record, read_training
from ..data.cache import cache_folder
from ..data.collections import load_collection
from ..data.matching import write_unmatched
from ..data.preparation import PreparedFilms, prepare, shortcut_warnings
from ..data.schema import VALIDATION, Collection
from ..data.seen import SeenFilms, read_splits
from ..data.splits import require_both_classes
from ..errors import LungXError
from ..evaluation.summary import describe_point
from ..films.preprocessing import Preprocessing
from ..findings import DEFAULT_FINDING, findings_of, parse_label
from ..models.modeling_base import FilmNetwork
from ..models.modeling_classifier import FilmClassifier
from . import film_check
from .collapse import check_finite, check_varied
from .devices import check_batch_size, is_main_process, start_accelerator
from .finishing import final_network, fit_operating_points
from .loop import Loop
from .models import build_model, configure_model, model_from_config
from .objectives import Findings, Objective
from .recipe import Recipe, load_recipe
from .resuming import format_1_model, restore_films
from .run_folder import RunFolder

_NAMED_FILMS = 20


def train(
    recipe: Recipe | None,
    data: Sequence[str],
    output_dir: Path,
    resume: bool = False,
    trackers: Sequence[str] = (),
) -> None:
    """Every process of the launch calls this. Afterwards `output_dir` is a checkpoint.

    A resumed run keeps the recipe that it began with. A new one without a recipe takes the default.
    """
    folder, main = RunFolder(output_dir), is_main_process()
    if main:
        folder.check_free(resume)
    else:
        datasets.disable_progress_bars()
    began = folder.record() if resume and folder.started else {}
    if began:
        stored = Recipe(**began["recipe"])
        (recipe or stored).check_resumes(stored, began.get("base"))
        recipe = stored
    recipe = recipe or load_recipe(DEFAULT_MODEL)
    check_batch_size(recipe)
    parent_findings = began.get("parent_findings", []) if began else _parent_findings(recipe)
    collections = [load_collection(source, recipe.knowing(parent_findings)) for source in data]
    if recipe.architecture == FILM_CHECK:
        collections = film_check.relabel(collections, recipe)
    run = _take_up(recipe, collections, folder) if began else _set_up(recipe, collections)

    accelerator = start_accelerator(recipe, output_dir, list(trackers))
    run.seen.add_splits(run.films.table)
    with folder.held() if main else nullcontext():
        if main and not began:
            about = {"base": recipe.base, "config": run.model.config.to_dict()}
            about |= {"taught": run.films.findings, "parent_findings": parent_findings}
            folder.begin(recipe, run.films, about | run.lineage, run.seen)
            write_unmatched(collections, folder.path)
        accelerator.wait_for_everyone()
        if folder.finished:
            accelerator.print(f"{output_dir} has already finished")
        else:
            _fit(Loop(accelerator, run.model, _objective(recipe, run), run.films, folder), run)
    accelerator.end_training()


@dataclass
class _Run:
    """`lineage` and `seen` are what the run's parents were trained on."""

    model: FilmNetwork
    films: PreparedFilms
    lineage: dict[str, Any]
    seen: SeenFilms


def _parent_findings(recipe: Recipe) -> list[str]:
    return (
        findings_of(classifier_config(checkpoint(recipe.start_from))) if recipe.start_from else []
    )


def _set_up(recipe: Recipe, collections: list[Collection]) -> _Run:
    films = prepare(collections, recipe, Preprocessing.from_config(vars(configure_model(recipe))))
    if recipe.architecture != FILM_CHECK:
        films.notes += shortcut_warnings(films.table)
    _describe(films)
    require_both_classes(films.table, films.findings[0])
    model = build_model(recipe, films.findings, lungs=films.table.lungs.notna().any().item())
    parents = [checkpoint(name) for name in (recipe.start_from, recipe.teacher) if name]
    return _Run(model, films, _lineage(map(read_training, parents)), SeenFilms.of(*parents))


def _take_up(recipe: Recipe, collections: list[Collection], folder: RunFolder) -> _Run:
    began, parents = folder.record(), []
    if "config" in began:
        model = model_from_config(began["config"])
    elif state := folder.load_state():
        model = format_1_model(recipe, state["model"])
        for name in filter(None, (recipe.start_from, recipe.teacher)):
            with suppress(LungXError):
                parents.append(checkpoint(name))
    else:
        model = model_from_config(read_record(folder.path / "config.json"))
    taught, splits = began.get("taught", [DEFAULT_FINDING]), read_splits(folder.path)
    films = restore_films(collections, recipe, _preprocessing(model), taught, splits)
    _describe(films)
    lineage = _lineage([began, *map(read_training, parents)])
    return _Run(model, films, lineage, SeenFilms.of(folder.path, *parents))


def _objective(recipe: Recipe, run: _Run) -> Objective:
    if recipe.architecture == FILM_CHECK:
        return film_check.FilmPose(recipe, _preprocessing(run.model))
    return Findings(recipe, _preprocessing(run.model), run.films.findings)


def _preprocessing(model: FilmNetwork) -> Preprocessing:
    return Preprocessing.from_config(vars(model.config))


def _lineage(records: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """All the records' sources, and those that gave films with each finding."""
    sources: set[str] = set()
    taught_by: dict[str, list[str]] = {}
    for record in records:
        sources |= set(record.get("sources", []))
        for finding, own in record.get("taught_by", {}).items():
            taught_by[finding] = sorted({*own, *taught_by.get(finding, [])})
    return {"sources": sorted(sources), "taught_by": taught_by}


def _fit(loop: Loop, run: _Run) -> None:
    accelerator, model, films = loop.accelerator, loop.model, loop.films
    accelerator.print(
        f"Training {loop.steps:,} steps of {loop.recipe.batch_size} films on "
        f"{accelerator.num_processes} x {accelerator.device.type} ({torch.get_num_threads()} "
        f"threads each), mixed precision: {accelerator.mixed_precision}"
    )
    loop.run()
    if isinstance(model, FilmClassifier):
        model = final_network(model, loop.recipe, films.findings)
    model.round_to_half()
    logits, _ = loop.validate(model)
    check_finite(logits)
    if isinstance(model, FilmClassifier):
        validation = films.table.iloc[films.rows(VALIDATION)]
        logits = fit_operating_points(model, loop.recipe, logits, validation)[:, :1]
    check_varied(logits)
    if accelerator.is_main_process:
        record = {"weights": model.fingerprint()} | _record(loop, run.lineage)
        loop.folder.finish(model, record, run.seen)
    if isinstance(model, FilmClassifier):
        for finding, point in model.operating_points().items():
            accelerator.print(f"{finding}: {describe_point(point)}")
    accelerator.print(f"Saved epoch {loop.progress.best_epoch} to {loop.folder.path}")


def _record(loop: Loop, inherited: dict[str, Any]) -> dict[str, Any]:
    """What may be published about the run: no film's name and no path."""
    recipe, counts = loop.recipe, loop.films.counts()
    own = [
        {"sources": [row["source"]], "taught_by": {finding: [row["source"]]} if present else {}}
        for row in counts
        if row["train"]
        for finding, present in [parse_label(row["label"])]
    ]
    return {
        "recipe": recipe.public(),
        **_lineage([inherited, *own]),
        "counts": counts,
        "processes": loop.accelerator.num_processes,
        "device": loop.accelerator.device.type,
        "mixed_precision": loop.accelerator.mixed_precision,
        "films_seen": loop.progress.step * recipe.batch_size,
        "seconds": round(loop.progress.seconds, 2),
        "best_epoch": loop.progress.best_epoch,
        "history": loop.progress.history,
    }


def _describe(films: PreparedFilms) -> None:
    lines = [pd.DataFrame(films.counts()).to_string(index=False)]
    left_out = films.left_out()
    lines += [
        f"Left out {r['source']}: {r['name']}: {r['message']}" for r in left_out[:_NAMED_FILMS]
    ]
    if len(left_out) > _NAMED_FILMS:
        lines.append(f"Left out {len(left_out) - _NAMED_FILMS} more; data.json names them all")
    lines += [f"Note: {note}" for note in films.notes]
    if is_main_process():
        print(
            *lines, f"A resized copy of the films is kept in {cache_folder()}", sep="\n", flush=True
        )
