"""One row for each study: each finding's highest score among its frontal films."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .rows import Record
from .safe_csv import holds_earlier, write_csv

_IDS = ("patient_id", "accession", "study_uid", "study_date")
_OF_A_FINDING = ("probability", "threshold", "present", "file")


class StudiesFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._had_rows = holds_earlier(path, [*_IDS, "status", "films_scored"])
        self._studies: dict[tuple[str | None, ...], dict[str, Any]] = {}

    def add(self, record: Record) -> None:
        if record["status"] == "skipped":
            return
        known = record["study_uid"] or record["accession"]
        key = (record["patient_id"], known) if known else (record["file"],)
        fresh = {name: record[name] for name in _IDS} | {"status": None, "films_scored": 0}
        study = self._studies.setdefault(key, fresh | {"films_not_scored": 0, "causes": {}})
        if not known:
            study["causes"][f"{record['file']} names no study, so it stands alone"] = None
        if record["status"] != "ok":
            study["films_not_scored"] += 1
            study["causes"][record["message"].partition(f"{record['file']}: ")[2]] = None
            if study["status"] in (None, "refused"):
                study["status"] = record["status"]
            return
        study |= {"status": "ok", "films_scored": study["films_scored"] + 1}
        for name, finding in record["findings"].items():
            if finding["probability"] > study.get(f"{name}_probability", -1):
                own = finding | {"file": record["file"]}
                study |= {f"{name}_{column}": own[column] for column in _OF_A_FINDING}

    def write(self, model: str, findings: Sequence[str]) -> None:
        """Earlier results give way only to a run that scored something."""
        if self._had_rows and not any(study["films_scored"] for study in self._studies.values()):
            return
        columns = [*_IDS, "status", "films_scored", "films_not_scored", "message", "model"]
        columns += [f"{name}_{column}" for name in findings for column in _OF_A_FINDING]
        rows = (
            each | {"message": _message(each), "model": model} for each in self._studies.values()
        )
        write_csv(self.path, rows, columns)


def _message(study: dict[str, Any]) -> str:
    lead = ["no frontal film was scored"] * (not study["films_scored"])
    return "; ".join([*lead, *study["causes"]])
