"""Running a checkpoint's ONNX export, which needs no torch."""

from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import onnxruntime
from safetensors.numpy import load_file

from ..checkpoints.locating import checkpoint, weight_files
from ..checkpoints.onnx_manifest import GRAPH_FILE, MANIFEST_FILE
from ..cores import usable_cores
from ..films.film_check import FOLDER, FilmCheck
from ..storage import read_json


class OnnxEngine:
    name = "onnx"
    batch_size = 1  # On a CPU one film a core is quicker than a batch across the cores.

    def __init__(self, folder: Path, manifest: dict[str, Any]) -> None:
        self.fingerprint: str = manifest["weights"]
        self._folder = folder
        self._borrowed: list[str] = manifest["borrowed"]
        self._sessions: dict[bool, onnxruntime.InferenceSession] = {}
        self._opening = Lock()

    def __call__(self, pixels: np.ndarray, all_cores: bool = False) -> dict[str, np.ndarray]:
        session = self.session(all_cores)
        names = [output.name for output in session.get_outputs()]
        return dict(zip(names, session.run(names, {"pixel_values": pixels}), strict=True))

    def session(self, all_cores: bool = False) -> onnxruntime.InferenceSession:
        with self._opening:
            if all_cores not in self._sessions:
                self._sessions[all_cores] = self._open(usable_cores() if all_cores else 1)
            return self._sessions[all_cores]

    def _open(self, threads: int) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.add_free_dimension_override_by_name("batch", self.batch_size)
        # Idle workers would otherwise spin on the cores that read the next film.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(w) for w in self._borrowed_weights()]
        if values:
            options.add_external_initializers(self._borrowed, values)
        graph = (self._folder / GRAPH_FILE).read_bytes()
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def _borrowed_weights(self) -> list[np.ndarray]:
        stored: dict[str, np.ndarray] = {}
        for path in weight_files(self._folder) if self._borrowed else []:
            stored |= load_file(path)
        return [stored[name].astype(np.float32) for name in self._borrowed]


def packaged_film_check() -> FilmCheck:
    folder = checkpoint(FOLDER)
    engine = OnnxEngine(folder, read_json(folder / MANIFEST_FILE))
    return FilmCheck(lambda pixels: engine(pixels)["logits"], read_json(folder / "config.json"))
