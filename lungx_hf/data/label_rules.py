"""Labels that follow from others, by a recipe's rules."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, field_validator

from ..findings import label_of, parse_label
from .label_words import NORMAL, as_name, label_key


def as_label(word: str) -> str:
    """`X` or `NO_X`, in any case."""
    finding, present = parse_label("_".join(word.upper().split()))
    return label_of(as_name(finding), present)


class Selector(BaseModel):
    """Some films: those that match every field that is given. `finding` is their finer class."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    source: str | None = None
    label: str | None = None
    finding: str | None = None
    view: str | None = None

    @field_validator("label")
    @classmethod
    def _as_label(cls, label: str | None) -> str | None:
        return label and as_label(label)

    def matches(self, table: pd.DataFrame) -> np.ndarray:
        matched = np.ones(len(table), bool)
        for column, wanted in (
            ("source", self.source),
            ("category", self.finding),
            ("view", self.view),
        ):
            if wanted is not None:
                matched &= (table[column].fillna("").str.casefold() == wanted.casefold()).to_numpy(
                    bool
                )
        if self.label:
            finding, present = parse_label(self.label)
            matched &= np.array([labels.get(finding) == present for labels in table.labels], bool)
        return matched


class Implication(Selector):
    """`present` and `absent` fill what is unknown. `unknown` keeps a label from training."""

    present: list[str] = []
    absent: list[str] = []
    unknown: list[str] = []

    @field_validator("present", "absent", "unknown", mode="before")
    @classmethod
    def _as_names(cls, names: Any) -> list[str]:
        return [as_name(str(name)) for name in (names if isinstance(names, list) else [names])]


class LabelRules(BaseModel):
    """These are fields of a recipe, and are stored with its checkpoint."""

    derived_findings: dict[str, list[str]] = {}
    implications: list[Implication] = []

    @field_validator("derived_findings")
    @classmethod
    def _as_derivations(cls, derived: dict[str, list[str]]) -> dict[str, list[str]]:
        return {as_name(name): list(map(as_name, parts)) for name, parts in derived.items()}

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> Self:
        return cls(**{name: config[name] for name in LabelRules.model_fields if config.get(name)})

    def stored(self) -> dict[str, Any]:
        return self.model_dump(include=set(LabelRules.model_fields), exclude_defaults=True)

    def apply(self, table: pd.DataFrame, training: bool) -> pd.DataFrame:
        """A derived finding is present with any of its parts, and absent without all of them."""
        table = table.assign(**{c: [dict(each) for each in table[c]] for c in ("labels", "boxes")})
        for name, parts in self.derived_findings.items():
            if training and sum(_known(table, part) for part in parts) < min(2, len(parts)):
                continue  # It would only repeat its one part.
            films = zip(table.labels, table.boxes, table.category.fillna(""), strict=True)
            for labels, boxes, category in films:
                if (
                    present := [part for part in parts if labels.get(part)]
                ) and boxes.keys() >= set(present):
                    boxes.setdefault(name, [box for part in present for box in boxes[part]])
                found = {labels.get(part) for part in parts}
                if 1 in found or found == {0} or label_key(category) in NORMAL:
                    labels.setdefault(name, int(1 in found))
        for rule in self.implications:
            matched = rule.matches(table)
            # A label is withheld in favour of better ones, so only if there are any.
            withheld = [n for n in rule.unknown if training and _known(table[~matched], n)]
            for labels in table.labels[matched]:
                for value, names in enumerate((rule.absent, rule.present)):
                    labels |= {name: value for name in names if name not in labels}
                for name in withheld:
                    labels.pop(name, None)
        return table


def _known(table: pd.DataFrame, finding: str) -> bool:
    return any(finding in labels for labels in table.labels)
