"""From a run's best weights to a model that is ready to store."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from ..checkpoints.operating_point import OperatingPoint
from ..data.sampling import balancing_weights
from ..data.schema import for_finding, labels_for
from ..evaluation.calibration import calibrate
from ..evaluation.metrics import point_metrics
from ..models.heads import OWN_LOGIT, mix_scores, with_findings
from ..models.modeling_classifier import FilmClassifier
from .recipe import FalseAlarms, Recipe

_SPECIFICITIES = np.arange(0.8, 1, 0.005)


def final_network(model: FilmClassifier, recipe: Recipe, taught: list[str]) -> FilmClassifier:
    """Without the findings that only helped, and with the recipe's scores where it can."""
    helpers = set(recipe.helper_findings) & set(taught[1:]) - set(recipe.findings)
    kept = [name for name in model.findings if name not in helpers]
    scores = {
        finding: terms
        for finding, terms in recipe.scores.items()
        if model.config.evidence_head and {finding, *terms} - {OWN_LOGIT} <= set(kept) & set(taught)
    }
    if helpers or scores:
        model = with_findings(model, kept, mixes_maps=model.config.mixes_maps or bool(scores))
        mix_scores(model, scores)
    return model


def fit_operating_points(
    model: FilmClassifier, recipe: Recipe, logits: np.ndarray, validation: pd.DataFrame
) -> np.ndarray:
    """Calibrate each finding that validation has both classes of. Returns the logits after that."""
    points, validation = {}, validation.reset_index(drop=True)
    scales, shifts = model.scales_and_shifts.T.cpu().numpy().copy()
    raw = (logits - shifts) / scales
    for place, finding in enumerate(model.findings):
        if (own := for_finding(validation, finding)).label.nunique() == 2:
            weights = balancing_weights(own, recipe.balance_sources)
            scores = logits[own.index, place], own.label.to_numpy(), weights
            fitted_on = f"{len(own):,} validation films"
            points[finding] = calibrate(
                model, finding, *scores, recipe.target_sensitivity, fitted_on
            )
    scales, shifts = model.scales_and_shifts.T.cpu().numpy()
    logits = raw * scales + shifts
    if recipe.false_alarms and recipe.false_alarms.matches(validation).any():
        probabilities = dict(zip(model.findings, expit(logits.astype(float)).T, strict=True))
        points |= _sparing_points(points, probabilities, validation, recipe.false_alarms, recipe)
    model.set_operating_points(points)
    return logits


def _sparing_points(
    points: dict[str, OperatingPoint],
    probabilities: Mapping[str, np.ndarray],
    validation: pd.DataFrame,
    budget: FalseAlarms,
    recipe: Recipe,
) -> dict[str, OperatingPoint]:
    """The other findings at the lowest common specificity that keeps within the budget.

    The main finding's flags count too, unless they spend all of it alone.
    """
    (main, *others), watched = points, budget.matches(validation)
    already = probabilities[main] >= points[main].threshold
    already &= already[watched].mean() < budget.share
    negatives = {name: probabilities[name][labels_for(validation, name) == 0] for name in others}
    for specificity in _SPECIFICITIES:
        thresholds = {name: float(np.quantile(negatives[name], specificity)) for name in others}
        flagged = np.any([already, *(probabilities[n] >= thresholds[n] for n in others)], axis=0)
        if flagged[watched].mean() <= budget.share:
            break
    moved = {}
    for name, threshold in thresholds.items():
        own = for_finding(validation, name)
        weights = balancing_weights(own, recipe.balance_sources)
        found = point_metrics(
            own.label.to_numpy(), probabilities[name][own.index], threshold, weights
        )
        moved[name] = replace(
            points[name],
            threshold=threshold,
            sensitivity=found["recall"],
            specificity=found["specificity"],
        )
    return moved
