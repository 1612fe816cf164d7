"""CheXpert (Irvin et al., 2019). Its terms allow research only."""

import re
from pathlib import Path

from ...modeling.errors import LungXError
from .. import values
from ..schema import Collection, Record
from ..tables import Row, read_table, tables_in
from ..values import Labelling, Meaning

FINDINGS = (
    "No Finding", "Enlarged Cardiomediastinum", "Cardiomegaly", "Lung Opacity", "Lung Lesion",
    "Edema", "Consolidation", "Pneumonia", "Atelectasis", "Pneumothorax", "Pleural Effusion",
    "Pleural Other", "Fracture", "Support Devices",
)  # fmt: skip
REQUIRED = {"file": ("Path",), "side": ("Frontal/Lateral",)}
DETAILS = {"view": ("AP/PA",), "sex": ("Sex",), "age": ("Age",)} | {f: (f,) for f in FINDINGS}
# The Hub's copy names its class codes; the CSV has numbers.
_NAMED_CODES = {"present": "1", "absent": "0", "uncertain": "-1", "unlabeled": ""}


def load(root: Path, labelling: Labelling) -> Collection | None:
    paths = [path for path in tables_in(root) if values.split_named(path.stem)]
    tables = {path: table for path in paths if (table := read_table(path, REQUIRED, DETAILS))}
    if not tables:
        return None
    records, rows = [], 0
    for path, table in tables.items():
        rows += len(table.rows)
        for record in filter(None, table.parse(lambda row: parse_row(row, labelling))):
            # Paths begin with the archive's own root, which may have been renamed.
            inside = re.search(r"[^/]+/patient\d+/.*", record["name"])
            film = root / (inside[0] if inside else record["name"])
            split = values.split_named(path.stem)
            records.append(record | {"film": film if film.is_file() else None, "split": split})
    return Collection.of_downloaded(root, records, left_out(rows - len(records)))


def left_out(count: int) -> list[str]:
    return [f"{count} side views and films of unsure label are left out"] if count else []


def parse_row(row: Row, labelling: Labelling) -> Record | None:
    """None for a film that is not used."""
    findings = labelling.findings_among([name for name in FINDINGS if name in row], "CheXpert")
    meanings = {_meaning(row[finding], labelling) for finding in findings}
    if row["side"].casefold() != "frontal" or ("skip" in meanings and "positive" not in meanings):
        return None
    name = row["file"].replace("\\", "/")
    patient = re.search(r"patient\d+", name)
    return {
        "name": name,
        "label": int("positive" in meanings),
        "source": "chexpert",
        "patient": patient and patient[0],
        "view": values.view(row.get("view")),
        "sex": values.sex(row.get("sex")),
        "age": values.age(row.get("age")),
    }


def _meaning(cell: str, labelling: Labelling) -> Meaning:
    code = values.number(_NAMED_CODES.get(cell.casefold(), cell), "the finding")
    meanings: dict[float | None, Meaning] = {
        1: "positive",
        0: "negative",
        -1: labelling.uncertain,
        None: labelling.blank,
    }
    if code not in meanings:
        raise LungXError(f"unknown finding {cell!r}: expected 1, 0, -1 or a blank")
    return meanings[code]
