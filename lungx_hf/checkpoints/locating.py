"""Finding a checkpoint by its name."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from ..errors import LungXError
from ..films.film_check import FOLDER

PACKAGED = Path(__file__).parent.parent / "weights"
SHIPPED = ("lungx-mini", "lungx", "qcsa")
DEFAULT_MODEL = SHIPPED[0]
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(@.+)?")

ModelName = str | os.PathLike[str]
Named = TypeVar("Named")


def checkpoint(model: ModelName | None = None, revision: str | None = None) -> Path:
    """The folder of a shipped name, a folder or a Hub id (`user/name` or `user/name@revision`)."""
    if model is None or model in (*SHIPPED, FOLDER):
        folder = PACKAGED / (model or DEFAULT_MODEL)
        if model and Path(model, "config.json").is_file() and not folder.samefile(model):
            raise LungXError(
                f"{model!r} names both a shipped checkpoint and a folder here: "
                f"write ./{model} for the folder, or {folder} for the shipped one"
            )
    elif Path(model).expanduser().exists():
        folder = Path(model).expanduser()
    elif isinstance(model, str) and HUB_ID.fullmatch(model):
        repo_id, _, pinned = model.partition("@")
        folder = _download(repo_id, revision or pinned or None)
    else:
        raise LungXError(
            f"no model {os.fspath(model)!r}: expected a shipped name ({', '.join(SHIPPED)}), "
            "a checkpoint folder or a Hub id"
        )
    if not (folder / "config.json").is_file() or not weight_files(folder):
        raise LungXError(f"{folder} is no checkpoint: it needs config.json and model.safetensors")
    return folder


def display_name(model: ModelName | None) -> str:
    """A name for tables and pages that gives away no local path."""
    if model is None:
        return DEFAULT_MODEL
    return Path(model).resolve().name if Path(model).exists() else os.fspath(model)


def by_unique_name(named: Iterable[tuple[str, Named]]) -> dict[str, Named]:
    """Two runs or collections may share a folder's name; the later one gets its place added."""
    unique: dict[str, Named] = {}
    for place, (name, item) in enumerate(named, 1):
        unique[f"{name} ({place})" if name in unique else name] = item
    return unique


def weight_files(folder: Path) -> list[Path]:
    single = folder / "model.safetensors"
    return [single] if single.is_file() else sorted(folder.glob("model-*.safetensors"))


def _download(repo_id: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    try:
        # Data only: a repository's code is never fetched, let alone run.
        patterns = ["*.json", "model*.safetensors", "onnx/model.onnx"]
        return Path(snapshot_download(repo_id, revision=revision, allow_patterns=patterns))
    except Exception as error:  # The client raises OSError, ValueError and its transport's errors.
        reason = next((line for line in str(error).splitlines() if line), type(error).__name__)
        raise LungXError(
            f"{repo_id!r} is no folder here, and could not be fetched from the Hub: {reason}"
        ) from error
