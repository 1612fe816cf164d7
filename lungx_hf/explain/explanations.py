"""The explanations: what each shows, and how its raw map is put on one honest scale."""

from typing import NamedTuple

import numpy as np

from .blur import blur

EVIDENCE, GRAD_CAM = "evidence", "grad-cam"


class Explanation(NamedTuple):
    """`plain_title` is for readers who know no machine learning."""

    title: str
    plain_title: str
    caption: str


def describe(name: str, gates_taught: bool = False) -> Explanation:
    kind, _, number = name.rpartition("-")
    if name == EVIDENCE:
        return Explanation(
            "Evidence map",
            "Signs of the finding",
            "Where the model sees signs of this finding; it is not an outline of disease.",
        )
    if name == GRAD_CAM:
        return Explanation(
            "Grad-CAM",
            "What raised the score",
            "Which coarse regions raised the score, relative to each other; "
            "it does not show that they are diseased.",
        )
    if name == "rollout":
        return Explanation(
            "Attention rollout",
            "Where the model looked",
            "Which patches the transformer drew on; "
            "it does not say whether they spoke for or against the finding.",
        )
    scales = {"1": "fine", "2": "middle", "3": "coarse", "4": "coarsest"}
    title = f"CBAM, {scales[number]} scale" if kind == "cbam" else f"Attention, block {number}"
    taught = " It was taught with lung masks to favour the lungs." * gates_taught
    return Explanation(
        title,
        f"What the model attends to, {scales.get(number, number)}",
        "Where this layer's spatial attention lets features through; "
        f"it is not evidence of disease.{taught}",
    )


def to_heat(name: str, raw: np.ndarray, probability: float, threshold: float) -> np.ndarray:
    """A map between 0 and 1 on which a clear film stays clear."""
    span = float(raw.max() - raw.min())
    if not span > 1e-7:
        return np.zeros(raw.shape, np.float32)
    if name == EVIDENCE:
        # On validation films, a cell with its neighbours points into a box more often than alone.
        heat = blur(np.pad(raw, 1, mode="edge"))
    else:  # These have no absolute scale: they only rank places within one film.
        heat = (raw - raw.min()) / span * probability
    fade = 1.0 if probability >= threshold else probability / threshold
    return np.asarray(heat * fade, np.float32)
