"""LungX: how likely is pneumonia on a chest X-ray, and where. For research, not diagnosis."""

from importlib import import_module
from typing import Any

# Names load on first use, so that `import lungx_hf` does not import torch.
_HOMES = {
    "Predictor": "inference.predictor",
    "Prediction": "inference.results",
    "checkpoint": "inference.checkpoints",
    "read_film": "modeling.reader",
    "LungXError": "modeling.errors",
    "FilmError": "modeling.errors",
    "RefusedFilm": "modeling.errors",
    "UnreadableFilm": "modeling.errors",
    "BaselineConfig": "auto",
    "BaselineForImageClassification": "auto",
    "LungXConfig": "auto",
    "LungXForImageClassification": "auto",
    "LungXImageProcessor": "auto",
    "LungXPipeline": "auto",
    "QCSAConfig": "auto",
    "QCSAForImageClassification": "auto",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
