"""One run, from a recipe and its data to a calibrated checkpoint."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import datasets
import pandas as pd

from ..checkpoints.architectures import FILM_CHECK
from ..checkpoints.locating import DEFAULT_MODEL, checkpoint
from ..checkpoints.records import classifier_config, read_record, read_training
from ..data.cache import cache_folder
from ..data.collections import load_collection
from ..data.matching import write_unmatched
from ..data.preparation import PreparedFilms, prepare, shortcut_warnings
from ..data.schema import Collection
from ..data.seen import SeenFilms, read_splits
from ..data.splits import require_both_classes
from ..errors import LungXError
from ..evaluation.summary import describe_point
from ..films.preprocessing import Preprocessing
from ..findings import DEFAULT_FINDING, findings_of, parse_label
from ..models.modeling_base import FilmNetwork
from ..models.modeling_classifier import FilmClassifier
from . import film_check
from .devices import (
    check_agreement,
    check_batch_size,
    is_main_process,
    noticing_lost_processes,
    start_accelerator,
)
from .fitting import Fitted, Run, fit
from .judging import in_words
from .loop import Loop
from .models import build_model, configure_model, model_from_config
from .parent import Parent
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
        if recipe.folds:
            raise LungXError("the film check has no findings to cross-validate: leave out folds")
        collections = film_check.relabel(collections, recipe)
    run = _take_up(recipe, collections, folder) if began else _set_up(recipe, collections)

    accelerator = start_accelerator(recipe, output_dir, list(trackers))
    films = run.films.table[["digest", "split", "labels", "fold"]].to_numpy().tolist()
    check_agreement({"saved runs": bool(began), "recipes": recipe.public(), "films": films})
    run.seen.add_splits(run.films.table)
    with folder.held() if main else nullcontext(), noticing_lost_processes():
        if main and not began:
            about = {"base": recipe.base, "config": run.model.config.to_dict()}
            about |= {"taught": run.films.findings, "parent_findings": parent_findings}
            about |= {"parent": run.parent.record()} if run.parent else {}
            folder.begin(recipe, run.films, about | run.lineage, run.seen)
            if run.parent or run.films.folds:
                folder.save_start(run.model)
            write_unmatched(collections, folder.path)
        accelerator.wait_for_everyone()
        if folder.finished:
            accelerator.print(f"{output_dir} has already finished")
        else:
            _store(fit(run, accelerator, folder), run)
    accelerator.end_training()


def _parent_findings(recipe: Recipe) -> list[str]:
    return (
        findings_of(classifier_config(checkpoint(recipe.start_from))) if recipe.start_from else []
    )


def _set_up(recipe: Recipe, collections: list[Collection]) -> Run:
    preprocessing = Preprocessing.from_config(vars(configure_model(recipe)))
    start = checkpoint(recipe.start_from) if recipe.start_from else None
    films = prepare(collections, recipe, preprocessing, start)
    if recipe.architecture != FILM_CHECK:
        films.notes += shortcut_warnings(films.table)
    _describe(films)
    require_both_classes(films.table, films.findings[0])
    model = build_model(recipe, films.findings, lungs=films.table.lungs.notna().any().item())
    parents = [checkpoint(name) for name in recipe.parents]
    lineage = _lineage(map(read_training, parents))
    parent = Parent.of(recipe.start_from, films.table) if recipe.start_from else None
    return Run(recipe, model, films, lineage, SeenFilms.of(*parents), parent)


def _take_up(recipe: Recipe, collections: list[Collection], folder: RunFolder) -> Run:
    began, parents = folder.record(), []
    if "config" in began:
        model = model_from_config(began["config"])
    elif state := folder.load_state():
        model = format_1_model(recipe, state["model"])
        for name in recipe.parents:
            with suppress(LungXError):
                parents.append(checkpoint(name))
    else:
        model = model_from_config(read_record(folder.path / "config.json"))
    taught, splits = began.get("taught", [DEFAULT_FINDING]), read_splits(folder.path)
    films = restore_films(collections, recipe, _preprocessing(model), taught, splits)
    _describe(films)
    lineage = _lineage([began, *map(read_training, parents)])
    if start := folder.load_start():
        model.load_state_dict(start)
    parent = Parent.stored(began["parent"]) if "parent" in began else None
    return Run(recipe, model, films, lineage, SeenFilms.of(folder.path, *parents), parent)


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


def _store(fitted: Fitted, run: Run) -> None:
    loop, model = fitted.loop, fitted.model
    say, path = loop.accelerator.print, loop.folder.path
    if loop.accelerator.is_main_process:
        record = {"weights": model.fingerprint()} | _record(loop, run.lineage)
        fitted.out_of_fold.write(path)
        loop.folder.finish(model, record | {"judgements": fitted.judgements}, run.seen)
    if isinstance(model, FilmClassifier):
        for finding, point in model.operating_points().items():
            say(f"{finding}: {describe_point(point)}")
    say(f"Saved epoch {loop.progress.best_epoch} to {path}")
    for judgement in fitted.judgements:
        say(f"\n{in_words(judgement, str(path))}")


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
        "folds": loop.films.folds,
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
