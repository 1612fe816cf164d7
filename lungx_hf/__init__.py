"""LungX: what a chest X-ray shows, how likely, and where. For research, not diagnosis."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import FilmError, LungXError, RefusedFilm, UnreadableFilm

if TYPE_CHECKING:
    from .auto import (
        BaselineConfig,
        BaselineForImageClassification,
        LungXConfig,
        LungXForImageClassification,
        LungXImageProcessor,
        LungXPipeline,
        QCSAConfig,
        QCSAForImageClassification,
    )
    from .checkpoints.locating import checkpoint
    from .films.reader import read_film
    from .inference.predictor import Predictor
    from .inference.results import Prediction

__version__ = "0.2.0"
__all__ = [
    "BaselineConfig", "BaselineForImageClassification", "FilmError", "LungXConfig", "LungXError",
    "LungXForImageClassification", "LungXImageProcessor", "LungXPipeline", "Prediction",
    "Predictor", "QCSAConfig", "QCSAForImageClassification", "RefusedFilm", "UnreadableFilm",
    "checkpoint", "read_film",
]  # fmt: skip
# Names load on first use, so that `import lungx_hf` does not import torch. The rest are in `auto`.
_HOMES = {
    "Predictor": "inference.predictor",
    "Prediction": "inference.results",
    "checkpoint": "checkpoints.locating",
    "read_film": "films.reader",
}


if not TYPE_CHECKING:  # An editor would take any misspelt name for real.

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'auto')}"), name)


def __dir__() -> list[str]:
    return __all__
