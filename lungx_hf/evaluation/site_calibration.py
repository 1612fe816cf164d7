"""Refitting a checkpoint's calibration and threshold on a site's own films."""

import math
import shutil
from collections.abc import Sequence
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
from ..errors import LungXError
from ..findings import are_exclusive
from ..inference.predictor import Predictor
from ..inference.results import choose_finding
from ..models.loading import load_classifier
from ..storage import new_folder, write_json
from .calibration import calibrate
from .scoring import score_films, scores_for
from .selection import Exposure
from .trials import shared_findings

_FEWEST_FILMS = 20


def calibrate_for_site(
    model: ModelName | None,
    data: Sequence[str],
    out: Path,
    sensitivity: float,
    labelling: Labelling | None = None,
    film_check: bool = True,
) -> tuple[dict[str, OperatingPoint], list[str]]:
    """Save a new checkpoint whose probabilities assume these films' share of each finding.

    Returns the points that were refitted. The other findings keep theirs.
    """
    with new_folder(out) as staging:
        predictor = Predictor(model, film_check=film_check)
        labelling = (labelling or Labelling()).knowing(predictor.findings)
        exposure = Exposure.of(predictor.folder)
        collections = {source: load_collection(source, labelling) for source in data}
        write_unmatched(collections.values(), staging)
        films, notes = _held_out_films(predictor, exposure, collections)
        classifier, refitted = load_classifier(predictor.folder), {}
        for finding, own in _fittable(
            predictor, films, labelling.findings, sensitivity, notes
        ).items():
            scores = own.logit.to_numpy(), own.label.to_numpy(), np.ones(len(own))
            fitted_on = f"{len(own):,} films of one site"
            refitted[finding] = calibrate(classifier, finding, *scores, sensitivity, fitted_on)
        classifier.set_operating_points(predictor.operating_points | refitted)
        classifier.save_losslessly(staging)
        # The run's record still tells how these weights came about; its figures do not carry over.
        if training := read_training(predictor.folder):
            same = training.get("weights") == predictor.engine.fingerprint
            write_json(
                staging / TRAINING_FILE,
                training | {"weights": classifier.fingerprint()} if same else training,
            )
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
    films = pd.concat(parts, ignore_index=True)
    notes += [f"Left out {f.name}: {f.message}" for f in films[films.status != "ok"].itertuples()]
    trained_on = exposure.seen.roles(films) == TRAINED
    if trained_on.any():
        notes.append(f"{trained_on.sum()} films that the model was trained on are left out")
    return films[(films.status == "ok") & ~trained_on], notes


def _fittable(
    predictor: Predictor,
    films: pd.DataFrame,
    wanted: list[str],
    sensitivity: float,
    notes: list[str],
) -> dict[str, pd.DataFrame]:
    """The films of each finding that has enough. Those that are `wanted` must have."""
    if are_exclusive(predictor.config):
        raise LungXError(f"{predictor.name} has exclusive classes, which are not calibrated singly")
    # With fewer, not even one missed film would be allowed, so the threshold could not be placed.
    resolving = math.ceil(round(1 / (1 - sensitivity), 6)) if sensitivity < 1 else 0
    needed, enough, problems = max(_FEWEST_FILMS, resolving), {}, []
    ruled = LabelRules.of(predictor.config).apply(films, training=False)
    for word in wanted or shared_findings(predictor, films, []):
        own = scores_for(ruled, finding := choose_finding(word, predictor.findings))
        positives, negatives = (int((own.label == value).sum()) for value in (1, 0))
        if positives >= needed and negatives >= _FEWEST_FILMS:
            enough[finding] = own
        else:
            problems.append(
                f"too few films for {finding}: {positives} positive and {negatives} negative; a "
                f"sensitivity of {sensitivity:g} needs at least {needed} and {_FEWEST_FILMS}"
            )
    if not enough or (wanted and problems):
        problems = problems or [f"no film has a label for {', '.join(predictor.findings)}"]
        raise LungXError("\n".join([*problems, *notes]))
    notes += [f"Not refitted: {problem}" for problem in problems]
    return enough
