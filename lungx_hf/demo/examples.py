"""The films that every visitor can try. `examples/README.md` credits them."""

from pathlib import Path
from typing import NamedTuple

from ..outputs.batch import Input

CREDIT = "Examples: Kermany et al., 2018, CC BY 4.0"


class Example(NamedTuple):
    film: Input
    caption: str


def _example(name: str, caption: str) -> Example:
    path = Path(__file__).parent.parent / "examples" / f"{name}.jpeg"
    return Example(Input(str(path), path.name), caption)


EXAMPLES = {
    name: _example(name, caption)
    for name, caption in {
        "pneumonia-1": "A child with pneumonia",
        "pneumonia-2": "Another with pneumonia",
        "clear-1": "A child with clear lungs",
        "clear-2": "Another with clear lungs",
    }.items()
}
