"""The models on offer, each loaded when it is first chosen."""

from collections.abc import Sequence
from threading import BoundedSemaphore, Lock

from ..checkpoints.locating import (
    PACKAGED,
    SHIPPED,
    ModelName,
    by_unique_name,
    checkpoint,
    display_name,
)
from ..errors import LungXError
from ..films.reader import read_film
from ..inference.predictor import Predictor
from ..inference.results import Prediction
from ..outputs.batch import Input

PARALLEL_FILMS = 4  # Each holds its pixels in memory.


class Models:
    def __init__(self, first: Sequence[ModelName], film_check: bool) -> None:
        shipped = [PACKAGED / name for name in SHIPPED if name not in first]
        # A wrong name fails now, not on the page.
        self._folders = by_unique_name((display_name(m), checkpoint(m)) for m in (*first, *shipped))
        self.names = list(self._folders)
        self._film_check = film_check
        self._loaded: dict[str, Predictor] = {}
        self._loading = {name: Lock() for name in self.names}
        self._scoring = BoundedSemaphore(PARALLEL_FILMS)

    def __getitem__(self, name: str) -> Predictor:
        if name not in self._folders:
            raise LungXError(f"no model {name!r}: expected one of {', '.join(self.names)}")
        with self._loading[name]:
            if name not in self._loaded:
                predictor = Predictor(self._folders[name], film_check=self._film_check)
                predictor.name = name
                self._loaded[name] = predictor
            return self._loaded[name]

    def read(self, model: str, film: Input, view: str = "") -> Prediction:
        """A view that the model lacks gives its default. Errors use the owner's name for a film."""
        predictor = self[model]
        with self._scoring:
            offered = view if view in predictor.useful_explanations else None
            return predictor(read_film(film.path, film.name), offered)
