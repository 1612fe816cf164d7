"""What guarding costs: refusing a memory bomb, huge uploads, and finding twins."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from gradio_client import Client, handle_file
from PIL import Image

from lungx_hf import UnreadableFilm, read_film
from lungx_hf.cores import usable_cores
from lungx_hf.data.twins import BITS, picture_hash, twin_groups
from scripts.sections import table
from tests.support import films
from tests.support.runs import serving

from .measuring import Inputs, command_cost
from .scale import PREPARE

_FILMS, _UPLOADS = 50_000, 6
_REFUSE = """
import sys
from lungx_hf import Predictor, UnreadableFilm
[outcome] = Predictor().score_many(sys.argv[1:])
assert isinstance(outcome, UnreadableFilm)
"""


def measure(inputs: Inputs) -> str:
    return "\n\n".join(part(inputs) for part in (bombs, huge_uploads, twins))


def bombs(inputs: Inputs) -> str:
    rows, path, code = [], inputs.scratch / "bomb.dcm", [sys.executable, "-c", _REFUSE]
    for name, content in (
        ("A deflated DICOM file that inflates to 1.5 GB", films.deflated_bomb()),
        ("A JPEG 2000 stream that claims 20,000 pixels a side", films.stream_bomb()),
    ):
        path.write_bytes(content)
        started = time.perf_counter()
        with suppress(UnreadableFilm):
            read_film(path)
        seconds, whole = time.perf_counter() - started, command_cost(*code, path)
        rows.append([name, f"{1e3 * seconds:.0f} ms", f"{whole.megabytes:.0f} MB"])
    return table(["Refusing", "Time", "Peak memory of the process"], rows)


def huge_uploads(inputs: Inputs) -> str:
    huge = Image.fromarray(films.chest()).resize((10_000, 10_000))
    paths = [inputs.scratch / name for name in ("grey.png", "colour.png", "deep.dcm")]
    paths[0].write_bytes(films.encode(huge, compress_level=1))
    paths[1].write_bytes(films.encode(huge, mode="RGB", compress_level=1))
    window = {"WindowCenter": 2000, "WindowWidth": 3900}
    paths[2].write_bytes(films.dicom(np.asarray(huge).astype(np.uint16) * 16, 12, **window))
    with serving(sys.executable, "app.py") as (url, process), ThreadPoolExecutor(_UPLOADS) as pool:

        def send(path: Path) -> float:
            return float(Client(url, verbose=False).predict(handle_file(path), api_name="/predict"))

        answers, peak = [pool.submit(send, path) for path in paths * (_UPLOADS // 3)], 0
        while not all(answer.done() for answer in answers):
            peak = max(peak, psutil.Process(process.pid).memory_info().rss)
            time.sleep(0.01)
    return (
        f"{len([answer.result() for answer in answers])} films of 100 megapixels, uploaded at "
        f"once, are scored with at most {peak / 1e9:.1f} GB in the server."
    )


def twins(inputs: Inputs) -> str:
    """The search gets hashes that all differ: real ones, with an eighth of their bits flipped."""
    command = [sys.executable, "-c", PREPARE, inputs.folder(_FILMS)]
    preparing = command_cost(*command, env={"HF_DATASETS_CACHE": inputs.scratch / "twins"}).seconds
    sample = [read_film(path) for path in inputs.training_films[:2000]]
    for film in sample:
        film.resized(224)  # Preparing has found the film's borders already.
    started = time.perf_counter()
    real = [picture_hash(film) for film in sample]
    hashing = (time.perf_counter() - started) * _FILMS / len(sample) / usable_cores()
    rng = np.random.default_rng(0)
    bits = np.unpackbits(np.frombuffer(bytes.fromhex("".join(real)), np.uint8)).reshape(-1, BITS)
    varied = bits[rng.integers(len(bits), size=_FILMS)] ^ (rng.random((_FILMS, BITS)) < 0.125)
    hashes = [np.packbits(row).tobytes().hex() for row in varied]
    started = time.perf_counter()
    twin_groups(hashes)
    searching = time.perf_counter() - started
    share = (hashing + searching) / (preparing - hashing - searching)
    return (
        f"Preparing {_FILMS:,} small films takes {preparing:.0f} s. Finding twins adds {share:.0%} "
        f"to the rest: {hashing:.1f} s to hash the films, and {searching:.1f} s to search."
    )
