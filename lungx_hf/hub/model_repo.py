"""What a model's repository holds. It is written afresh, so nothing else in a folder can leak."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..checkpoints.locating import ModelName, checkpoint
from ..checkpoints.onnx_manifest import MANIFEST_FILE
from ..checkpoints.operating_point import still_holds
from ..checkpoints.records import (
    EVALUATION_FILE,
    TRAINING_FILE,
    read_evaluation,
    read_record,
    read_training,
)
from ..data.seen import SeenFilms
from ..errors import LungXError
from ..models.loading import load_classifier
from ..models.modeling_classifier import FilmClassifier
from ..storage import write_json
from .cards import write_card
from .uploading import fetch_records, upload

_COMMIT_OPTIONS = ("token", "commit_message", "commit_description", "revision", "create_pr")


def write_model_repo(model: ModelName, repo_id: str, folder: Path) -> None:
    source = checkpoint(model)
    _write(load_classifier(source), [source], repo_id, folder)


def push_checkpoint(model: ModelName, repo_id: str, private: bool) -> Any:
    source = checkpoint(model)
    return _push(load_classifier(source), [source], repo_id, private, {})


def push_model(model: FilmClassifier, repo_id: str, private: bool, **options: Any) -> Any:
    """The standard `push_to_hub`, for a model in memory."""
    sources = []
    with suppress(LungXError):  # It was built from a config, or its folder has gone.
        revision = model.location_options.get("revision")
        sources = [checkpoint(model.name_or_path, revision)] if model.name_or_path else []
    commit = {key: options[key] for key in _COMMIT_OPTIONS if key in options}
    return _push(model, sources, repo_id, private, commit)


def _push(
    model: FilmClassifier,
    sources: list[Path],
    repo_id: str,
    private: bool,
    commit: dict[str, Any],
) -> Any:
    """What the repository already holds about these very weights stays in it."""
    with TemporaryDirectory() as name:
        earlier = Path(name)
        fetch_records(repo_id, earlier, commit.get("token"), commit.get("revision"))
        records = [read_training(earlier), read_record(earlier / MANIFEST_FILE)]
        records.append(read_record(earlier / EVALUATION_FILE))
        if model.fingerprint() in (record.get("weights") for record in records):
            sources = [*sources, earlier]
        write = partial(_write, model, sources, repo_id)
        return upload(write, repo_id, "model", private, **commit)


def _write(model: FilmClassifier, sources: list[Path], repo_id: str, folder: Path) -> None:
    """`sources` are folders with records of these weights, or of those that they came from."""
    model.save_losslessly(folder)
    weights = model.fingerprint()
    if trainings := list(filter(None, map(read_training, sources))):
        # After further training only the lineage holds, and with it the data's terms.
        lineage = {key: trainings[0][key] for key in ("format", "weights", "sources", "taught_by")}
        own = (training for training in trainings if training["weights"] == weights)
        write_json(folder / TRAINING_FILE, next(own, lineage))
    figures = (read_evaluation(source, weights) for source in sources)
    if evaluation := next(
        (f for f in figures if still_holds(f, vars(model.config), weights)), None
    ):
        write_json(folder / EVALUATION_FILE, evaluation)
    SeenFilms.of(*sources).write(folder, own=False)
    write_card(folder, weights, repo_id, folder / "README.md")
    if any(read_record(source / MANIFEST_FILE).get("weights") == weights for source in sources):
        from ..checkpoints.onnx_export import export_onnx

        export_onnx(load_classifier(folder), folder)
