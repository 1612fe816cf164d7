"""Each path against the peer, in one run."""

import itertools
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lungx_hf import Predictor
from lungx_hf.checkpoints.records import read_training
from scripts.sections import table
from tests.support.browser import chromium
from tests.support.runs import run, serving

from . import peer
from .measuring import Cost, Inputs, command_cost, interleaved, versus

_PEER = [sys.executable, "-m", "benchmarks.peer"]
_FIVE = ("Pneumonia", "Effusion", "Cardiomegaly", "Atelectasis", "Pneumothorax")
Rows = Iterator[list[str]]


def measure(inputs: Inputs) -> str:
    rows = [row for part in (warm, commands, browser, training) for row in part(inputs)]
    return table(["Work", "LungX", "Peer", "Ratio", "Target"], rows)


def warm(inputs: Inputs) -> Rows:
    mini, full, model = Predictor(), Predictor("lungx"), peer.load_model()
    film = inputs.film(1024)

    def five_overlays() -> object:
        result = mini(film)
        return [result.overlay(finding=name) for name in _FIVE]

    seconds = interleaved(
        {
            "lungx-mini": lambda: mini(film).overlay(),
            "lungx": lambda: full(film).overlay(),
            "peer": lambda: peer.with_overlay(model, film),
            "five": five_overlays,
            "peer five": lambda: peer.with_overlay(model, film, _FIVE),
        }
    )
    for name, target in (("lungx-mini", 10), ("lungx", 3)):
        work = f"One 1,024-pixel DICOM to probability and overlay, warm, `{name}`"
        yield versus(work, 1e3 * seconds[name], 1e3 * seconds["peer"], "ms", target)
    work = "The same with an overlay for each of five findings, `lungx-mini`"
    yield versus(work, 1e3 * seconds["five"], 1e3 * seconds["peer five"], "ms", 25)


def commands(inputs: Inputs) -> Rows:
    def in_turn(commands: list[list[object]], rounds: int) -> list[Cost]:
        costs = [[command_cost(*command) for command in commands] for _ in range(rounds)]
        return [
            Cost(*map(statistics.median, zip(*side, strict=True)))
            for side in zip(*costs, strict=True)
        ]

    def both(path: Path) -> list[list[object]]:
        return [["lungx", "predict", path], [*_PEER, "predict", path]]

    film, tuned = inputs.film(1024), inputs.scratch / "tuned"
    options = ["--recipe", "fine-tune", "--folds", 0, "--max-steps", 2, "--output-dir", tuned]
    run("lungx", "train", "--data", inputs.folder(100), *options, env=inputs.cache)
    ours, theirs, own = in_turn([*both(film), ["lungx", "predict", film, "--model", tuned]], 5)
    yield versus("`lungx predict` on that file, cold", ours.seconds, theirs.seconds, "s", 10)
    yield versus("The same, peak memory", ours.megabytes, theirs.megabytes, "MB", 5)
    work = "The same with a checkpoint straight from training, against the shipped one"
    yield versus(work, own.seconds, ours.seconds, "s", 1)
    ours, theirs = in_turn(both(inputs.data / "kermany/test"), rounds=1)
    yield versus(
        "`lungx predict` on Kermany's 624 test films", ours.seconds, theirs.seconds, "s", 10
    )


def browser(inputs: Inputs) -> Rows:
    with (
        serving(sys.executable, "app.py") as (ours, _),
        serving(*_PEER, "serve") as (theirs, _),
        chromium() as program,
    ):
        pages = {url: program.new_page() for url in (ours, theirs)}
        times: dict[str, list[float]] = {url: [] for url in pages}
        for url, page in pages.items():
            page.goto(url)
        for _ in range(12):
            for url, page in pages.items():
                times[url].append(_upload_to_overlay(page, inputs.film(1024)))
    medians = [statistics.median(milliseconds[2:]) for milliseconds in times.values()]
    yield versus("Upload to visible overlay in Chromium", medians[0], medians[1], "ms", 4)


# Timed inside the page: from the file being chosen to the frame in which a new picture is loaded.
_WATCH = """() => {
    const picture = () => document.querySelector("#answer .lx-film")
        ?? [...document.querySelectorAll("#answer img")].pop();
    if (picture()) picture().dataset.old = picture().src;
    window.waited = new Promise(done => document.addEventListener("change", () => {
        const started = performance.now();
        const look = () => {
            const now = picture();
            const shown = now && now.complete && now.naturalWidth && now.dataset.old !== now.src;
            shown ? done(performance.now() - started) : requestAnimationFrame(look);
        };
        look();
    }, {capture: true, once: true}));
}"""
_uploads = itertools.count(1)


def _upload_to_overlay(page: Any, film: Path) -> float:
    if (clear := page.locator("#film").get_by_label("Clear")).count():
        clear.click()
    page.locator("#film input[type=file]").wait_for(state="attached")
    time.sleep(0.7)
    # A band of other pixels each time, so that no cache can answer.
    content = bytearray(film.read_bytes())
    content[-40_000:] = (next(_uploads) * 97 % 4096).to_bytes(2, "little") * 10_000 + content[
        -20_000:
    ]
    film.with_name("upload.dcm").write_bytes(content)
    page.evaluate(_WATCH)
    page.locator("#film input[type=file]").set_input_files(film.with_name("upload.dcm"))
    return float(page.evaluate("() => window.waited"))


def training(inputs: Inputs) -> Rows:
    folder = inputs.folder(1000)

    def ours(recipe: str, steps: int, *data: object) -> float:
        out = inputs.scratch / recipe
        options = ["--recipe", recipe, "--max-steps", steps, "--no-export", "--output-dir", out]
        run("accelerate", "launch", "train_accelerate.py", *options, *data, env=inputs.cache)
        return float(read_training(out)["films_seen"] / read_training(out)["seconds"])

    plain = float(run(*_PEER, "train", folder, 5).stdout.split()[-1])
    collections = ["--data", inputs.data / "rsna", "--data", inputs.data / "nih"]
    every = ours("lungx-mini", 50, *collections, "--lung-masks", inputs.data / "lungs")
    yield versus("Training `lungx-mini`, with every finding", every, plain, "films/s", 8)
    plain = float(run(sys.executable, "-m", "benchmarks.plain_loop", folder, 6).stdout.split()[-1])
    work = "Training `lungx-paper`, against the same model in a plain float32 loop"
    yield versus(work, ours("lungx-paper", 25, "--data", folder), plain, "films/s", 1.4)
