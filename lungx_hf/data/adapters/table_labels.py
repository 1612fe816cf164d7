"""The labels in a user's table: one column of words, a column for each finding, or both."""

import re
from collections.abc import Sequence
from contextlib import suppress

from ...errors import LungXError
from ...findings import DEFAULT_FINDING
from .. import values
from ..label_words import CLASS_WORDS, NIH_FINDINGS, as_name, label_key
from ..labels import Labelling, Reading
from ..schema import Record
from ..tables import Columns, Row, Table

_WORDS = ("label", "labels", DEFAULT_FINDING, "target", "diagnosis", "class", "finding")
LABEL = {"label": (*_WORDS, "findings", "finding_labels")}
_SEPARATORS = re.compile(r"[|;,]")
_NIH = {as_name(finding) for finding in NIH_FINDINGS}


def finding_columns(labelling: Labelling) -> Columns:
    columns: dict[str, list[str]] = {}
    for key, name in labelling.names().items():
        columns.setdefault(name, [name]).append(key)
    return columns


def unnamed_findings(table: Table) -> list[str]:
    """The headings of the columns of 1 and 0 that serve for nothing."""
    return [
        heading
        for heading, cells in table.unused().items()
        if heading
        and {"0", "1"}
        <= {label_key(cell).removesuffix(".0") for cell in cells}
        <= {"0", "1", "-1", ""}
    ]


class TableLabels:
    """Reads the rows of one table. `lists` says that a cell names all that its film shows."""

    def __init__(self, table: Table, labelling: Labelling, lists: bool = False) -> None:
        self._labelling, self._names = labelling, labelling.names()
        self.columns = [name for name in finding_columns(labelling) if name in table.places]
        if table.places.get("label") in [table.places[name] for name in self.columns]:
            table.drop("label")
        for name in self.columns[:] if "label" in table.places else []:
            if name not in labelling.findings and not self._mostly_labels(table, name):
                table.drop(name)  # Such as `Mass` in kilograms.
                self.columns.remove(name)
        cells = [row.get("label", "") for _, row in table.rows]
        several = (_SEPARATORS.search(cell) and not values.NUMBER.fullmatch(cell) for cell in cells)
        self.lists = lists or any(several)
        # RSNA's classes say what the 1 and 0 beside them mean.
        of_rsna = any(label_key(row.get("category", "")) in CLASS_WORDS for _, row in table.rows)
        self._subject = DEFAULT_FINDING if of_rsna else labelling.subject(self.columns)
        self.has_labels = bool(self.columns) or "label" in table.places

    def parse(self, row: Row) -> Record:
        cells = {name: self._labelling.read_cell(row[name], name) for name in self.columns}
        labels = {name: value for name, value in cells.items() if value is not None}
        readings = self._read_words(row["label"]) if "label" in row else []
        for reading in readings:
            labels |= reading.labels
        boxes = {}
        for word, own in values.boxes(row.get("boxes")).items():
            if word is not None:
                boxes[name := self._names.get(label_key(word)) or as_name(word)] = own
                labels[name] = 1  # Whoever drew the box has looked.
            elif len(present := [n for n, value in labels.items() if value]) == 1:
                boxes[present[0]] = own
            elif present:
                raise LungXError(f'say whose boxes these are, as in {{"{present[0]}": {own}}}')
        normal = bool(readings) and all(reading.normal for reading in readings)
        complete = normal or (self.lists and any(r.labels for r in readings))
        return {"labels": labels, "boxes": boxes, "normal": normal, "complete": complete}

    def _read_words(self, cell: str) -> list[Reading]:
        if not cell and self.columns:
            return []
        if whole := self._labelling.read(cell, self._subject, self._names):
            return [whole]
        parts = [label_key(part) for part in _SEPARATORS.split(cell)]
        if all(part in self._names for part in parts):
            return [Reading({self._names[part]: 1}) for part in parts]
        return [self._labelling.require(cell, self._subject, self._names)]

    def _mostly_labels(self, table: Table, name: str) -> bool:
        filled, understood = [row[name] for _, row in table.rows if row[name]], 0
        for cell in filled:
            with suppress(LungXError):
                self._labelling.read_cell(cell, name)
                understood += 1
        return understood > len(filled) / 2


def complete_labels(records: Sequence[Record], labelling: Labelling) -> None:
    """A normal film, or one whose findings are all listed, lacks the collection's others."""
    findings = {name for record in records for name in record["labels"]}
    findings = findings or {labelling.subject() or DEFAULT_FINDING}
    for record in records:
        if record.get("complete"):
            record["labels"] = dict.fromkeys(findings, 0) | record["labels"]
        if record.get("normal"):
            record["category"] = record.get("category") or "normal"
        if findings >= _NIH:
            record["source"] = record.get("source") or "nih"
