"""A cross-validated run's score for each of its own films, from the fold that left it out."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd
from scipy.special import expit

from ..checkpoints.records import read_record
from ..checkpoints.stored_format import FORMAT
from ..storage import write_json
from .scoring import Score

_FILE = "out-of-fold.json"


@dataclass
class OutOfFold:
    """Films go by their digests. The logits are calibrated, and hold for `weights` alone."""

    weights: str = ""
    findings: list[str] = field(default_factory=list)
    logits: dict[str, list[float]] = field(default_factory=dict)
    parent_roles: dict[str, str] = field(default_factory=dict)  # No fold can unsee these.

    @classmethod
    def of(cls, folder: Path, weights: str) -> Self:
        record = read_record(folder / _FILE)
        record.pop("format", None)
        return cls(**record) if record.get("weights") == weights else cls()

    def write(self, folder: Path) -> None:
        if self.logits:
            write_json(folder / _FILE, {"format": FORMAT} | asdict(self))

    def stand_in(self, scored: pd.DataFrame) -> pd.DataFrame:
        """`scored`, with these scores and roles for the run's own films."""

        def scores(digest: str, found: dict[str, Any]) -> dict[str, Any]:
            if not (found and digest in self.logits):
                return found
            pairs = zip(self.findings, self.logits[digest], strict=True)
            return found | {name: Score(float(expit(logit)), logit) for name, logit in pairs}

        own = scored.digest.isin(self.logits.keys())
        return scored.assign(
            scores=list(map(scores, scored.digest, scored.scores)),
            role=scored.role.where(~own, scored.digest.map(self.parent_roles)),
            out_of_fold=own,
        )
