"""A run's folder: its records, its resumable state and, in the end, its checkpoint."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import yaml

from ..checkpoints.records import TRAINING_FILE, read_record
from ..checkpoints.stored_format import FORMAT, check_format
from ..data.preparation import PreparedFilms
from ..data.seen import SPLITS_FILE, SeenFilms
from ..errors import LungXError
from ..models.modeling_base import FilmNetwork
from ..outputs.safe_csv import write_csv
from ..storage import STAGING_PREFIX, only_writer, replacing, replacing_files, write_json
from .recipe import Recipe

_RUN, _STATE, _START = "run.json", "state.pt", "start.pt"
_SPLIT_FIELDS = [
    "source",
    "name",
    "split",
    "label",
    "patient",
    "digest",
    "checksum",
    "message",
    "fold",
]


class RunFolder:
    """Only the main process writes, and atomically: a kill at any moment loses nothing."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def finished(self) -> bool:
        return (self.path / TRAINING_FILE).exists() and not (self.path / _STATE).exists()

    @property
    def started(self) -> bool:
        """Whether there is any progress to keep."""
        return (self.path / _RUN).exists() and (self.finished or (self.path / _STATE).exists())

    def record(self) -> dict[str, Any]:
        """How the run began; empty if it has not."""
        return read_record(self.path / _RUN)

    def check_free(self, resume: bool) -> None:
        """Refuse a folder that holds anything but a run that is to be resumed."""
        if self.path.is_file():
            raise LungXError(f"{self.path} is a file: expected a new or empty folder")
        if (self.path / _RUN).exists():
            if not resume:
                raise LungXError(f"{self.path} holds a run: add --resume, or choose another folder")
        elif any(not _is_leftover(entry.name) for entry in self.path.glob("*")):
            raise LungXError(f"{self.path} is not empty, and is no run: choose another folder")

    @contextmanager
    def held(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        with only_writer(self.path / _RUN):
            for leftover in self.path.glob(f"{STAGING_PREFIX}*"):
                shutil.rmtree(leftover)
            yield

    def begin(
        self, recipe: Recipe, films: PreparedFilms, about: dict[str, Any], seen: SeenFilms
    ) -> None:
        """Record all that resuming needs, so that it depends on no recipe file and no parent."""
        fields = recipe.model_dump(mode="json")
        write_json(self.path / _RUN, {"format": FORMAT, "recipe": fields} | about)
        with replacing_files(self.path) as new:
            (new / "recipe.yaml").write_text(yaml.safe_dump(fields, sort_keys=False))
            summary = {"counts": films.counts(), "notes": films.notes, "left_out": films.left_out()}
            write_json(new / "data.json", summary)
            write_csv(new / SPLITS_FILE, films.table.to_dict("records"), _SPLIT_FIELDS)
            seen.write(new)

    def load_state(self) -> dict[str, Any] | None:
        return self._load(_STATE)

    def save_state(self, state: dict[str, Any]) -> None:
        self._save(_STATE, state)
        write_json(self.path / "history.json", state["progress"]["history"])

    def load_start(self) -> dict[str, Any] | None:
        """The first weights, which each fold starts from and a fine-tune imitates."""
        return (self._load(_START) or {}).get("model")

    def save_start(self, model: FilmNetwork) -> None:
        self._save(_START, {"model": model.state_dict()})

    def _load(self, name: str) -> dict[str, Any] | None:
        if not (path := self.path / name).exists():
            return None
        state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
        check_format(state, path)
        return state

    def _save(self, name: str, state: dict[str, Any]) -> None:
        try:
            with replacing(self.path / name) as new, new.open("wb") as file:
                torch.save(state | {"format": FORMAT}, file)
        except (OSError, RuntimeError) as error:  # torch reports a full disk as the latter.
            raise LungXError(
                f"the run's state could not be written to {self.path}: if the disk is full, "
                "make room, and go on with --resume"
            ) from error

    def finish(self, model: FilmNetwork, record: dict[str, Any], seen: SeenFilms) -> None:
        seen.write(self.path)
        model.save_compact(self.path)
        write_json(self.path / TRAINING_FILE, {"format": FORMAT} | record)
        (self.path / _STATE).unlink()
        (self.path / _START).unlink(missing_ok=True)


def _is_leftover(name: str) -> bool:
    return name.startswith(STAGING_PREFIX) or (
        name.startswith(".") and name.endswith((".lock", ".partial"))
    )
