"""From a run's best weights to a model that is ready to store."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit

from ..checkpoints.operating_point import OperatingPoint
from ..data.sampling import balancing_weights
from ..data.schema import for_finding, labels_for
from ..data.splits import patient_numbers
from ..evaluation.calibration import calibrate, recalibrated
from ..evaluation.thresholds import Scores, operating_point
from ..models.heads import OWN_LOGIT, mix_scores, with_findings
from ..models.modeling_classifier import FilmClassifier
from .recipe import FalseAlarms, Recipe

_LEAST_SPECIFICITY = 0.9
_CLEARED_SHARES = np.linspace(0.8, 1, 101)


def final_network(model: FilmClassifier, recipe: Recipe, taught: list[str]) -> FilmClassifier:
    """Without the outputs that only helped, and with the recipe's scores where it can."""
    helpers = set(recipe.helper_findings) & set(taught[1:]) - set(recipe.findings)
    kept = [name for name in model.findings if name not in helpers]
    scores = {
        finding: terms
        for finding, terms in recipe.scores.items()
        if model.config.evidence_head and {finding, *terms} - {OWN_LOGIT} <= set(kept) & set(taught)
    }
    lung_head = model.config.lung_head and recipe.keep_lungs
    if helpers or scores or lung_head != model.config.lung_head:
        mixes_maps = model.config.mixes_maps or bool(scores)
        model = with_findings(model, kept, mixes_maps=mixes_maps, lung_head=lung_head)
        mix_scores(model, scores)
    return model


def held_out_scores(
    recipe: Recipe, logits: np.ndarray, films: pd.DataFrame, finding: str
) -> Scores | None:
    """One finding's column on the films that have its label, unless they lack a class."""
    if (own := for_finding(films.reset_index(drop=True), finding)).label.nunique() < 2:
        return None
    weights = balancing_weights(own, recipe.balance_sources)
    return Scores(logits[own.index], own.label.to_numpy(), weights, patient_numbers(own))


def fit_operating_points(
    model: FilmClassifier,
    recipe: Recipe,
    logits: np.ndarray,
    films: pd.DataFrame,
    kind: str = "validation",
    inherited: Mapping[str, OperatingPoint] | None = None,
) -> np.ndarray:
    """Calibrate each finding that held-out films have both classes of. Returns the new logits."""
    points, before = {}, model.scales_and_shifts.clone()
    for place, finding in enumerate(model.findings):
        if scores := held_out_scores(recipe, logits[:, place], films, finding):
            fitted_on = f"{len(scores.labels):,} {kind} films"
            points[finding] = calibrate(model, finding, scores, recipe.target, fitted_on)
    logits = recalibrated(logits, before, model.scales_and_shifts)
    if recipe.false_alarms and recipe.false_alarms.matches(films).any():
        probabilities = dict(zip(model.findings, expit(logits).T, strict=True))
        points |= _sparing_points(points, probabilities, films, recipe.false_alarms, recipe)
    model.set_operating_points({**(inherited or {}), **points})
    return logits


def _sparing_points(
    points: dict[str, OperatingPoint],
    probabilities: Mapping[str, np.ndarray],
    validation: pd.DataFrame,
    budget: FalseAlarms,
    recipe: Recipe,
) -> dict[str, OperatingPoint]:
    """Each other finding may flag the same share of the watched films: what the budget allows.

    The main finding's flags count too, unless they spend all of it alone.
    """
    (main, *others), watched = points, budget.matches(validation)
    already = probabilities[main] >= points[main].threshold
    already &= already[watched].mean() < budget.share
    lowest = {
        name: np.quantile(
            probabilities[name][labels_for(validation, name) == 0], _LEAST_SPECIFICITY
        )
        for name in others
    }
    for cleared in _CLEARED_SHARES:
        thresholds = {
            name: float(max(lowest[name], np.quantile(probabilities[name][watched], cleared)))
            for name in others
        }
        flagged = np.any([already, *(probabilities[n] >= thresholds[n] for n in others)], axis=0)
        if flagged[watched].mean() <= budget.share:
            break
    moved = {}
    for name, threshold in thresholds.items():
        scores, point = held_out_scores(recipe, probabilities[name], validation, name), points[name]
        assert scores and point.prevalence and point.fitted_on
        moved[name] = operating_point(scores, threshold, point.prevalence, point.fitted_on)
    return moved
