"""A run's folder: its records, its resumable state and, in the end, its checkpoint."""

import os
import shutil
from pathlib import Path
from typing import Any

import torch
import yaml
from filelock import FileLock, Timeout

from ..data.preparation import PreparedFilms
from ..evaluation.selection import SPLITS_FILE
from ..inference.checkpoints import TRAINING_FILE
from ..inference.storage import move_into, read_json, write_csv, write_json
from ..modeling.errors import LungXError
from ..modeling.modeling_base import FilmNetwork
from .recipe import Recipe

FORMAT = 1
_RUN, _STATE, _STAGING = "run.json", "state.pt", ".staging"
_SPLIT_FIELDS = ["source", "name", "split", "label", "patient", "digest", "message"]


class RunFolder:
    """Only the main process writes, and atomically: a kill at any moment loses nothing."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = FileLock(path / ".lock")

    @property
    def finished(self) -> bool:
        return (self.path / TRAINING_FILE).exists() and not (self.path / _STATE).exists()

    def claim(self, recipe: Recipe, resume: bool) -> None:
        """Refuse a folder that holds anything but this very run."""
        if self.path.is_file():
            raise LungXError(f"{self.path} is a file: expected a new or empty folder")
        if (self.path / _RUN).exists() and resume:
            stored, given = Recipe(**read_json(self.path / _RUN)["recipe"]), recipe
            if changed := [name for name, value in stored if value != getattr(given, name)]:
                raise LungXError(
                    f"{self.path} was started with another recipe: {changed[0]} was "
                    f"{getattr(stored, changed[0])!r}, and is now {getattr(given, changed[0])!r}"
                )
        elif (self.path / _RUN).exists():
            raise LungXError(f"{self.path} holds a run: add --resume, or choose another folder")
        elif any(entry.name not in (".lock", f".{_RUN}.partial") for entry in self.path.glob("*")):
            raise LungXError(f"{self.path} is not empty, and is no run: choose another folder")

    def begin(self, recipe: Recipe, films: PreparedFilms) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise LungXError(f"another process is training in {self.path}") from None
        run = {"format": FORMAT, "recipe": recipe.model_dump(mode="json"), "data": films.digest()}
        if (self.path / _RUN).exists() and read_json(self.path / _RUN)["data"] != run["data"]:
            raise LungXError(f"{self.path} was started with other data, so it cannot be resumed")
        write_json(self.path / _RUN, run)
        if (self.path / _STATE).exists() or self.finished:
            return
        (self.path / "recipe.yaml").write_text(yaml.safe_dump(run["recipe"], sort_keys=False))
        summary = {"counts": films.counts(), "notes": films.notes, "left_out": films.left_out()}
        write_json(self.path / "data.json", summary)
        write_csv(self.path / SPLITS_FILE, films.table.to_dict("records"), _SPLIT_FIELDS)

    def release(self) -> None:
        self._lock.release(force=True)

    def load_state(self) -> dict[str, Any] | None:
        path = self.path / _STATE
        return torch.load(path, map_location="cpu", weights_only=True) if path.exists() else None

    def save_state(self, state: dict[str, Any]) -> None:
        partial = self.path / f".{_STATE}.partial"
        with partial.open("wb") as file:
            torch.save(state | {"format": FORMAT}, file)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(self.path / _STATE)
        write_json(self.path / "history.json", state["progress"]["history"])

    def finish(self, model: FilmNetwork, record: dict[str, Any]) -> None:
        staging = self.path / _STAGING
        shutil.rmtree(staging, ignore_errors=True)
        model.save_compact(staging)
        move_into(self.path, staging)
        staging.rmdir()
        write_json(self.path / TRAINING_FILE, {"format": FORMAT} | record)
        (self.path / _STATE).unlink()
