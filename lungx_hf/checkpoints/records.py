"""Reading what stands in a checkpoint's folder, without torch."""

import math
from pathlib import Path
from typing import Any

from safetensors import safe_open

from ..errors import LungXError
from ..storage import read_json
from .architectures import CLASSIFIER_TYPES
from .locating import weight_files
from .operating_point import still_holds
from .stored_format import (
    PROCESSOR_FILE,
    check_format,
    migrate_evaluation,
    migrate_training,
    with_preprocessing,
)

# The networks that format 1 shipped, whose names may now stand for other checkpoints.
FORMAT_1_NETWORKS = Path(__file__).with_name("format_1_networks.json")
TRAINING_FILE = "training.json"
EVALUATION_FILE = "evaluation.json"
_BUFFERS = ("running_mean", "running_var", "num_batches_tracked", "calibration", "mixing")


def classifier_config(folder: Path) -> dict[str, Any]:
    config = read_record(folder / "config.json")
    for name in (TRAINING_FILE, EVALUATION_FILE):
        read_record(folder / name)  # A newer one tells of a newer checkpoint.
    if config.get("model_type") not in CLASSIFIER_TYPES:
        raise LungXError(
            f"{folder} holds a model of type {config.get('model_type')!r}, "
            f"not a LungX classifier ({', '.join(CLASSIFIER_TYPES)})"
        )
    if config.get("operating_point"):
        config["operating_point"] = _with_preprocessing(config["operating_point"], folder)
    return config


def read_training(folder: Path, weights: str | None = None) -> dict[str, Any]:
    """The public record of the run behind a checkpoint. Given `weights`, only if it made them."""
    record = migrate_training(read_record(folder / TRAINING_FILE))
    return record if weights in (None, record.get("weights")) else {}


def read_evaluation(folder: Path, weights: str) -> dict[str, Any]:
    """The figures stored with a checkpoint; empty unless they were measured on it as it is."""
    if not (record := read_record(folder / EVALUATION_FILE)):
        return {}
    record = migrate_evaluation(_with_preprocessing(record, folder))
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
