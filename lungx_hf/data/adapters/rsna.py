"""The RSNA Pneumonia Detection Challenge as Kaggle serves it (Shih et al., 2019)."""

from pathlib import Path

from ...errors import LungXError
from ...findings import DEFAULT_FINDING
from .. import values
from ..film_index import FilmIndex
from ..labels import Labelling
from ..schema import Collection, Record
from ..tables import Row, find_table

NORMAL, NOT_NORMAL = "normal", "no lung opacity / not normal"
_SIDE = 1024  # Of every film; boxes are in its pixels.
_BOX = ("x", "y", "width", "height")
_ID = {"id": ("patientId",)}  # It names a film, not a person.
REQUIRED = _ID | {"target": ("Target",)} | {name: (name,) for name in _BOX}


def load(root: Path, labelling: Labelling) -> Collection | None:
    labels = find_table(root, REQUIRED)
    if not labels:
        return None
    classes = find_table(root, _ID | {"class": ("class",)})
    findings = (
        {row["id"].lower(): row["class"].casefold() for _, row in classes.rows} if classes else {}
    )
    films: dict[str, Record] = {}

    def add(row: Row) -> None:  # One row for each box, so films repeat.
        name, label = row["id"].lower(), labelling.read_cell(row["target"], DEFAULT_FINDING)
        own = {} if label is None else {DEFAULT_FINDING: label}
        record = films.setdefault(
            name, {"labels": own, "patient": name, "boxes": {DEFAULT_FINDING: []}}
        )
        if record["labels"] != own:
            raise LungXError(f"{name} is listed with both targets")
        box = [values.number(row[side], side) for side in _BOX]
        if 0 < box.count(None) < len(box):
            raise LungXError(f"the box lacks its {_BOX[box.index(None)]}")
        if label and None not in box:
            record["boxes"][DEFAULT_FINDING].append([(side or 0) / _SIDE for side in box])

    list(labels.parse(add))
    index = FilmIndex(root)
    records = [
        record | {"film": index.find(name), "source": "rsna", "category": findings.get(name)}
        for name, record in films.items()
    ]
    notes = [f"{p.name}/ has no labels, and is left out" for p in root.glob("stage_?_test_images")]
    notes += [table.describe() for table in (labels, classes) if table]
    return Collection.of_downloaded(root, records, notes)
