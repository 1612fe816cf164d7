"""What was measured for one set of weights, and the fingerprint that ties it to them."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .stored_format import preprocessing_of

POSITIVE, NEGATIVE = "PNEUMONIA", "NO_PNEUMONIA"


def fingerprint(weights: Iterable[tuple[str, np.ndarray]]) -> str:
    """A hash of the weights at half precision, so the same however they are stored or sharded."""
    digests = []
    with np.errstate(over="ignore"):
        for name, values in weights:
            if values.dtype.kind == "f":
                half = np.ascontiguousarray(values, dtype=np.float16)
                digests.append(name + hashlib.sha256(half.data).hexdigest())
    return hashlib.sha256("".join(sorted(digests)).encode()).hexdigest()


def still_holds(measured: Mapping[str, Any], config: Mapping[str, Any], weights: str) -> bool:
    same_input = measured.get("preprocessing") == preprocessing_of(config)
    return same_input and measured.get("weights") == weights


@dataclass(frozen=True)
class OperatingPoint:
    """The threshold, and what held on the films that it and the calibration were fitted on.

    The defaults stand for weights that were never measured.
    """

    threshold: float = 0.5
    prevalence: float | None = None
    sensitivity: float | None = None
    specificity: float | None = None
    fitted_on: str | None = None
    weights: str | None = None
    preprocessing: dict[str, Any] | None = None

    @classmethod
    def of(cls, config: Mapping[str, Any], weights: str) -> "OperatingPoint":
        """The config's own, if it was measured with these weights and this preprocessing."""
        stored = config.get("operating_point") or {}
        return cls(**stored) if still_holds(stored, config, weights) else cls()

    @property
    def measured(self) -> bool:
        return self.weights is not None

    def label(self, probability: float) -> str:
        return POSITIVE if probability >= self.threshold else NEGATIVE
