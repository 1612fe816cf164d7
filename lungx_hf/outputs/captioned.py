"""An overlay that speaks for itself in a viewer: its scores and the warning are burnt in."""

from functools import cache, lru_cache

from PIL import Image, ImageDraw, ImageFont

from ..inference.predictor import Predictor
from ..inference.results import DISCLAIMER, Finding, Prediction

_SIDE, _LINE, _MARGIN = 1024, 28, 12
_NARROWEST = 760
_PLAIN, _FLAGGED, _WARNING = (200, 200, 200), (255, 170, 80), (255, 235, 60)


def captioned_overlay(prediction: Prediction, predictor: Predictor, finding: str) -> Image.Image:
    overlay = prediction.overlay(_SIDE, finding)
    lines = [(f"LungX, {predictor.name}. {DISCLAIMER}", _WARNING)]
    lines += [
        (_score(each), _FLAGGED if each.present and each.can_flag else _PLAIN)
        for each in prediction.findings.values()
    ]
    notes = [f"The colours show {finding}. A low score excludes nothing.", predictor.caveat]
    notes.append(prediction.correction and f"The film was {prediction.correction}.")
    lines += [(note, _PLAIN) for note in notes if note]
    width = max(overlay.width, _NARROWEST)
    page = Image.new("RGB", (width, overlay.height + _LINE * len(lines) + 2 * _MARGIN))
    page.paste(overlay, ((width - overlay.width) // 2, 0))
    for number, (words, colour) in enumerate(lines):
        left = _MARGIN
        for word in words.split():
            page.paste(colour, (left, overlay.height + _MARGIN + _LINE * number), _stamp(word))
            left += _stamp(word).width
    return page


def _score(finding: Finding) -> str:
    if not finding.can_flag:
        return f"{finding.name}: {finding.probability:.2f}, not calibrated for these weights"
    place = finding.regions[0].words if finding.regions else ""
    verdict = ", ".join(filter(None, ["flagged" if finding.present else "not flagged", place]))
    whose = "threshold" if finding.measured else "its parent's threshold"
    return f"{finding.name}: {finding.probability:.0%} ({whose} {finding.threshold:.0%}), {verdict}"


@lru_cache(512)
def _stamp(word: str) -> Image.Image:
    """Drawing letters is slow, and every film has the same few words."""
    mask = Image.new("L", (round(_font().getlength(f"{word} ")) + 1, _LINE))
    ImageDraw.Draw(mask).text((0, 0), word, 255, _font())
    return mask


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(20)
