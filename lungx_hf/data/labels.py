"""What the words in label tables and folder names say of each finding."""

import difflib
import json
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, field_validator

from ..errors import LungXError
from ..findings import DEFAULT_FINDING
from . import label_words as words
from . import values
from .label_words import as_name, label_key

Meaning = Literal["positive", "negative", "skip"]
VALUES: dict[Meaning, int | None] = {"positive": 1, "negative": 0, "skip": None}
_LIKELY_A_TYPO = 0.85
_GROUP = "the group "


class Reading(NamedTuple):
    """What a word says: 1 or 0 for some findings, and whether the film is normal."""

    labels: dict[str, int]
    normal: bool = False


def read_groups(row: dict[str, str]) -> dict[str, str | None]:
    """A record's `groups`, from a row that was read with `Labelling.group_columns`."""
    cells = {key.removeprefix(_GROUP): cell for key, cell in row.items() if key.startswith(_GROUP)}
    return {"groups": json.dumps(cells) if cells else None}


class Labelling(BaseModel):
    """How a collection's words become labels. These are fields of a recipe."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    findings: list[str] = []
    positive_labels: list[str] = []
    negative_labels: list[str] = []
    positive_findings: list[str] = [DEFAULT_FINDING.capitalize()]
    uncertain: Meaning = "skip"
    blank: Meaning = "negative"
    films: str | None = None  # Where a label table's films are, if not beside it.

    _of_models: tuple[str, ...] = ()
    _groups: tuple[str, ...] = ()

    @field_validator("findings")
    @classmethod
    def _as_names(cls, findings: list[str]) -> list[str]:
        return words.as_names(findings)

    def knowing(self, findings: Iterable[str]) -> Self:
        """A copy that also knows the findings of the models at hand, the main one first."""
        known = self.model_copy()
        known._of_models = tuple(findings)
        return known

    def grouping(self, columns: Iterable[str]) -> Self:
        """A copy that also reads these columns of a table, as they are."""
        grouped = self.model_copy()
        grouped._groups = tuple(columns)
        return grouped

    @property
    def group_columns(self) -> dict[str, tuple[str, ...]]:
        return {f"{_GROUP}{name}": (name,) for name in self._groups}

    def names(self, further: Iterable[str] = ()) -> dict[str, str]:
        """Each finding that is known here, by the key of its spelling."""
        own = (*further, *self.findings, *self._of_models)
        return words.KNOWN_FINDINGS | {label_key(name): name for name in own}

    def subject(self, named: Iterable[str] = ()) -> str | None:
        """The finding of which a bare 1 or 0 speaks, beside those that a table has `named`."""
        wanted = [name for name in self.findings if name not in named]
        if not wanted:
            return next((n for n in self._of_models[:1] if n not in named), DEFAULT_FINDING)
        if DEFAULT_FINDING in wanted:
            return DEFAULT_FINDING
        return wanted[0] if len(wanted) == 1 else None

    def read(self, word: str, subject: str | None, names: dict[str, str]) -> Reading | None:
        """None for a word that is not known."""
        key = label_key(word)
        own = {
            value
            for value, listed in enumerate((self.negative_labels, self.positive_labels))
            if key in map(label_key, listed)
        }
        if len(own) > 1:
            raise LungXError(f"{word!r} is among both the positive and the negative labels")
        if own or key in words.YES or key in words.NO:
            if subject is None:
                raise LungXError(
                    f"{word!r} could speak of any of {', '.join(self.findings)}: "
                    "use the finding's name as the label, or as its column's heading"
                )
            return Reading({subject: own.pop() if own else int(key in words.YES)})
        if key in words.NORMAL or key in words.UNSURE:
            return Reading({}, normal=key in words.NORMAL)
        said = words.CLASS_WORDS.get(key) or (
            (names[key], 1) if key in names else words.without_affix(key, names)
        )
        return Reading(dict([said])) if said else None

    def require(self, word: str, subject: str | None, names: dict[str, str]) -> Reading:
        if (reading := self.read(word, subject, names)) is None:
            raise LungXError(
                f"unknown label {word!r}: expected {subject or 'a finding'} (or 1, yes) and "
                f"NO_{subject or 'its name'} (or NORMAL, 0, no); name another finding with "
                "--finding, and other words with --positive-labels and --negative-labels"
            )
        return reading

    def read_cell(self, cell: str, finding: str, blank: Meaning = "skip") -> int | None:
        """A cell in a finding's own column. None stands for unknown."""
        if not values.text(cell) or label_key(cell) in ("unlabeled", "unlabelled"):
            return VALUES[blank]
        if label_key(cell) in (label_key("-1"), *words.UNSURE):
            return VALUES[self.uncertain]
        reading = self.read(cell, finding, {label_key(finding): finding})
        if not reading or not (reading.normal or finding in reading.labels):
            raise LungXError(f"unknown value {cell!r} for {finding}: expected 1, 0, -1 or a blank")
        return reading.labels.get(finding, 0)

    def new_findings(self, folder_names: Iterable[str]) -> list[str]:
        """The findings that these folders introduce. A near miss of a known word is none."""
        names, found = self.names(), []
        for word in folder_names:
            name = self.read(word, DEFAULT_FINDING, names) is None and words.as_new_name(word)
            known = [*names, *words.NORMAL, *words.YES, *words.NO]
            if name and not difflib.get_close_matches(label_key(name), known, 1, _LIKELY_A_TYPO):
                found.append(name)
        return found

    def combine(self, labels: dict[str, Any], collection: str) -> dict[str, int]:
        """A public collection's labels, with the default finding made of `positive_findings`."""
        parts = [as_name(finding) for finding in self.positive_findings]
        if missing := [part for part in parts if part not in labels and part != DEFAULT_FINDING]:
            raise LungXError(
                f"{collection} has no finding {missing[0]!r}: expected some of {', '.join(labels)}"
            )
        found = {labels.get(part) for part in parts}
        labels = labels | {DEFAULT_FINDING: 1 if 1 in found else None if None in found else 0}
        return {name: value for name, value in labels.items() if value is not None}
