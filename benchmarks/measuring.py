"""Timing calls and whole commands, and the inputs that they are timed on."""

import json
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from lungx_hf import read_film
from tests.support.exports import study_tags
from tests.support.films import dicom, encode, public_dicom
from tests.support.runs import run

# A small parent: a child's peak memory starts at that of the process that forked it.
_LAUNCHER = """
import json, resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
print(json.dumps([time.perf_counter() - started, megabytes]))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def command_cost(*command: object, env: Mapping[str, object] | None = None) -> Cost:
    return Cost(*json.loads(run(sys.executable, "-c", _LAUNCHER, *command, env=env).stdout))


def interleaved(calls: Mapping[str, Callable[[], object]], rounds: int = 8) -> dict[str, float]:
    """Each call's median seconds. They take turns in short bursts, so drift hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            call()  # Lets the last library's threads fall idle, and warms this one's.
            for _ in range(3):
                started = time.perf_counter()
                call()
                times[name].append(time.perf_counter() - started)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def versus(work: str, ours: float, peer: float, unit: str, target: float) -> list[str]:
    """A row of the table. Rates, written with a slash, are better when higher."""
    ratio = ours / peer if "/" in unit else peer / ours
    amounts = [
        f"{amount:.3g} {unit}" if amount < 100 else f"{amount:,.0f} {unit}"
        for amount in (ours, peer)
    ]
    return [work, *amounts, f"{ratio:.1f}", f"{target:g}" + ("" if ratio >= target else ", missed")]


@dataclass
class Inputs:
    """`data` holds the public collections; everything made from them goes into `scratch`."""

    data: Path
    scratch: Path

    @property
    def cache(self) -> dict[str, object]:
        """The environment for a command that decodes films."""
        return {"HF_DATASETS_CACHE": self.scratch / "cache"}

    def film(self, side: int) -> Path:
        """pydicom-data's chest film: a JPEG if it is small, and a 16-bit DICOM file otherwise."""
        path = self.scratch / (f"{side}.jpeg" if side < 1000 else f"{side}.dcm")
        if not path.exists():
            film = Image.fromarray(read_film(public_dicom("RG1_UNCR.dcm")).pixels)
            pixels = np.asarray(film.resize((side, side))).clip(0, 1)
            small = encode((pixels * 255).astype(np.uint8), "JPEG")
            path.write_bytes(small if side < 1000 else dicom((pixels * 4095).astype(np.uint16), 12))
        return path

    @cached_property
    def training_films(self) -> list[Path]:
        films = sorted((self.data / "kermany/train").rglob("*.jpeg"))
        return [films[index] for index in np.random.default_rng(0).permutation(len(films))]

    def folder(self, count: int) -> Path:
        """Class folders of `count` links to Kermany's training films."""
        folder = self.scratch / f"{count}-films"
        for index, film in zip(range(0 if folder.exists() else count), cycle(self.training_films)):
            (folder / film.parent.name).mkdir(parents=True, exist_ok=True)
            (folder / film.parent.name / f"{index}.jpeg").symlink_to(film.absolute())
        return folder

    def export(self, count: int) -> Path:
        """A folder of `count` of Kermany's films as DICOM files, each in a study of its own."""
        folder = self.scratch / f"{count}-studies"
        for number, film in zip(range(0 if folder.exists() else count), cycle(self.training_films)):
            folder.mkdir(exist_ok=True)
            pixels = np.asarray(Image.open(film).convert("L"), np.uint16) * 16
            (folder / f"IM{number}").write_bytes(dicom(pixels, 12, **study_tags(number)))
        return folder
