"""NIH ChestX-ray14 (Wang et al., 2017)."""

from collections import defaultdict
from pathlib import Path

from ...modeling.errors import LungXError
from .. import values
from ..film_index import FilmIndex
from ..schema import TEST, Collection, Record
from ..tables import Row, find_table
from ..values import Labelling, plain

FINDINGS = (
    "Atelectasis", "Cardiomegaly", "Consolidation", "Edema", "Effusion", "Emphysema", "Fibrosis",
    "Hernia", "Infiltration", "Mass", "Nodule", "Pleural_Thickening", "Pneumonia", "Pneumothorax",
)  # fmt: skip
_KNOWN = {plain(finding) for finding in (*FINDINGS, "No Finding")}
_SIDE = 1024  # Of every film; boxes are in its pixels.
_FILE = {"file": ("Image Index",)}
_ENTRIES = _FILE | {"findings": ("Finding Labels",), "patient": ("Patient ID",)}
_DETAILS = {
    "age": ("Patient Age",),
    "sex": ("Patient Gender", "Patient Sex"),
    "view": ("View Position",),
}
_BOX = {"x": ("Bbox [x",), "y": ("y",), "w": ("w",), "h": ("h]",)}


def load(root: Path, labelling: Labelling) -> Collection | None:
    if not (entries := find_table(root, _ENTRIES, _DETAILS)):
        return None
    positive = {plain(finding) for finding in labelling.findings_among(FINDINGS, "NIH")}
    boxes, index = _boxes(root, positive), FilmIndex(root)
    test_list = root / "test_list.txt"
    test_names = set(test_list.read_text("utf-8").split()) if test_list.is_file() else set()

    def parse(row: Row) -> Record:
        findings = set(map(plain, row["findings"].split("|")))
        if not findings <= _KNOWN:
            raise LungXError(
                f"unknown finding in {row['findings']!r}: "
                f"expected No Finding, or some of {', '.join(FINDINGS)}"
            )
        label = int(bool(findings & positive))
        return {
            "film": index.find(row["file"]),
            "label": label,
            "source": "nih",
            "split": TEST if row["file"] in test_names else None,
            "patient": values.patient(row["patient"]),
            "view": values.view(row.get("view")),
            "sex": values.sex(row.get("sex")),
            "age": values.age(row.get("age")),
            "finding": row["findings"].casefold(),
            "boxes": boxes.get(row["file"]) if label else [],
        }

    return Collection.of_downloaded(root, list(entries.parse(parse)), [])


def _boxes(root: Path, positive: set[str]) -> dict[str, list[list[float]]]:
    boxes = defaultdict(list)

    def add(row: Row) -> None:
        if plain(row["finding"]).replace("infiltrate", "infiltration") in positive:
            boxes[row["file"]].append([(values.number(row[s], s) or 0) / _SIDE for s in _BOX])

    if table := find_table(root, _FILE | {"finding": ("Finding Label",)} | _BOX):
        list(table.parse(add))
    return boxes
