"""The words that LungX knows for labels and findings, and when two spellings are one word."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

from ..errors import LungXError
from ..findings import ABNORMAL, DEFAULT_FINDING
from .values import NUMBER

_DASHES = re.compile("[\u2010-\u2015\u2212\u2796]")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_LETTER = r"[^\W\d_]"
# A hyphen or a dot joins only between two parts of a word. Anywhere else it is a sign.
_LETTER_OR_DIGIT = r"(?:[^\W_]|[\u0300-\u1dff])"  # With the vowel signs of Indian scripts.
_JOINER = re.compile(
    rf"(?<={_LETTER_OR_DIGIT})(?:[.-]|[ _]-[ _])(?={_LETTER})|(?<={_LETTER})-(?=\d)|\.$"
)
_SPACE = re.compile(r"(?<![\d\s_])[\s_]+|[\s_]+(?![\d\s_])")


@cache
def label_key(word: str) -> str:
    """The same for two spellings only if they differ in case, spaces or joining characters."""
    word = _DASHES.sub("-", _INVISIBLE.sub("", unicodedata.normalize("NFKC", word)))
    word = " ".join(word.casefold().split())
    if NUMBER.fullmatch(word):
        return repr(float(word.replace(",", ".")) + 0)
    # "grade -1" keeps its sign, and "grade-1" has none.
    return _SPACE.sub("", _JOINER.sub("", word))


def as_name(word: str) -> str:
    """A finding's name: the usual one if it is known, and else the word in capitals."""
    return KNOWN_FINDINGS.get(label_key(word)) or "_".join(word.upper().split())


def as_names(words: Sequence[str]) -> list[str]:
    for word in words:
        if not word.strip() or as_name(word).startswith("NO_") or label_key(word) in NORMAL:
            raise LungXError(f"{word!r} is no name for a finding")
    return list(dict.fromkeys(map(as_name, words)))


def _keys(*words: str) -> set[str]:
    return set(map(label_key, words))


NIH_FINDINGS = (
    "Atelectasis", "Cardiomegaly", "Consolidation", "Edema", "Effusion", "Emphysema", "Fibrosis",
    "Hernia", "Infiltration", "Mass", "Nodule", "Pleural_Thickening", "Pneumonia", "Pneumothorax",
)  # fmt: skip
CHEXPERT_FINDINGS = (
    "Enlarged Cardiomediastinum", "Cardiomegaly", "Lung Opacity", "Lung Lesion", "Edema",
    "Consolidation", "Pneumonia", "Atelectasis", "Pneumothorax", "Pleural Effusion",
    "Pleural Other", "Fracture", "Support Devices",
)  # fmt: skip
_SYNONYMS = {
    "Pleural Effusion": "EFFUSION", "Infiltrate": "INFILTRATION", "Oedema": "EDEMA",
    "Pulmonary Edema": "EDEMA", "Airspace Opacity": "LUNG_OPACITY", "TB": "TUBERCULOSIS",
}  # fmt: skip
KNOWN_FINDINGS = {
    label_key(word): _SYNONYMS.get(word, word.upper().replace(" ", "_"))
    for word in (*NIH_FINDINGS, *CHEXPERT_FINDINGS, *_SYNONYMS, "Tuberculosis", ABNORMAL)
}

# These speak of whichever finding their column or collection is about.
YES = _keys("1", "yes", "y", "true", "positive", "present")
NO = _keys("0", "no", "n", "false", "negative", "absent")
UNSURE = _keys(
    "uncertain", "equivocal", "unsure", "indeterminate", "unknown", "unlabelled", "unlabeled"
)
NORMAL = _keys("normal", "healthy", "No Finding", "No Findings")
# As a film's one label, RSNA's classes and the kinds of pneumonia all speak of pneumonia.
CLASS_WORDS = {
    **dict.fromkeys(
        _keys("Lung Opacity", "bacterial pneumonia", "viral pneumonia"), (DEFAULT_FINDING, 1)
    ),
    **dict.fromkeys(
        _keys("No Lung Opacity / Not Normal", "No Lung Opacity Not Normal"), (DEFAULT_FINDING, 0)
    ),
}
_AFFIXES = {
    0: (r"no[nt]?{}", r"{}(?:-(?:ve)?|negative|\((?:-(?:ve)?|negative)\))"),
    1: (r"{}(?:\+(?:ve)?|positive|\((?:\+(?:ve)?|positive)\))",),
}
_PLAIN_NAME = re.compile(r"[^\W\d_](?:[^\W_]|[\u0300-\u1dff]|[ _'.-](?=[^\W_]))*")


def without_affix(key: str, names: dict[str, str]) -> tuple[str, int] | None:
    """`NO_X`, `X-` or `X (+)`, for an X among `names`."""
    for value, patterns in _AFFIXES.items():
        for pattern in patterns:
            if (match := re.fullmatch(pattern.format("(.+?)"), key)) and match[1] in names:
                return names[match[1]], value
    return None


def as_new_name(word: str) -> str | None:
    """The finding that a folder's name would stand for. None if it has a sign or a doubt in it."""
    bare = re.sub(
        r"(?i)^no[nt]?[ _-]+|[ _]*\(?[+\u2010-\u2015\u2212-](ve)?\)?$|[ _-]+(positive|negative)$",
        "",
        word.strip(),
    )
    return as_name(bare) if _PLAIN_NAME.fullmatch(bare) else None
