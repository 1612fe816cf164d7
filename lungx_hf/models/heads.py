"""Giving a trained network other findings, or other scores for them."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ..findings import MULTI_LABEL
from .modeling_classifier import FilmClassifier

OWN_LOGIT = "LOGIT"


def with_findings(
    parent: FilmClassifier, findings: Sequence[str], **changes: Any
) -> FilmClassifier:
    """A copy that keeps the head and calibration of each finding it knows, and has fresh ones for
    the rest. `changes` to its config may add or drop a head. It has no operating points.
    """
    config = copy.deepcopy(parent.config)
    config.update({"id2label": dict(enumerate(findings)), "problem_type": MULTI_LABEL} | changes)
    config.operating_point = None
    config.settle()
    child = type(parent)(config).to(parent.device).train(parent.training)
    ours = [place for place, name in enumerate(findings) if name in parent.findings]
    theirs = [parent.findings.index(findings[place]) for place in ours]
    by_finding = {id(weight) for layer in child.finding_layers() for weight in layer.parameters()}
    stored = parent.state_dict()
    with torch.no_grad():
        for name, values in child.state_dict(keep_vars=True).items():
            if name == "calibration":
                child.scales_and_shifts[ours] = parent.scales_and_shifts[theirs]
            elif name == "mixing" and name in stored:
                rows = parent.mixing.unflatten(1, (2, -1))[theirs][:, :, theirs]
                kept = torch.zeros(len(ours), 2, len(findings)).to(rows)
                kept[:, :, ours] = rows
                values[ours] = kept.flatten(1)
            elif name in stored and id(values) in by_finding:
                values[ours] = stored[name][theirs]
            elif name in stored:
                values.copy_(stored[name])
    return child


def mix_scores(model: FilmClassifier, scores: Mapping[str, Mapping[str, float]]) -> None:
    """Make each of these scores a weighted sum of its own logit and of maps' strongest cells."""
    place = {name: index for index, name in enumerate(model.findings)}
    for finding, terms in scores.items():
        weights = model.mixing[place[finding]].zero_()
        for term, weight in terms.items():
            weights[place[finding] if term == OWN_LOGIT else len(place) + place[term]] = weight
