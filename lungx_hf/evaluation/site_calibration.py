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
from ..data.labels import Labelling
from ..data.schema import TEST, TRAIN
from ..data.seen import SPLITS_FILE, TRAINED, TUNED
from ..errors import LungXError
from ..inference.predictor import Predictor
from ..models.loading import load_classifier
from ..storage import new_folder, write_json
from .calibration import calibrate
from .scoring import score_films
from .selection import Exposure

_FEWEST_FILMS = 20


def calibrate_for_site(
    model: ModelName | None,
    data: Sequence[str],
    out: Path,
    sensitivity: float,
    labelling: Labelling | None = None,
    film_check: bool = True,
) -> tuple[OperatingPoint, list[str]]:
    """Save a new checkpoint whose probability assumes these films' share of pneumonia."""
    with new_folder(out) as staging:
        predictor = Predictor(model, film_check=film_check)
        exposure = Exposure.of(predictor.folder)
        films, notes = _held_out_films(predictor, exposure, data, labelling)
        labels = films.label.to_numpy()
        _require_enough(labels, sensitivity, notes)
        classifier = load_classifier(predictor.folder)
        logits, fitted_on = films.logit.to_numpy(), f"{len(films):,} films of one site"
        point = calibrate(classifier, logits, labels, np.ones(len(films)), sensitivity, fitted_on)
        classifier.save_losslessly(staging)
        # The run's record still tells how these weights came about; its figures do not carry over.
        if training := read_training(predictor.folder):
            same = training.get("weights") == predictor.engine.fingerprint
            write_json(
                staging / TRAINING_FILE, training | {"weights": point.weights} if same else training
            )
        exposure.seen.own[TUNED] |= set(films.hash)
        exposure.seen.write(staging)
        if (predictor.folder / SPLITS_FILE).is_file():
            shutil.copyfile(predictor.folder / SPLITS_FILE, staging / SPLITS_FILE)
        if predictor.engine.name == "onnx":
            from ..checkpoints.onnx_export import export_onnx

            export_onnx(classifier, staging)
    return point, notes


def _held_out_films(
    predictor: Predictor, exposure: Exposure, data: Sequence[str], labelling: Labelling | None
) -> tuple[pd.DataFrame, list[str]]:
    """Neither a test split, which must stay unseen, nor films that the model was trained on."""
    parts, notes = [], []
    for source in data:
        collection = load_collection(source, labelling)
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


def _require_enough(labels: np.ndarray, sensitivity: float, notes: list[str]) -> None:
    # With fewer, not even one missed film would be allowed, so the threshold could not be placed.
    resolving = math.ceil(round(1 / (1 - sensitivity), 6)) if sensitivity < 1 else 0
    needed, positives = max(_FEWEST_FILMS, resolving), int(labels.sum())
    if positives < needed or len(labels) - positives < _FEWEST_FILMS:
        problem = (
            f"too few films: {positives} positive and {len(labels) - positives} negative; a "
            f"sensitivity of {sensitivity:g} needs at least {needed} and {_FEWEST_FILMS}"
        )
        raise LungXError("\n".join([problem, *notes]))
