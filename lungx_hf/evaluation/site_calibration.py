"""Refitting a checkpoint's calibration and threshold on a site's own films."""

import math
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..checkpoints.locating import ModelName
from ..checkpoints.operating_point import OperatingPoint
from ..checkpoints.records import TRAINING_FILE, read_training
from ..data.collections import load_collection
from ..data.label_rules import LabelRules
from ..data.labels import Labelling
from ..data.matching import write_unmatched
from ..data.schema import TEST, TRAIN, Collection
from ..data.seen import SPLITS_FILE, TRAINED, TUNED
from ..data.splits import patient_numbers
from ..errors import LungXError, check_share
from ..findings import are_exclusive
from ..inference.predictor import Predictor
from ..inference.results import choose_finding
from ..models.loading import load_classifier
from ..storage import new_folder, write_json
from .calibration import calibrate, recalibrated
from .scoring import score_films, scores_for
from .selection import Exposure
from .thresholds import Scores, Target
from .trials import shared_findings

_FEWEST_FILMS = 20


def calibrate_for_site(
    model: ModelName | None,
    data: Sequence[str],
    out: Path,
    target: Target,
    labelling: Labelling | None = None,
    film_check: bool = True,
    prevalence: float | None = None,
) -> tuple[dict[str, OperatingPoint], list[str]]:
    """Save a new checkpoint whose probabilities assume `prevalence`, or else these films' own.

    Returns the points that were refitted. The other findings keep theirs.
    """
    check_share("the prevalence", prevalence)
    with new_folder(out) as staging:
        predictor = Predictor(model, film_check=film_check)
        labelling = (labelling or Labelling()).knowing(predictor.findings)
        exposure = Exposure.of(predictor.folder, predictor.engine.fingerprint)
        collections = {source: load_collection(source, labelling) for source in data}
        write_unmatched(collections.values(), staging)
        films, notes = _held_out_films(predictor, exposure, collections)
        classifier, refitted = load_classifier(predictor.folder), {}
        before = classifier.scales_and_shifts.clone()
        for finding, own in _fittable(predictor, films, labelling.findings, target, notes).items():
            scores = Scores(
                own.logit.to_numpy(), own.label.to_numpy(), np.ones(len(own)), patient_numbers(own)
            )
            fitted_on = f"{len(own):,} films of one site"
            refitted[finding] = calibrate(
                classifier, finding, scores, target, fitted_on, prevalence
            )
        classifier.set_operating_points(predictor.operating_points | refitted)
        classifier.save_losslessly(staging)
        # The run's record still tells how these weights came about; its figures do not carry over.
        if training := read_training(predictor.folder):
            same = training.get("weights") == predictor.engine.fingerprint
            write_json(
                staging / TRAINING_FILE,
                training | {"weights": classifier.fingerprint()} if same else training,
            )
        if (folds := exposure.out_of_fold).logits:
            taught = slice(len(folds.findings))
            logits = recalibrated(
                np.array(list(folds.logits.values())),
                before[taught],
                classifier.scales_and_shifts[taught],
            )
            by_film = dict(zip(folds.logits, logits.tolist(), strict=True))
            replace(folds, weights=classifier.fingerprint(), logits=by_film).write(staging)
        exposure.seen.own[TUNED] |= set(films.hash)
        exposure.seen.write(staging)
        if (predictor.folder / SPLITS_FILE).is_file():
            shutil.copyfile(predictor.folder / SPLITS_FILE, staging / SPLITS_FILE)
        if predictor.engine.name == "onnx":
            from ..checkpoints.onnx_export import export_onnx

            export_onnx(classifier, staging)
    return refitted, notes


def _held_out_films(
    predictor: Predictor, exposure: Exposure, collections: dict[str, Collection]
) -> tuple[pd.DataFrame, list[str]]:
    """Neither a test split, which must stay unseen, nor films that the model was trained on."""
    parts, notes = [], []
    for source, collection in collections.items():
        table = collection.table()
        own = exposure.own_splits(collection, table)
        published_train = (table.split == TRAIN) & table.source.isin(exposure.sources)
        usable = (table.split != TEST) & ~(published_train if own is None else own == TRAIN)
        notes += collection.notes
        if not usable.all():
            notes.append(f"{source}: {(~usable).sum()} test and training films are left out")
        if usable.any():
            parts.append(score_films(predictor, collection, np.flatnonzero(usable)))
    if not parts:
        raise LungXError("; ".join(["no film is left to calibrate on", *notes]))
    films = exposure.fairly(pd.concat(parts, ignore_index=True))
    if stored := films.out_of_fold.sum():
        notes.append(
            f"{stored} films of the model's own run count by their out-of-fold predictions"
        )
    notes += [f"Left out {f.name}: {f.message}" for f in films[films.status != "ok"].itertuples()]
    trained_on = films.role == TRAINED
    if trained_on.any():
        notes.append(f"{trained_on.sum()} films that the model was trained on are left out")
    return films[(films.status == "ok") & ~trained_on], notes


def _fittable(
    predictor: Predictor,
    films: pd.DataFrame,
    wanted: list[str],
    target: Target,
    notes: list[str],
) -> dict[str, pd.DataFrame]:
    """The films of each finding that has enough. Those that are `wanted` must have."""
    if are_exclusive(predictor.config):
        raise LungXError(f"{predictor.name} has exclusive classes, which are not calibrated singly")
    # With fewer, not even one mistake would be allowed, so the threshold could not be placed.
    resolving = math.ceil(round(1 / (1 - target.share), 6)) if target.share < 1 else 0
    needed, enough, problems = [max(_FEWEST_FILMS, resolving), _FEWEST_FILMS], {}, []
    if target.kind == "specificity":
        needed.reverse()
    ruled = LabelRules.of(predictor.config).apply(films, training=False)
    for word in wanted or shared_findings(predictor, films, []):
        own = scores_for(ruled, finding := choose_finding(word, predictor.findings))
        positives, negatives = (int((own.label == value).sum()) for value in (1, 0))
        if positives >= needed[0] and negatives >= needed[1]:
            enough[finding] = own
        else:
            problems.append(
                f"too few films for {finding}: {positives} positive and {negatives} negative; a "
                f"{target.kind} of {target.share:g} needs at least {needed[0]} and {needed[1]}"
            )
    if not enough or (wanted and problems):
        problems = problems or [f"no film has a label for {', '.join(predictor.findings)}"]
        raise LungXError("\n".join([*problems, *notes]))
    notes += [f"Not refitted: {problem}" for problem in problems]
    return enough
