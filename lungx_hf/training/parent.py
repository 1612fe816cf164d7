"""What a fine-tune remembers of its parent, so that it can be resumed and judged without it."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import pandas as pd

from ..checkpoints.locating import checkpoint, display_name
from ..checkpoints.operating_point import OperatingPoint
from ..data.seen import SeenFilms
from ..models.loading import load_classifier


@dataclass
class Parent:
    """`roles` are those that the run's films had for it, by their digests."""

    name: str
    points: dict[str, OperatingPoint]
    roles: dict[str, str]
    gates_taught: bool = True
    lung_head: bool = False

    @classmethod
    def of(cls, model: str, films: pd.DataFrame) -> Self:
        folder = checkpoint(model)
        roles = SeenFilms.of(folder).roles(films).set_axis(films.digest).dropna()
        network = load_classifier(folder)
        points, config = network.operating_points(), network.config
        return cls(
            display_name(model), points, roles.to_dict(), config.gates_taught, config.lung_head
        )

    @classmethod
    def stored(cls, record: dict[str, Any]) -> Self:
        points = {name: OperatingPoint(**point) for name, point in record["points"].items()}
        return replace(cls(**record), points=points)

    def record(self) -> dict[str, Any]:
        return asdict(self)

    def bequest(self, taught: list[str]) -> dict[str, OperatingPoint]:
        """The thresholds of the findings that the child only imitates."""
        return {
            name: OperatingPoint(point.threshold, inherited_from=point.inherited_from or self.name)
            for name, point in self.points.items()
            if name not in taught and point.can_flag
        }
