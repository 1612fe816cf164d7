"""What the words in label tables and folder names mean."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import Literal

from pydantic import BaseModel, ConfigDict

from ..errors import LungXError
from .values import NUMBER


def _signed(*signs: str) -> list[str]:
    return [form.format(sign) for sign in signs for form in ("pneumonia {}", "pneumonia ({})")]


_POSITIVE = (
    "PNEUMONIA", "1", "yes", "y", "true", "positive", "Lung Opacity",
    "bacterial pneumonia", "viral pneumonia", *_signed("+", "+ve", "positive"),
)  # fmt: skip
_NEGATIVE = (
    "NO_PNEUMONIA", "NORMAL", "0", "no", "n", "false", "negative", "healthy", "No Finding",
    "not pneumonia", "non-pneumonia", "No Lung Opacity / Not Normal", "No Lung Opacity Not Normal",
    *_signed("-", "-ve", "negative"),
)  # fmt: skip
_DASHES = re.compile("[\u2010-\u2015\u2212\u2796]")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_LETTER = r"[^\W\d_]"
# A hyphen or a dot joins only between two parts of a word. Anywhere else it is a sign.
_LETTER_OR_DIGIT = r"(?:[^\W_]|[\u0300-\u1dff])"  # With the vowel signs of Indian scripts.
_JOINER = re.compile(
    rf"(?<={_LETTER_OR_DIGIT})(?:[.-]|[ _]-[ _])(?={_LETTER})|(?<={_LETTER})-(?=\d)|\.$"
)
_SPACE = re.compile(r"(?<![\d\s_])[\s_]+|[\s_]+(?![\d\s_])")

Meaning = Literal["positive", "negative", "skip"]


@cache
def label_key(word: str) -> str:
    """The same for two spellings only if they differ in case, spaces or joining characters."""
    word = _DASHES.sub("-", _INVISIBLE.sub("", unicodedata.normalize("NFKC", word)))
    word = " ".join(word.casefold().split())
    if NUMBER.fullmatch(word):
        return repr(float(word.replace(",", ".")) + 0)
    # "grade -1" keeps its sign, and "grade-1" has none.
    return _SPACE.sub("", _JOINER.sub("", word))


class Labelling(BaseModel):
    """How a collection's words become labels. These are fields of a recipe."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    positive_labels: list[str] = []
    negative_labels: list[str] = []
    positive_findings: list[str] = ["Pneumonia"]
    uncertain: Meaning = "skip"
    blank: Meaning = "negative"

    def known_label(self, word: str) -> int | None:
        key = label_key(word)
        meanings = [
            {label for label, words in enumerate(pair) if key in map(label_key, words)}
            for pair in ((self.negative_labels, self.positive_labels), (_NEGATIVE, _POSITIVE))
        ]
        if len(meanings[0]) > 1:
            raise LungXError(f"{word!r} is among both the positive and the negative labels")
        return next((label for labels in meanings for label in labels), None)

    def label(self, word: str) -> int:
        if (label := self.known_label(word)) is None:
            raise LungXError(
                f"unknown label {word!r}: expected PNEUMONIA (or 1, yes) and NO_PNEUMONIA (or "
                "NORMAL, 0, no); name other words with --positive-labels and --negative-labels"
            )
        return label

    def findings_among(self, available: Iterable[str], collection: str) -> list[str]:
        """The positive findings, spelt as the collection spells them."""
        spelling = {label_key(finding): finding for finding in available}
        for finding in self.positive_findings:
            if label_key(finding) not in spelling:
                raise LungXError(
                    f"{collection} has no finding {finding!r}: "
                    f"expected some of {', '.join(spelling.values())}"
                )
        return [spelling[label_key(finding)] for finding in self.positive_findings]
