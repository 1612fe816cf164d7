"""Exporting a checkpoint to ONNX from its one PyTorch definition."""

import json
import logging
import warnings
from pathlib import Path
from typing import Any

import torch
from onnxscript import ir, optimizer

from ..storage import replacing, write_json
from .onnx_manifest import GRAPH_FILE, MANIFEST_FILE, source_digest
from .stored_format import preprocessing_of


class _Outputs(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixel_values: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(self.model.named_outputs(pixel_values).values())


def export_onnx(model: Any, folder: Path, borrow_weights: bool = False) -> Path:
    """Write the graph of `model`, a `FilmNetwork` that was loaded from `folder`, into that folder.

    The graph stands alone, for any ONNX runtime. With `borrow_weights` it holds no weights, and
    the engine fills them in from the safetensors: the package stores each set once.
    """
    exported = _trace(model)
    if borrow_weights:
        borrowed = _optimize_without_weights(exported, set(model.state_dict()))
    else:
        borrowed = []
        optimizer.optimize(exported)
    path = _save(exported, folder / GRAPH_FILE, {})
    manifest = {"source": source_digest(folder), "weights": model.fingerprint()}
    write_json(folder / MANIFEST_FILE, manifest | {"borrowed": borrowed})
    return path


def export_alone(model: Any, path: Path) -> Path:
    """One file with the weights, whose metadata says what goes in and what comes out."""
    optimizer.optimize(exported := _trace(model))
    thresholds = {name: point.threshold for name, point in model.operating_points().items()}
    about = {"findings": list(thresholds), "thresholds": thresholds}
    about["preprocessing"] = preprocessing_of(vars(model.config))
    metadata = {name: json.dumps(value) for name, value in about.items()}
    return _save(exported, path, metadata | {"fingerprint": model.fingerprint()})


def _save(exported: Any, path: Path, metadata: dict[str, str]) -> Path:
    for part in (exported, exported.graph, *exported.graph.all_nodes()):
        part.metadata_props.clear()  # They hold local paths.
    exported.metadata_props.update(metadata)
    with replacing(path) as new:
        ir.save(exported, new, format="protobuf")
    return path


def _trace(model: Any) -> Any:
    example = torch.zeros(2, 3, model.config.image_size, model.config.image_size)
    for chatty in ("torch.onnx", "onnxscript"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            _Outputs(model).eval(),
            (example,),
            input_names=["pixel_values"],
            output_names=list(model.named_outputs(example)),
            dynamic_shapes=({0: "batch"},),
            optimize=False,
            verbose=False,
        )
    assert program is not None
    return program.model


def _optimize_without_weights(exported: Any, stored: set[str]) -> list[str]:
    """Weights pose as inputs meanwhile, so that none is folded into a constant of the graph."""
    graph = exported.graph
    weights = [
        graph.initializers.pop(name)
        for name in list(graph.initializers)
        if name.removeprefix("model.") in stored
    ]
    for weight in weights:
        weight.const_value = None
        weight.name = weight.name.removeprefix("model.")
    graph.inputs.extend(weights)
    optimizer.optimize(exported)
    while len(graph.inputs) > 1:
        graph.inputs.pop()
    used = [weight for weight in weights if weight.uses()]
    for weight in used:
        weight.const_value = ir.ExternalTensor(
            "borrowed", 0, None, weight.dtype, shape=weight.shape, name=weight.name
        )
        graph.register_initializer(weight)
    return [weight.name for weight in used]
