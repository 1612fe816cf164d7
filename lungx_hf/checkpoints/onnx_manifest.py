"""Telling whether a checkpoint's ONNX export was made from the checkpoint as it now is."""

import hashlib
from pathlib import Path
from typing import Any

from ..storage import read_json
from .locating import weight_files

GRAPH_FILE = "onnx/model.onnx"
MANIFEST_FILE = "onnx/manifest.json"


def source_digest(folder: Path) -> str:
    """A hash of an export and of everything that it was made from."""
    digest = hashlib.sha256()
    for path in (folder / "config.json", folder / GRAPH_FILE, *weight_files(folder)):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def current_manifest(folder: Path) -> dict[str, Any] | None:
    """The export's manifest, unless there is none or it was made from other weights."""
    if not ((folder / MANIFEST_FILE).is_file() and (folder / GRAPH_FILE).is_file()):
        return None
    manifest = read_json(folder / MANIFEST_FILE)
    return manifest if manifest.get("source") == source_digest(folder) else None
