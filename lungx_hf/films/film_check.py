"""The film check: refuse what is not a frontal chest film, and put a misplaced one right."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import FilmError, RefusedFilm
from .film import Film
from .preprocessing import Preprocessing
from .quality import why_clipped, why_spoilt
from .reader import read_film

FOLDER = "film-check"
# The network's classes: each pose (anticlockwise quarter turns, negative), then anything else.
POSES = [(turns, negative) for negative in (False, True) for turns in range(4)]
OTHER = len(POSES)
CLASS_NAMES = [f"{'negative' if negative else 'film'}-{90 * turns}" for turns, negative in POSES]
CLASS_NAMES.append("other")
_SIDE_VIEWS = {"LL", "RL", "LAT", "LATERAL"}
_OTHER_MODALITIES = {"CT", "MR", "US", "PT", "NM", "MG"}  # PS3.3 C.7.3.1.1.1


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

    def __call__(self, films: list[Film]) -> list[Film | FilmError]:
        logits = self._network(np.stack([self._preprocessing(film) for film in films]))
        verdicts = decide(logits, self._refusal_threshold)
        return [_apply(film, verdict) for film, verdict in zip(films, verdicts, strict=True)]


def _apply(film: Film, verdict: int) -> Film | FilmError:
    if cause := _why_refused(film, verdict):
        return RefusedFilm(cause, film.name)
    turns, negative = POSES[verdict]
    return film.corrected(-turns % 4, negative) if turns or negative else film


def _why_refused(film: Film, verdict: int) -> str | None:
    if film.header.view in _SIDE_VIEWS:
        return "it is not a frontal chest film: its header says side view"
    if film.header.modality in _OTHER_MODALITIES:
        return f"it is not a frontal chest film: its header says modality {film.header.modality}"
    if film.false_colour:
        return (
            "it does not look like a frontal chest film: it is a colour photo, or a film in false "
            "colours (export that in grey)"
        )
    if verdict != OTHER:
        return why_spoilt(film)
    return why_clipped(film) or (
        "it does not look like a frontal chest film "
        "(side views, half a chest, CT, other body parts, documents and photos are not scored)"
    )


def admit(sources: Sequence[Any], check: FilmCheck | None) -> list[Film | FilmError]:
    """Each source as the film that a model may see, or as the reason why none may."""
    outcomes = [_read(source) for source in sources]
    if check and (films := [film for film in outcomes if isinstance(film, Film)]):
        checked = iter(check(films))
        outcomes = [next(checked) if isinstance(each, Film) else each for each in outcomes]
    return [
        RefusedFilm(cause, each.name)
        if isinstance(each, Film) and (cause := why_clipped(each))
        else each
        for each in outcomes
    ]


def _read(source: Any) -> Film | FilmError:
    try:
        return read_film(source)
    except FilmError as error:
        return error.with_traceback(None)
