"""Many clients, many files and large collections."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from gradio_client import Client, handle_file

from lungx_hf import Prediction, Predictor
from lungx_hf.evaluation.evaluate import evaluate
from scripts.sections import table
from tests.support.runs import serving

from .measuring import Cost, Inputs, command_cost

_CLIENTS, _REQUESTS = 8, 400
PREPARE = """
import sys
from lungx_hf.data.collections import load_collection
from lungx_hf.data.preparation import DataPlan, prepare
from lungx_hf.films.preprocessing import Preprocessing
prepare([load_collection(sys.argv[1])], DataPlan(), Preprocessing())
"""


def measure(inputs: Inputs) -> str:
    costs: dict[str, Cost] = {}
    for count in (600, 6000):
        costs[f"`lungx predict`, {count:,} files"] = command_cost(
            "lungx", "predict", inputs.folder(count)
        )
    large = inputs.scratch / "large"
    for index in range(100):
        (large / "NORMAL").mkdir(parents=True, exist_ok=True)
        (large / "NORMAL" / f"{index}.dcm").symlink_to(inputs.film(3000))
    folders = {f"{count:,} small JPEGs": inputs.folder(count) for count in (5000, 50_000)}
    for name, folder in (folders | {"100 DICOM files of 3,000 pixels": large}).items():
        command = [sys.executable, "-c", PREPARE, folder]
        costs[f"Preparing {name} for training"] = command_cost(*command, env=inputs.cache)
    rows = [
        [name, f"{cost.seconds:.1f} s", f"{cost.megabytes:,.0f} MB"] for name, cost in costs.items()
    ]
    headings = ["Whole command", "Time", "Peak memory of a process"]
    return "\n\n".join([table(headings, rows), report_time(inputs), many_clients(inputs)])


def report_time(inputs: Inputs) -> str:
    started = time.perf_counter()
    report = evaluate([None], [str(inputs.folder(6000))], inputs.scratch / "report")
    scoring = 6000 / report["models"][0]["films_per_second"]
    beyond = time.perf_counter() - started - scoring
    return f"Evaluating 6,000 films takes {scoring:.0f} s to score and {beyond:.1f} s to report."


def many_clients(inputs: Inputs) -> str:
    films = inputs.training_films[:_REQUESTS]
    results = zip(films, Predictor().score_many(films), strict=True)
    expected = {
        film: result.probability for film, result in results if isinstance(result, Prediction)
    }
    films = list(expected)
    with serving(sys.executable, "app.py") as (url, process):

        def send(share: list[Path]) -> int:
            """How many answers were another film's. An error ends the benchmark."""
            client = Client(url, verbose=False)
            answers = [client.predict(handle_file(film), api_name="/predict") for film in share]
            pairs = zip(answers, share, strict=True)
            return sum(abs(answer - expected[film]) > 1e-6 for answer, film in pairs)

        started = time.perf_counter()
        with ThreadPoolExecutor(_CLIENTS) as pool:
            mixed = sum(pool.map(send, [films[index::_CLIENTS] for index in range(_CLIENTS)]))
        seconds, memory = (
            time.perf_counter() - started,
            psutil.Process(process.pid).memory_info().rss,
        )
    return (
        f"{_CLIENTS} clients send {len(films)} films to the running page in {seconds:.0f} s, "
        f"with no error and {mixed} mixed-up answers. The server holds {memory / 1e6:.0f} MB."
    )
