"""A report's table of films, from which each of its figures can be worked out again."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from ..data.splits import patient_numbers
from ..findings import label_of
from ..outputs.safe_csv import write_csv
from .subgroups import PUBLIC, groups_of

_FIELDS = [
    "model", "collection", "name", "source", "truth", "status", "probability", "predicted",
    "view", "sex", "age", "correction", "message", "finding", "threshold", "patient", "category",
    "role", "out_of_fold", "boxes", "peaks",
]  # fmt: skip


def prediction_rows(scored: pd.DataFrame, result: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Patients are numbered, not named."""
    read, finding = scored[scored.status == "ok"], result["finding"]
    numbers = pd.Series(patient_numbers(read), read.index, object)
    groups = (
        groups_of(scored).drop(columns=[name for name in PUBLIC if name != "age"]).add_prefix("by_")
    )
    for row, own in zip(
        scored.assign(patient=numbers).to_dict("records"), groups.to_dict("records"), strict=True
    ):
        flagged = row["probability"] >= result["threshold"]
        row["predicted"] = label_of(finding, flagged) if row["status"] == "ok" else None
        row |= {key: result[key] for key in ("model", "collection", "finding", "threshold")}
        row["truth"] = label_of(finding, row["label"])
        row |= {key: json.dumps(row[key]) if row[key] else None for key in ("boxes", "peaks")}
        yield {field: row[field] for field in _FIELDS} | own


def write_predictions(path: Path, rows: list[dict[str, Any]]) -> None:
    write_csv(path, rows, list(dict.fromkeys(field for row in rows for field in row)))
