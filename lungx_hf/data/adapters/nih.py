"""NIH ChestX-ray14 (Wang et al., 2017)."""

from collections import defaultdict
from pathlib import Path

from ...errors import LungXError
from ...findings import DEFAULT_FINDING
from .. import values
from ..film_index import FilmIndex
from ..label_words import NIH_FINDINGS, as_name, label_key
from ..labels import Labelling, read_groups
from ..schema import TEST, Collection, Record
from ..tables import Row, find_table, read_text

_NAMES = {label_key(finding): as_name(finding) for finding in NIH_FINDINGS}
_NO_FINDING = label_key("No Finding")
_SIDE = 1024  # Of every film; boxes are in its pixels.
_FILE = {"file": ("Image Index",)}
REQUIRED = _FILE | {"findings": ("Finding Labels",), "patient": ("Patient ID",)}
_DETAILS = {
    "age": ("Patient Age",),
    "sex": ("Patient Gender", "Patient Sex"),
    "view": ("View Position",),
}
_BOX = {"x": ("Bbox [x",), "y": ("y",), "w": ("w",), "h": ("h]",)}

Boxes = dict[str, list[list[float]]]


def load(root: Path, labelling: Labelling) -> Collection | None:
    if not (entries := find_table(root, REQUIRED, _DETAILS | labelling.group_columns)):
        return None
    boxes, index = _boxes(root), FilmIndex(root)
    test_list = root / "test_list.txt"
    test_names = set(read_text(test_list).split()) if test_list.is_file() else set()

    def parse(row: Row) -> Record:
        return parse_findings(row["findings"], labelling, boxes.get(row["file"])) | {
            **read_groups(row),
            "film": index.find(row["file"]),
            "split": TEST if row["file"] in test_names else None,
            "patient": values.patient(row["patient"]),
            "view": values.view(row.get("view")),
            "sex": values.sex(row.get("sex")),
            "age": values.age(row.get("age")),
        }

    return Collection.of_downloaded(root, list(entries.parse(parse)), [entries.describe()])


def lists_findings(cell: str) -> bool:
    return {label_key(word) for word in cell.split("|")} <= {*_NAMES, _NO_FINDING}


def parse_findings(cell: str, labelling: Labelling, boxes: Boxes | None = None) -> Record:
    """From a cell such as `Effusion|Mass`. A radiologist's box outranks a report's silence."""
    if not lists_findings(cell):
        raise LungXError(
            f"unknown finding in {cell!r}: "
            f"expected No Finding, or some of {', '.join(NIH_FINDINGS)}"
        )
    listed, boxes = {label_key(word) for word in cell.split("|")}, dict(boxes or {})
    labels = {name: int(key in listed or name in boxes) for key, name in _NAMES.items()}
    parts = [boxes.get(as_name(finding), []) for finding in labelling.positive_findings]
    boxes[DEFAULT_FINDING] = [box for part in parts for box in part]
    record = {"labels": labelling.combine(labels, "NIH"), "boxes": boxes}
    return record | {"source": "nih", "category": cell.casefold()}


def _boxes(root: Path) -> dict[str, Boxes]:
    boxes: dict[str, Boxes] = defaultdict(lambda: defaultdict(list))

    def add(row: Row) -> None:
        box = [(values.number(row[side], side) or 0) / _SIDE for side in _BOX]
        boxes[row["file"]][as_name(row["finding"])].append(box)

    if table := find_table(root, _FILE | {"finding": ("Finding Label",)} | _BOX):
        list(table.parse(add))
    return boxes
