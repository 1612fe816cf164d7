"""What a model's repository holds. It is written afresh, so nothing else in a folder can leak."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from ..inference.checkpoints import (
    EVALUATION_FILE,
    TRAINING_FILE,
    ModelName,
    checkpoint,
    read_evaluation,
    read_training,
)
from ..inference.onnx_engine import current_manifest
from ..inference.storage import write_json
from ..inference.torch_engine import load_classifier
from ..modeling.errors import LungXError
from ..modeling.modeling_classifier import PneumoniaClassifier
from .cards import write_card
from .uploading import upload

_COMMIT_OPTIONS = ("token", "commit_message", "commit_description", "revision", "create_pr")


def write_model_repo(model: ModelName, repo_id: str, folder: Path) -> None:
    source = checkpoint(model)
    classifier = load_classifier(source)
    _write(classifier, source, repo_id, folder)
    if current_manifest(source):
        from ..inference.export import export_onnx

        export_onnx(classifier, folder)


def push_model(model: PneumoniaClassifier, repo_id: str, private: bool, **options: Any) -> Any:
    """The standard `push_to_hub`, for a model in memory."""
    source = None
    with suppress(LungXError):  # It was built from a config, or its folder has gone.
        revision = model.location_options.get("revision")
        source = checkpoint(model.name_or_path, revision) if model.name_or_path else None
    commit = {key: options[key] for key in _COMMIT_OPTIONS if key in options}
    return upload(
        lambda to: _write(model, source, repo_id, to), repo_id, "model", private, **commit
    )


def _write(model: PneumoniaClassifier, source: Path | None, repo_id: str, folder: Path) -> None:
    model.save_losslessly(folder)
    weights = model.fingerprint()
    if source and (training := read_training(source)):
        # After further training only the lineage holds, and with it the data's terms.
        lineage = {key: training[key] for key in ("format", "weights", "sources")}
        write_json(folder / TRAINING_FILE, training if training["weights"] == weights else lineage)
    if source and (evaluation := read_evaluation(source, weights)):
        write_json(folder / EVALUATION_FILE, evaluation)
    write_card(folder, weights, repo_id, folder / "README.md")
