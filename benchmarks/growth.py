"""Each feature on an input of a usual size, and on one that is ten times as large."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from lungx_hf.data.twins import BITS, twin_groups
from scripts.sections import table
from tests.support import exports

from . import worklist
from .measuring import Inputs, command_cost


def measure(inputs: Inputs) -> str:
    predicting = partial(_predict, inputs)
    features: dict[str, tuple[int, Callable[[int], float]]] = {
        "`lungx predict` on a folder of DICOM films": (200, predicting),
        "The same films in a zip": (200, partial(_zip, inputs)),
        **{
            f"With `{option}`": (200, partial(predicting, option=option))
            for option in ("--studies", "--embeddings", "--dicom")
        },
        "`lungx evaluate`, every finding": (200, partial(_report, inputs)),
        "A fine-tune of one epoch in five folds": (100, partial(_folds, inputs)),
        "The worklist, until its last row": (200, partial(worklist.seconds_for, inputs)),
        "Searching for twins": (50_000, _twins),
    }
    rows = []
    for name, (films, seconds) in features.items():
        usual, large = seconds(films), seconds(10 * films)
        rows.append(
            [name, f"{films:,}", f"{usual:.1f} s", f"{large:.1f} s", f"{large / usual:.1f}"]
        )
    return table(["Feature", "Films", "Time", "With ten times as many", "Factor"], rows)


def _predict(inputs: Inputs, films: int, option: str | None = None) -> float:
    output = [option, inputs.scratch / f"{films}{option}"] if option else []
    return command_cost("lungx", "predict", inputs.export(films), *output).seconds


def _zip(inputs: Inputs, films: int) -> float:
    packed = exports.pack(inputs.scratch / f"{films}.zip", exports.contents(inputs.export(films)))
    return command_cost("lungx", "predict", packed).seconds


def _nih_table(inputs: Inputs, films: int) -> list[object]:
    """The options for so many of NIH's training films, with all their findings."""
    folder = inputs.data / "nih/train"
    header, *lines = (folder / "metadata.csv").read_text().splitlines(keepends=True)
    chosen = np.random.default_rng(0).choice(lines, films, replace=False)
    (path := inputs.scratch / f"nih-{films}.csv").write_text("".join([header, *chosen]))
    return ["--data", path, "--films", folder]


def _report(inputs: Inputs, films: int) -> float:
    out = inputs.scratch / f"report-{films}"
    return command_cost("lungx", "evaluate", *_nih_table(inputs, films), "--out", out).seconds


def _folds(inputs: Inputs, films: int) -> float:
    options = ["--recipe", "fine-tune", "--folds", 5, "--epochs", 1, "--no-export"]
    out = ["--data", inputs.folder(films), "--output-dir", inputs.scratch / f"folds-{films}"]
    return command_cost("lungx", "train", *options, *out, env=inputs.cache).seconds


def _twins(films: int) -> float:
    random = np.random.default_rng(0)
    hashes = [random.bytes(BITS // 8).hex() for _ in range(films)]
    started = time.perf_counter()
    twin_groups(hashes)
    return time.perf_counter() - started
