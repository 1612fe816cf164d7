"""Measuring several models on several collections, into one report."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from itertools import combinations
from pathlib import Path
from typing import Any

from ..checkpoints.locating import ModelName, by_unique_name, checkpoint, display_name
from ..checkpoints.records import (
    EVALUATION_FILE,
    classifier_config,
    count_parameters,
    read_training,
)
from ..checkpoints.stored_format import FORMAT, preprocessing_of
from ..data.collections import load_collection
from ..data.labels import Labelling
from ..data.matching import write_unmatched
from ..data.schema import Collection, film_source
from ..data.splits import CONTRADICTED, LEFT_OUT
from ..errors import LungXError, check_share
from ..findings import findings_of, label_of
from ..inference.predictor import Predictor, device_for
from ..outputs.data_uris import picture_uri
from ..storage import only_writer, replacing_files, write_json
from . import figures
from .answers import answers
from .pointing import explain_again, trial_pointing
from .predictions import prediction_rows, write_predictions
from .report import render_report
from .selection import Exposure
from .subgroups import PUBLIC, USUAL, cells_of, own_columns
from .trials import Candidate, Trial, run_trial, together


def evaluate(
    models: Sequence[ModelName | None],
    data: Sequence[str],
    out: Path,
    *,
    labelling: Labelling | None = None,
    film_check: bool = True,
    by: Sequence[str] = (),
    threshold: float | None = None,
    prevalence: float | None = None,
    mistakes: int = 0,
    all_explanations: bool = True,
    store: bool = False,
    titles: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Write report.json, predictions.csv and report.html into `out`, and return the first.

    `threshold` is for the first finding that `labelling` names, or else for each model's main one.
    """
    _protect(out)
    check_share("the prevalence", prevalence)
    if store and threshold is not None:
        raise LungXError("--store keeps figures at the stored threshold: leave out --threshold")
    known = [name for model in models for name in findings_of(classifier_config(checkpoint(model)))]
    labelling = (labelling or Labelling()).knowing(known).grouping(own_columns(by))
    if foreign := [name for name in labelling.findings if name not in known]:
        raise LungXError(
            f"no model here reports {foreign[0]}, but only {', '.join(dict.fromkeys(known))}"
        )
    collections = by_unique_name([(display_name(d), load_collection(d, labelling)) for d in data])
    _require_columns(by, collections.values())
    device = device_for(sum(len(collection.films) for collection in collections.values()))
    loaded = [
        _load(model, labelling, threshold, film_check=film_check, device=device) for model in models
    ]
    candidates = {
        name: Candidate(predictor, Exposure.of(predictor.folder, predictor.engine.fingerprint))
        for name, predictor in by_unique_name([(each.name, each) for each in loaded]).items()
    }
    out.mkdir(parents=True, exist_ok=True)

    trials = [
        run_trial(name, (titles or {}).get(name), collection, candidates, labelling.findings)
        for name, collection in collections.items()
    ]
    results = [r for t in trials for r in _results(t, candidates, all_explanations, prevalence)]
    gallery = [each for trial in trials for each in _mistakes(trial, candidates, mistakes)]
    tables = [scored for trial in trials for scored in trial.scores.values()]
    predictions = [
        row for pair in zip(tables, results, strict=True) for row in prediction_rows(*pair)
    ]
    if pooled := together(trials):
        trials.append(pooled)
        results += _results(pooled, candidates, False, prevalence)
    differences = [each for trial in trials for each in _differences(trial, candidates)]
    report = {
        "format": FORMAT,
        "models": [_describe(name, candidate) for name, candidate in candidates.items()],
        "collections": [
            {"name": t.name, "title": t.title, "selection": t.selection, "notes": t.notes}
            for t in trials
        ],
        "results": results,
        "differences": differences,
        "answers": answers(results, differences),
    }
    page = render_report(report, gallery)
    with only_writer(out / "report.json"), replacing_files(out) as staging:
        write_json(staging / "report.json", report)
        write_predictions(staging / "predictions.csv", predictions)
        write_unmatched(collections.values(), staging)
        (staging / "report.html").write_text(page, encoding="utf-8")
    for name, candidate in candidates.items() if store else ():
        _store(candidate.predictor, [result for result in results if result["model"] == name])
    return report


def _protect(out: Path) -> None:
    if (out / "predictions.csv").exists() and not (out / "report.json").exists():
        raise LungXError(
            f"{out} holds a predictions.csv that is no report's: choose another folder"
        )


def _require_columns(by: Sequence[str], collections: Iterable[Collection]) -> None:
    found = {name for each in collections for name in cells_of(each.table())} if by else set()
    if missing := [name for name in own_columns(by) if name not in {*found, *USUAL}]:
        raise LungXError(
            f"--by {missing[0]}: no label table has that column. Without one, a report can be "
            f"divided by {', '.join(USUAL)}"
        )


def _load(
    model: ModelName | None, labelling: Labelling, threshold: float | None, **options: Any
) -> Predictor:
    finding = next(iter(labelling.findings), None)
    if finding in (None, *findings_of(classifier_config(checkpoint(model)))):
        options |= {"threshold": threshold, "finding": finding}
    return Predictor(model, **options)


def _results(
    trial: Trial, candidates: dict[str, Candidate], all_explanations: bool, prevalence: float | None
) -> list[dict[str, Any]]:
    results, explained = [], {}
    for (model, finding), scored in trial.scores.items():
        predictor, exposure = candidates[model].predictor, candidates[model].exposure
        point, seen = predictor.operating_points[finding], exposure.count_seen(scored)
        flags = exposure.flags(scored, finding, seen)
        if contradicted := (scored.status == LEFT_OUT).sum():
            flags.append(
                f"{contradicted} films are left out, as {CONTRADICTED}; predictions.csv names them."
            )
        if not point.measured:
            flags.append(
                f"No threshold was measured for these weights, so {point.threshold:.3g} is used."
            )
        if model not in explained:
            others = predictor.explanations[1:] if all_explanations else []
            explained[model] = {
                name: explain_again(trial, model, predictor, name) for name in others
            }
        result = {
            "model": model,
            "collection": trial.name,
            "finding": finding,
            "title": trial.title,
        }
        results.append(
            result
            | {"selection": trial.selection, "flags": flags, "threshold": point.threshold}
            | figures.measure(scored, point.threshold, prevalence)
            | {
                "seen": seen,
                "pointing": trial_pointing(trial, predictor, scored, finding, explained[model]),
            }
        )
    return results


def _mistakes(trial: Trial, candidates: dict[str, Candidate], count: int) -> list[dict[str, Any]]:
    assert trial.collection
    shown = []
    for (model, finding), scored in trial.scores.items():
        predictor, films = candidates[model].predictor, scored[scored.status == "ok"]
        flagged = films.probability >= predictor.operating_points[finding].threshold
        wrong = films[flagged != (films.label == 1)]
        worst = wrong.assign(miss=(wrong.probability - wrong.label).abs()).nlargest(count, "miss")
        for film in worst.itertuples():
            result = predictor(film_source(trial.collection.films[int(film.row)]["film"]))
            shown.append(
                {"model": model, "collection": trial.name, "finding": finding, "name": film.name}
                | {"truth": label_of(finding, film.label), "probability": film.probability}
                | {"overlay": picture_uri(result.overlay(320, finding))}
            )
    return shown


def _differences(trial: Trial, candidates: dict[str, Candidate]) -> list[dict[str, Any]]:
    def threshold(model: str, finding: str) -> float:
        return candidates[model].predictor.operating_points[finding].threshold

    return [
        {"collection": trial.name, "finding": a[1], "first": a[0], "second": b[0]}
        | figures.compare(trial.scores[a], trial.scores[b], (threshold(*a), threshold(*b)))
        for a, b in combinations(trial.scores, 2)
        if a[1] == b[1]
    ]


def _describe(name: str, candidate: Candidate) -> dict[str, Any]:
    predictor = candidate.predictor
    return {
        "name": name,
        "parameters": count_parameters(predictor.folder),
        "engine": predictor.engine.name,
        "films_per_second": round(candidate.films / (candidate.seconds or 1), 1),
        "operating_point": asdict(predictor.operating_point),
        "operating_points": {name: asdict(p) for name, p in predictor.operating_points.items()},
        "history": read_training(predictor.folder, predictor.engine.fingerprint).get("history", []),
    }


def _store(predictor: Predictor, results: list[dict[str, Any]]) -> None:
    """These are published with the checkpoint, so a site's own groups stay out."""
    results = [
        result | {"subgroups": {k: v for k, v in result["subgroups"].items() if k in PUBLIC}}
        for result in results
    ]
    about = {
        "weights": predictor.engine.fingerprint,
        "preprocessing": preprocessing_of(predictor.config),
    }
    write_json(predictor.folder / EVALUATION_FILE, {"format": FORMAT, "results": results} | about)
