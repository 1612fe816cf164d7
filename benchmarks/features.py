"""Every feature on a small and a large film, and each model against the hardware's limit."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnx
import onnxruntime
import torch
from torch.utils.flop_counter import FlopCounterMode
from transformers import pipeline

from lungx_hf import LungXImageProcessor, LungXPipeline, Predictor, checkpoint, read_film
from lungx_hf.checkpoints.locating import SHIPPED
from lungx_hf.inference.onnx_engine import packaged_film_check
from scripts.sections import table

from .measuring import Inputs, interleaved

_MATRIX_SIDE = 2048
_BATCH = 16


def measure(inputs: Inputs) -> str:
    return "\n\n".join(part(inputs) for part in (each_feature, hardware_limit, pipeline_overhead))


def each_feature(inputs: Inputs) -> str:
    mini, check = Predictor(), packaged_film_check()

    def overlay(predictor: Predictor, explanation: str | None, path: Path) -> object:
        return predictor(path, explanation).overlay()

    features: dict[str, Callable[[Path], object]] = {
        "Reading": read_film,
        "Reading and the film check": lambda path: check([read_film(path)]),
        "Probability, `lungx-mini`": mini,
        **{
            f"Overlay, `lungx-mini`, {name}": partial(overlay, mini, name)
            for name in ("evidence", "grad-cam", "rollout", "cbam-1")
        },
        **{f"Overlay, `{name}`": partial(overlay, Predictor(name), None) for name in SHIPPED[1:]},
    }
    columns = [
        interleaved({name: partial(call, inputs.film(side)) for name, call in features.items()}, 4)
        for side in (300, 3000)
    ]
    rows = [[name, *(f"{1e3 * column[name]:.1f} ms" for column in columns)] for name in features]
    return table(["From the file to", "300-pixel JPEG", "3,000-pixel 16-bit DICOM"], rows)


def _matrix_multiply_limit() -> float:
    """Operations a second, by the quicker library: PyTorch's is slow on AMD processors."""
    matrix = torch.randn(_MATRIX_SIDE, _MATRIX_SIDE)
    shape = f"float[{_MATRIX_SIDE},{_MATRIX_SIDE}]"
    graph = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : 20]> '
        f"square ({shape} x) => ({shape} y) {{ y = MatMul(x, x) }}"
    )
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    calls: dict[str, Callable[[], object]] = {
        "torch": lambda: matrix @ matrix,
        "onnx": lambda: session.run(None, {"x": matrix.numpy()}),
    }
    return 2 * _MATRIX_SIDE**3 / min(interleaved(calls, 3).values())


def hardware_limit(inputs: Inputs) -> str:
    limit, film = _matrix_multiply_limit(), read_film(inputs.film(300))
    calls: dict[str, Callable[[], object]] = {"check": partial(packaged_film_check(), [film])}
    operations = {}
    for name in SHIPPED:
        predictor = Predictor(name)
        pixels = torch.randn(1, 3, *[predictor.config["image_size"]] * 2)
        with FlopCounterMode(display=False) as counter:
            predictor.torch_engine.model(pixels)
        operations[name] = counter.get_total_flops()
        calls[name] = partial(predictor.engine, pixels.numpy(), True)
    seconds = interleaved(calls)
    rows = [
        [
            f"`{name}`",
            f"{count / 1e9:.2f}",
            f"{1e3 * seconds[name]:.1f} ms",
            f"{count / seconds[name] / limit:.0%}",
        ]
        for name, count in operations.items()
    ]
    headings = ["Network alone", "GFLOP", "Time", f"Share of the limit, {limit / 1e9:.0f} GFLOP/s"]
    share = seconds["check"] / seconds[SHIPPED[0]]
    return (
        f"{table(headings, rows)}\n\nThe film check takes {1e3 * seconds['check']:.1f} ms, "
        f"{share:.0%} of the time of `lungx-mini`'s network."
    )


def pipeline_overhead(inputs: Inputs) -> str:
    films = [str(path) for path in inputs.training_films[:_BATCH]]
    pipe = pipeline("image-classification", checkpoint(), pipeline_class=LungXPipeline)
    pixels = LungXImageProcessor.from_pretrained(checkpoint())(
        films, return_tensors="pt"
    ).pixel_values
    bare = torch.no_grad()(partial(pipe.model, pixels))
    seconds = interleaved({"pipeline": partial(pipe, films, batch_size=_BATCH), "bare": bare}, 4)
    return (
        f"On a batch of {_BATCH} files the pipeline takes {1e3 * seconds['pipeline']:.0f} ms, "
        f"{seconds['pipeline'] / seconds['bare']:.2f} times the bare model's time on ready tensors "
        "(target: at most 1.7)."
    )
