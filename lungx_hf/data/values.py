"""Turning the words in label tables and folder names into values."""

import json
import re
from collections.abc import Iterable
from functools import cache
from typing import Literal

from pydantic import BaseModel, ConfigDict

from ..modeling.errors import LungXError
from .schema import TEST, TRAIN, VALIDATION

_POSITIVE = (
    "PNEUMONIA", "1", "yes", "y", "true", "positive", "Lung Opacity",
    "bacterial pneumonia", "viral pneumonia",
)  # fmt: skip
_NEGATIVE = (
    "NO_PNEUMONIA", "NORMAL", "0", "no", "n", "false", "negative", "healthy", "No Finding",
    "not pneumonia", "non-pneumonia", "No Lung Opacity / Not Normal",
)  # fmt: skip
_SPLITS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("validation", "val", "valid", "validate", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}
_BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "-", "\u2013", "\u2014", "?"}
_NUMBER = r"[+-]?\d+(?:[.,]\d+)?(?:e[+-]?\d+)?"

Meaning = Literal["positive", "negative", "skip"]


def plain(word: str) -> str:
    """A name without case, spacing or punctuation."""
    return re.sub(r"[\W_]", "", word.casefold())


def text(cell: str | None) -> str | None:
    """A cell's content, or None for any usual way of writing nothing."""
    return None if cell is None or cell.casefold() in _BLANKS else cell


def number(cell: str | None, what: str) -> float | None:
    if not (cell := text(cell)):
        return None
    if not re.fullmatch(_NUMBER, cell, re.IGNORECASE):
        raise LungXError(f"{what} {cell!r} is not a number")
    return float(cell.replace(",", "."))


def age(cell: str | None) -> float | None:
    return number(cell and re.sub(r"(?<=\d) ?y(ears?|rs?)?$", "", cell, flags=re.I), "the age")


def sex(cell: str | None) -> str | None:
    word = (text(cell) or "").upper()
    return {"MALE": "M", "FEMALE": "F"}.get(word, word) or None


def view(cell: str | None) -> str | None:
    return plain(text(cell) or "").upper() or None


def patient(cell: str | None) -> str | None:
    """One id however it is typed: spreadsheets drop leading zeros, and add separators."""
    word = (text(cell) or "").casefold()
    if re.fullmatch(r"\d{1,3}([ ,.']\d{3})+", word):
        word = re.sub(r"\D", "", word)
    return re.sub(r"^0*(\d+)([.,]0+)?$", r"\1", word) or None


def split_named(word: str) -> str | None:
    return _SPLITS.get(plain(word))


def split(cell: str | None) -> str | None:
    if (cell := text(cell)) and not split_named(cell):
        raise LungXError(f"unknown split {cell!r}: expected train, validation or test")
    return split_named(cell or "")


def boxes(cell: str | None) -> list[list[float]] | None:
    if not (cell := text(cell)):
        return None
    try:
        parsed = [[float(x), float(y), float(w), float(h)] for x, y, w, h in json.loads(cell)]
        if all(0 <= value <= 1 for box in parsed for value in box):
            return parsed
    except (ValueError, TypeError):
        pass
    raise LungXError(
        f"the boxes {cell!r} are not a JSON list of [x, y, width, height] as fractions of the film"
    )


class Labelling(BaseModel):
    """How a collection's words become labels. These are fields of a recipe."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    positive_labels: list[str] = []
    negative_labels: list[str] = []
    positive_findings: list[str] = ["Pneumonia"]
    uncertain: Meaning = "skip"
    blank: Meaning = "negative"

    def known_label(self, word: str) -> int | None:
        key = _label_key(word)
        tables = (self.positive_labels, self.negative_labels, _POSITIVE, _NEGATIVE)
        for label, words in zip((1, 0, 1, 0), tables, strict=True):
            if key in map(_label_key, words):
                return label
        return None

    def label(self, word: str) -> int:
        if (label := self.known_label(word)) is None:
            raise LungXError(
                f"unknown label {word!r}: expected PNEUMONIA (or 1, yes) and NO_PNEUMONIA (or "
                "NORMAL, 0, no); name other words with --positive-labels and --negative-labels"
            )
        return label

    def findings_among(self, available: Iterable[str], collection: str) -> list[str]:
        """The positive findings, spelt as the collection spells them."""
        spelling = {plain(finding): finding for finding in available}
        for finding in self.positive_findings:
            if plain(finding) not in spelling:
                raise LungXError(
                    f"{collection} has no finding {finding!r}: "
                    f"expected some of {', '.join(spelling.values())}"
                )
        return [spelling[plain(finding)] for finding in self.positive_findings]


@cache
def _label_key(word: str) -> str:
    """Numbers keep their sign: -1 is not 1."""
    word = word.strip()
    return repr(float(word.replace(",", "."))) if re.fullmatch(_NUMBER, word) else plain(word)
