"""What was measured for one set of weights, and the fingerprint that ties it to them."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ..findings import DEFAULT_FINDING, findings_of
from .stored_format import preprocessing_of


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
    """A finding's threshold, and what held on the films that it and the calibration were fitted on.

    The defaults stand for a finding that was never measured with these weights. A fine-tune that
    only imitated its parent on a finding has that one's threshold, which it has not measured.
    """

    threshold: float = 0.5
    prevalence: float | None = None
    sensitivity: float | None = None
    specificity: float | None = None
    fitted_on: str | None = None
    sensitivity_interval: list[float] | None = None
    specificity_interval: list[float] | None = None
    more_films: int | None = None  # So many would halve both intervals.
    inherited_from: str | None = None

    def moved_to(self, threshold: float) -> "OperatingPoint":
        """The calibration still holds, but not what the old threshold achieved."""
        return OperatingPoint(
            threshold, self.prevalence, fitted_on=self.fitted_on, inherited_from=self.inherited_from
        )

    @property
    def can_flag(self) -> bool:
        return self.measured or self.inherited_from is not None

    @property
    def measured(self) -> bool:
        return self.fitted_on is not None


def read_points(config: Mapping[str, Any], weights: str) -> dict[str, OperatingPoint]:
    """Each finding's point, if it was measured with these weights and this preprocessing."""
    stored, points = config.get("operating_point") or {}, {}
    if still_holds(stored, config, weights):
        points = {stored.get("finding", DEFAULT_FINDING): stored} | stored.get("others", {})
    return {
        name: OperatingPoint(**{k: v for k, v in points.get(name, {}).items() if k in _FIELDS})
        for name in findings_of(config)
    }


def store_points(
    points: Mapping[str, OperatingPoint], config: Mapping[str, Any], weights: str
) -> dict[str, Any] | None:
    """The config's `operating_point`: the main finding's fields, and `others` by their names."""
    main = findings_of(config)[0]
    others = {name: asdict(point) for name, point in points.items() if point.can_flag}
    if not others:
        return None
    own = others.pop(main, asdict(OperatingPoint())) | {"finding": main, "others": others}
    return own | {"weights": weights, "preprocessing": preprocessing_of(config)}


_FIELDS = asdict(OperatingPoint()).keys()
