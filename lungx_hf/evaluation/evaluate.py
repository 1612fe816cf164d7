"""Measuring several models on several collections, into one report."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import combinations
from pathlib import Path
from typing import Any

import pandas as pd

from ..checkpoints.locating import ModelName, by_unique_name, display_name
from ..checkpoints.records import EVALUATION_FILE, count_parameters, read_training
from ..checkpoints.stored_format import FORMAT, preprocessing_of
from ..data.collections import load_collection
from ..data.labels import Labelling
from ..data.schema import LABEL_NAMES, Collection, film_source
from ..data.sources import SOURCES, title_of
from ..data.splits import CONTRADICTED, LEFT_OUT
from ..errors import LungXError
from ..inference.predictor import Predictor, device_for
from ..outputs.data_uris import picture_uri
from ..outputs.safe_csv import write_csv
from ..storage import only_writer, replacing_files, write_json
from . import figures
from .report import render_report
from .scoring import score_films
from .selection import TEST_SPLIT, Exposure, choose_films
from .summary import TOGETHER

_PREDICTION_FIELDS = [
    "model", "collection", "name", "source", "truth", "status", "probability", "predicted",
    "view", "sex", "age", "correction", "message",
]  # fmt: skip


@dataclass
class _Trial:
    """One collection's chosen films, and each model's scores on them."""

    name: str
    title: str
    selection: str
    notes: list[str] = field(default_factory=list)
    scores: dict[str, pd.DataFrame] = field(default_factory=dict)


def evaluate(
    models: Sequence[ModelName | None],
    data: Sequence[str],
    out: Path,
    *,
    labelling: Labelling | None = None,
    film_check: bool = True,
    mistakes: int = 0,
    all_explanations: bool = True,
    store: bool = False,
    titles: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Write report.json, predictions.csv and report.html into `out`, and return the first."""
    _protect(out)
    collections = by_unique_name([(display_name(d), load_collection(d, labelling)) for d in data])
    device = device_for(sum(len(collection.films) for collection in collections.values()))
    loaded = [Predictor(model, film_check=film_check, device=device) for model in models]
    predictors = by_unique_name([(predictor.name, predictor) for predictor in loaded])
    exposures = {name: Exposure.of(predictor.folder) for name, predictor in predictors.items()}
    chosen = {name: choose_films(c, list(exposures.values())) for name, c in collections.items()}
    out.mkdir(parents=True, exist_ok=True)

    trials, results, gallery = [], [], []
    seconds = dict.fromkeys(predictors, 0.0)
    for name, collection in collections.items():
        rows, selection = chosen[name]
        title = (titles or {}).get(name) or _title(name, collection)
        trials.append(trial := _Trial(name, title, selection, collection.notes))
        for model, predictor in predictors.items():
            started = time.perf_counter()
            trial.scores[model] = scored = score_films(predictor, collection, rows)
            seconds[model] += time.perf_counter() - started
            result = _result(trial, model, predictor, exposures[model])
            results.append(result | _pointing(predictor, collection, scored, all_explanations))
            shown = _mistakes(predictor, collection, scored, mistakes)
            gallery += [mistake | {"model": model, "collection": name} for mistake in shown]
    predictions = _predictions(trials, predictors)
    if together := _together(trials):
        trials.append(together)
        results += [_result(together, m, p, exposures[m]) for m, p in predictors.items()]

    films = sum(len(rows) for rows, _ in chosen.values())
    report = {
        "format": FORMAT,
        "models": [_describe(m, p, films / seconds[m]) for m, p in predictors.items()],
        "collections": [
            {"name": t.name, "title": t.title, "selection": t.selection, "notes": t.notes}
            for t in trials
        ],
        "results": results,
        "differences": [
            {"collection": trial.name, "first": a, "second": b}
            | {"auc": figures.auc_difference(trial.scores[a], trial.scores[b])}
            for trial in trials
            for a, b in combinations(predictors, 2)
        ],
    }
    page = render_report(report, gallery)
    with only_writer(out / "report.json"), replacing_files(out) as staging:
        write_json(staging / "report.json", report)
        write_csv(staging / "predictions.csv", predictions, _PREDICTION_FIELDS)
        (staging / "report.html").write_text(page, encoding="utf-8")
    for model, predictor in predictors.items() if store else ():
        own = [result for result in results if result["model"] == model]
        stored = {"format": FORMAT, "weights": predictor.engine.fingerprint, "results": own}
        stored["preprocessing"] = preprocessing_of(predictor.config)
        write_json(predictor.folder / EVALUATION_FILE, stored)
    return report


def _protect(out: Path) -> None:
    if (out / "predictions.csv").exists() and not (out / "report.json").exists():
        raise LungXError(
            f"{out} holds a predictions.csv that is no report's: choose another folder"
        )


def _title(name: str, collection: Collection) -> str:
    sources = set(collection.table().source)
    return title_of(*sources) if len(sources) == 1 and sources <= SOURCES.keys() else name


def _result(trial: _Trial, model: str, predictor: Predictor, exposure: Exposure) -> dict[str, Any]:
    scored, point = trial.scores[model], predictor.operating_point
    if not (scored.status == "ok").any():
        raise LungXError(f"none of the {len(scored)} films of {trial.name} got a score; the first: "
                         f"{scored.name.iloc[0]}: {scored.message.iloc[0]}")  # fmt: skip
    seen = exposure.count_seen(scored)
    flags = exposure.flags(scored, seen)
    if contradicted := (scored.status == LEFT_OUT).sum():
        flags.append(
            f"{contradicted} films are left out, as {CONTRADICTED}; predictions.csv names them."
        )
    if not point.measured:
        flags.append("No threshold was measured for these weights, so 0.5 is used.")
    about: dict[str, Any] = {"model": model, "collection": trial.name, "title": trial.title}
    about |= {"selection": trial.selection, "flags": flags, "threshold": point.threshold}
    about["seen"] = seen
    return about | figures.measure(scored, point.threshold) | {"pointing": None}


def _pointing(
    predictor: Predictor, collection: Collection, scored: pd.DataFrame, all_explanations: bool
) -> dict[str, Any]:
    boxed = scored[(scored.boxes.map(len) > 0) & (scored.label == 1) & (scored.status == "ok")]
    if boxed.empty:
        return {}
    default, *others = predictor.explanations
    peaks = {default: boxed}
    for explanation in others if all_explanations else ():
        peaks[explanation] = score_films(predictor, collection, boxed.row.to_numpy(), explanation)
    return {"pointing": figures.pointing(peaks)}


def _mistakes(
    predictor: Predictor, collection: Collection, scored: pd.DataFrame, count: int
) -> list[dict[str, Any]]:
    films = scored[scored.status == "ok"]
    wrong = films[(films.probability >= predictor.operating_point.threshold) != (films.label == 1)]
    worst = wrong.assign(miss=(wrong.probability - wrong.label).abs()).nlargest(count, "miss")
    return [
        {
            "name": film.name,
            "truth": LABEL_NAMES[film.label],
            "probability": film.probability,
            "overlay": picture_uri(
                predictor(film_source(collection.films[int(film.row)]["film"])).overlay(320)
            ),
        }
        for film in worst.itertuples()
    ]


def _together(trials: list[_Trial]) -> _Trial | None:
    tests = [trial for trial in trials if trial.selection == TEST_SPLIT]
    if len(tests) < 2:
        return None
    scores = {
        model: pd.concat([trial.scores[model] for trial in tests], ignore_index=True)
        for model in tests[0].scores
    }
    selection = f"the test splits of {' and '.join(trial.name for trial in tests)}"
    return _Trial(TOGETHER, TOGETHER.capitalize(), selection, scores=scores)


def _predictions(trials: list[_Trial], predictors: dict[str, Predictor]) -> list[dict[str, Any]]:
    return [
        row
        | {
            "model": model,
            "collection": trial.name,
            "truth": LABEL_NAMES[row["label"]],
            "predicted": predictors[model].operating_point.label(row["probability"])
            if row["status"] == "ok"
            else None,
        }
        for trial in trials
        for model, scored in trial.scores.items()
        for row in scored.to_dict("records")
    ]


def _describe(name: str, predictor: Predictor, films_per_second: float) -> dict[str, Any]:
    training = read_training(predictor.folder, predictor.engine.fingerprint)
    return {
        "name": name,
        "parameters": count_parameters(predictor.folder),
        "engine": predictor.engine.name,
        "films_per_second": round(films_per_second, 1),
        "operating_point": asdict(predictor.operating_point),
        "history": training.get("history", []),
    }
