"""The film check: refuse what is not a frontal chest film, and put a misplaced one right."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .errors import RefusedFilm
from .film import Film
from .preprocessing import Preprocessing, check_exposure

FOLDER = "film-check"
# The network's classes: each pose (anticlockwise quarter turns, negative), then anything else.
POSES = [(turns, negative) for negative in (False, True) for turns in range(4)]
OTHER = len(POSES)
CLASS_NAMES = [f"{'negative' if negative else 'film'}-{90 * turns}" for turns, negative in POSES]
CLASS_NAMES.append("other")
_SIDE_VIEWS = {"LL", "RL", "LAT", "LATERAL"}


def decide(logits: np.ndarray, refusal_threshold: float) -> np.ndarray:
    """Each picture's class. One is refused unless a single pose is likely enough."""
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    poses = (odds / odds.sum(axis=1, keepdims=True))[:, :OTHER]
    return np.where(1 - poses.max(axis=1) > refusal_threshold, OTHER, poses.argmax(axis=1))


class FilmCheck:
    """`network` maps a batch of pixels to logits, on whichever engine the caller runs."""

    def __init__(self, network: Callable[[np.ndarray], np.ndarray], config: Mapping[str, Any]):
        self._network = network
        self._preprocessing = Preprocessing.from_config(config)
        self._refusal_threshold = config["refusal_threshold"]

    def __call__(self, films: list[Film]) -> list[Film]:
        logits = self._network(np.stack([self._preprocessing(film) for film in films]))
        verdicts = decide(logits, self._refusal_threshold)
        return [_apply(film, verdict) for film, verdict in zip(films, verdicts, strict=True)]


def _apply(film: Film, verdict: int) -> Film:
    if film.header.view in _SIDE_VIEWS:
        raise RefusedFilm("it is not a frontal chest film: its header says side view", film.name)
    if verdict == OTHER:
        check_exposure(film)  # The more helpful cause, where it applies.
        raise RefusedFilm(
            "it does not look like a frontal chest film "
            "(side views, CT, other body parts, documents and photos are not scored)",
            film.name,
        )
    turns, negative = POSES[verdict]
    return film.corrected(-turns % 4, negative) if turns or negative else film


def admit(films: list[Film], check: FilmCheck | None) -> list[Film]:
    """The films as a model may see them, or a `FilmError` for the first that it may not."""
    films = check(films) if check else films
    for film in films:
        check_exposure(film)
    return films
