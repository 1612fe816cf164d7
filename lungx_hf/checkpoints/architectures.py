"""The one list of architectures. It names their classes, so that reading it imports no torch."""

from typing import NamedTuple


class Architecture(NamedTuple):
    model_type: str
    module: str
    class_name: str


FILM_CHECK = "film-check"
# By the name that a recipe uses.
ARCHITECTURES = {
    "lungx": Architecture("lungx", "modeling_lungx", "LungXForImageClassification"),
    "qcsa": Architecture("lungx_qcsa", "modeling_qcsa", "QCSAForImageClassification"),
    "baseline": Architecture(
        "lungx_baseline", "modeling_baseline", "BaselineForImageClassification"
    ),
    FILM_CHECK: Architecture("lungx_film_check", "modeling_film_check", "FilmCheckModel"),
}
CLASSIFIER_TYPES = [each.model_type for name, each in ARCHITECTURES.items() if name != FILM_CHECK]
