"""Finding a checkpoint by name, and reading what stands in its folder, without torch."""

import math
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from safetensors import safe_open

from ..modeling.errors import LungXError
from ..modeling.film_check import FOLDER
from ..modeling.operating_point import still_holds
from ..modeling.stored_format import PROCESSOR_FILE, check_format, with_preprocessing
from .storage import read_json

PACKAGED = Path(__file__).parent.parent / "checkpoints"
SHIPPED = ("lungx-mini", "lungx", "qcsa")
DEFAULT_MODEL = SHIPPED[0]
TRAINING_FILE = "training.json"
EVALUATION_FILE = "evaluation.json"
_MODEL_TYPES = ("lungx", "lungx_qcsa", "lungx_baseline")
_BUFFERS = ("running_mean", "running_var", "num_batches_tracked", "calibration")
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


def classifier_config(folder: Path) -> dict[str, Any]:
    config = read_record(folder / "config.json")
    for name in (TRAINING_FILE, EVALUATION_FILE):
        read_record(folder / name)  # A newer one tells of a newer checkpoint.
    if config.get("model_type") not in _MODEL_TYPES:
        raise LungXError(
            f"{folder} holds a model of type {config.get('model_type')!r}, "
            f"not a LungX classifier ({', '.join(_MODEL_TYPES)})"
        )
    if config.get("operating_point"):
        config["operating_point"] = _with_preprocessing(config["operating_point"], folder)
    return config


def weight_files(folder: Path) -> list[Path]:
    single = folder / "model.safetensors"
    return [single] if single.is_file() else sorted(folder.glob("model-*.safetensors"))


def read_training(folder: Path, weights: str | None = None) -> dict[str, Any]:
    """The public record of the run behind a checkpoint. Given `weights`, only if it made them."""
    record = read_record(folder / TRAINING_FILE)
    return record if weights in (None, record.get("weights")) else {}


def read_evaluation(folder: Path, weights: str) -> dict[str, Any]:
    """The figures stored with a checkpoint; empty unless they were measured on it as it is."""
    if not (record := read_record(folder / EVALUATION_FILE)):
        return {}
    record = _with_preprocessing(record, folder)
    return record if still_holds(record, read_record(folder / "config.json"), weights) else {}


def read_record(path: Path) -> dict[str, Any]:
    """A stored JSON file in a format that this release knows; empty if there is none."""
    record = read_json(path) if path.is_file() else {}
    check_format(record, path)
    return record


def _with_preprocessing(measured: dict[str, Any], folder: Path) -> dict[str, Any]:
    processor = read_record(folder / PROCESSOR_FILE) or read_record(folder / "config.json")
    return with_preprocessing(measured, processor)


def count_parameters(folder: Path) -> int:
    count = 0
    for path in weight_files(folder):
        with safe_open(path, "numpy") as stored:
            names = [name for name in stored.keys() if not name.endswith(_BUFFERS)]  # noqa: SIM118
            count += sum(math.prod(stored.get_slice(name).get_shape()) for name in names)
    return count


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
