"""Turning the words in label tables and folder names into values."""

import json
import re
from decimal import Decimal

from ..errors import LungXError
from .schema import TEST, TRAIN, VALIDATION

_SPLITS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("validation", "val", "valid", "validate", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}
_BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "-", "\u2013", "\u2014", "?"}
_NUMBER = r"[+-]?\d+(?:[.,]\d+)?(?:e[+-]?\d+)?"
NUMBER = re.compile(_NUMBER, re.IGNORECASE)
_YEARS_IN = {"y": 1.0, "m": 1 / 12, "w": 7 / 365, "d": 1 / 365}
_AGE_PART = re.compile(
    rf"({_NUMBER}) ?(y(?:ears?|rs?|/?o|\.o\.)?|m(?:onths?|ths?|os?)?|w(?:eeks?|ks?)?|d(?:ays?)?)"
    r"\.?,? ?(?:old)?"
)
_OLDEST_IN_MONTHS = 24
_SHORTENED_FROM = 10**11  # Excel writes numbers from here on with a few digits only.


def plain(word: str) -> str:
    """A name without case, spacing or punctuation."""
    return re.sub(r"[\W_]", "", word.casefold())


def text(cell: str | None) -> str | None:
    """A cell's content, or None for any usual way of writing nothing."""
    return None if cell is None or cell.casefold() in _BLANKS else cell


def number(cell: str | None, what: str) -> float | None:
    if not (cell := text(cell)):
        return None
    if not NUMBER.fullmatch(cell):
        raise LungXError(f"{what} {cell!r} is not a number")
    return float(cell.replace(",", "."))


def age(cell: str | None) -> float | None:
    """In years, from `40`, `058Y`, `6 months`, `1y 6m`, or a de-identified table's `>89`."""
    words = (text(cell) or "").casefold().strip(">\u2265=+ ")
    if (bare := re.fullmatch(r"(\d\d) ?m", words)) and int(bare[1]) > _OLDEST_IN_MONTHS:
        raise LungXError(f"the age {cell!r} could be months or a male's years: write its unit out")
    if words and not _AGE_PART.sub("", words):
        parts = _AGE_PART.findall(words)
        return sum(float(count.replace(",", ".")) * _YEARS_IN[unit[0]] for count, unit in parts)
    return number(words if NUMBER.fullmatch(words) else cell, "the age")


def sex(cell: str | None) -> str | None:
    word = (text(cell) or "").upper()
    return {"MALE": "M", "FEMALE": "F"}.get(word, word) or None


def view(cell: str | None) -> str | None:
    return plain(text(cell) or "").upper() or None


def patient(cell: str | None) -> str | None:
    """One id however it is typed: spreadsheets drop leading zeros, and add separators."""
    word = (text(cell) or "").casefold()
    if re.fullmatch(r"#[a-z/0]+[!?]", word):  # A formula's error.
        return None
    if re.fullmatch(r"\d([.,]\d+)?e\+\d\d", word):
        whole = Decimal(word.replace(",", "."))
        if whole >= _SHORTENED_FROM and len(whole.as_tuple().digits) <= whole.adjusted():
            raise LungXError(
                f"a spreadsheet has shortened the id {cell!r}: save that column as text"
            )
        word = f"{whole:f}"
    if re.fullmatch(r"\d{1,3}([ ,.']\d{3})+", word):
        word = re.sub(r"\D", "", word)
    return re.sub(r"^0*(\d+)([.,]0+)?$", r"\1", word) or None


def split_named(word: str) -> str | None:
    return _SPLITS.get(plain(word))


def split(cell: str | None) -> str | None:
    if (cell := text(cell)) and not split_named(cell):
        raise LungXError(f"unknown split {cell!r}: expected train, validation or test")
    return split_named(cell or "")


def boxes(cell: str | None) -> dict[str | None, list[list[float]]]:
    """By finding. A plain list names none."""
    if not (cell := text(cell)):
        return {}
    try:
        listed = json.loads(cell)
        parsed = {
            name: [[float(x), float(y), float(w), float(h)] for x, y, w, h in own or []]
            for name, own in (listed if isinstance(listed, dict) else {None: listed}).items()
        }
        if all(0 <= value <= 1 for own in parsed.values() for box in own for value in box):
            return {name: own for name, own in parsed.items() if own}
    except (ValueError, TypeError):
        pass
    raise LungXError(
        f"the boxes {cell!r} are not a JSON list of [x, y, width, height] as fractions of the "
        "film, or an object with such a list for each finding"
    )
