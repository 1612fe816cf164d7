"""The models on offer, each loaded when it is first chosen."""

from collections.abc import Sequence
from threading import Lock

from ..checkpoints.locating import (
    PACKAGED,
    SHIPPED,
    ModelName,
    by_unique_name,
    checkpoint,
    display_name,
)
from ..inference.predictor import Predictor


class Models:
    def __init__(self, first: Sequence[ModelName], film_check: bool) -> None:
        shipped = [PACKAGED / name for name in SHIPPED if name not in first]
        # A wrong name fails now, not on the page.
        self._folders = by_unique_name((display_name(m), checkpoint(m)) for m in (*first, *shipped))
        self.names = list(self._folders)
        self._film_check = film_check
        self._loaded: dict[str, Predictor] = {}
        self._loading = Lock()

    def __getitem__(self, name: str) -> Predictor:
        with self._loading:
            if name not in self._loaded:
                predictor = Predictor(self._folders[name], film_check=self._film_check)
                predictor.name = name
                self._loaded[name] = predictor
            return self._loaded[name]

    @property
    def default(self) -> Predictor:
        return self[self.names[0]]
