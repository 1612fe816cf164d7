"""NIH ChestX-ray14 (Wang et al., 2017)."""

from collections import defaultdict
from pathlib import Path

from ...errors import LungXError
from .. import values
from ..film_index import FilmIndex
from ..labels import Labelling, label_key
from ..schema import TEST, Collection, Record
from ..tables import Row, find_table, read_text

FINDINGS = (
    "Atelectasis", "Cardiomegaly", "Consolidation", "Edema", "Effusion", "Emphysema", "Fibrosis",
    "Hernia", "Infiltration", "Mass", "Nodule", "Pleural_Thickening", "Pneumonia", "Pneumothorax",
)  # fmt: skip
_KNOWN = {label_key(finding) for finding in (*FINDINGS, "No Finding")}
_SIDE = 1024  # Of every film; boxes are in its pixels.
_FILE = {"file": ("Image Index",)}
REQUIRED = _FILE | {"findings": ("Finding Labels",), "patient": ("Patient ID",)}
_DETAILS = {
    "age": ("Patient Age",),
    "sex": ("Patient Gender", "Patient Sex"),
    "view": ("View Position",),
}
_BOX = {"x": ("Bbox [x",), "y": ("y",), "w": ("w",), "h": ("h]",)}


def load(root: Path, labelling: Labelling) -> Collection | None:
    if not (entries := find_table(root, REQUIRED, _DETAILS)):
        return None
    boxes, index = _boxes(root, _positive(labelling)), FilmIndex(root)
    test_list = root / "test_list.txt"
    test_names = set(read_text(test_list).split()) if test_list.is_file() else set()

    def parse(row: Row) -> Record:
        record = parse_findings(row["findings"], labelling)
        return record | {
            "film": index.find(row["file"]),
            "split": TEST if row["file"] in test_names else None,
            "patient": values.patient(row["patient"]),
            "view": values.view(row.get("view")),
            "sex": values.sex(row.get("sex")),
            "age": values.age(row.get("age")),
            "boxes": boxes.get(row["file"]) if record["label"] else [],
        }

    return Collection.of_downloaded(root, list(entries.parse(parse)), [entries.describe()])


def lists_findings(cell: str) -> bool:
    return {label_key(word) for word in cell.split("|")} <= _KNOWN


def parse_findings(cell: str, labelling: Labelling) -> Record:
    """From a cell such as `Effusion|Mass`."""
    if not lists_findings(cell):
        raise LungXError(
            f"unknown finding in {cell!r}: expected No Finding, or some of {', '.join(FINDINGS)}"
        )
    label = int(any(label_key(word) in _positive(labelling) for word in cell.split("|")))
    return {"label": label, "source": "nih", "finding": cell.casefold()}


def _positive(labelling: Labelling) -> set[str]:
    return {label_key(finding) for finding in labelling.findings_among(FINDINGS, "NIH")}


def _boxes(root: Path, positive: set[str]) -> dict[str, list[list[float]]]:
    boxes = defaultdict(list)

    def add(row: Row) -> None:
        if label_key(row["finding"]).replace("infiltrate", "infiltration") in positive:
            boxes[row["file"]].append([(values.number(row[s], s) or 0) / _SIDE for s in _BOX])

    if table := find_table(root, _FILE | {"finding": ("Finding Label",)} | _BOX):
        list(table.parse(add))
    return boxes
