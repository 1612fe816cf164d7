"""A hospital's export: a zip against its folder, DICOM results, and archives that are refused."""

import time
import zipfile
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pydicom
from PIL import Image

from lungx_hf import Predictor
from lungx_hf.films.dicom_headers import read_header
from lungx_hf.outputs.dicom_results import DicomResults
from scripts.sections import table
from tests.support import exports, films

from .measuring import Inputs, command_cost, interleaved

_FILMS = 2000


def measure(inputs: Inputs) -> str:
    return "\n\n".join(part(inputs) for part in (zip_and_folder, dicom_results, refusals))


def zip_and_folder(inputs: Inputs) -> str:
    folder = inputs.export(_FILMS)
    entries = [(path.name, path.read_bytes()) for path in folder.iterdir()]
    whole = exports.pack(inputs.scratch / "export.zip", entries)
    tenth = exports.pack(inputs.scratch / "tenth.zip", entries[: _FILMS // 10])
    started = time.perf_counter()
    zipfile.ZipFile(whole).testzip()
    inflating = time.perf_counter() - started
    loose, packed, small = (command_cost("lungx", "predict", p) for p in (folder, whole, tenth))
    return (
        f"{_FILMS:,} DICOM films take {loose.seconds:.0f} s from a folder and {packed.seconds:.0f} "
        f"s from a zip, {packed.seconds / loose.seconds:.2f} times as long. That includes "
        f"inflating, which alone takes {inflating:.1f} s on one core. The zip needs "
        f"{packed.megabytes:.0f} MB of memory, and one of a tenth as many {small.megabytes:.0f} MB."
    )


def dicom_results(inputs: Inputs) -> str:
    pixels = np.asarray(Image.open(films.PNEUMONIA).convert("L").resize((3000, 3000)), np.uint16)
    path = inputs.scratch / "large.dcm"
    path.write_bytes(films.dicom(pixels * 16, 12, **exports.study_tags(1)))
    predictor, numbers = Predictor(), count()
    results = DicomResults(inputs.scratch / "results", predictor, None, None)

    def with_results() -> None:
        header = read_header(path)
        header.SOPInstanceUID = pydicom.uid.generate_uid(entropy_srcs=[str(next(numbers))])
        results.write(predictor(path), header)

    seconds = interleaved({"without": partial(predictor, path), "with": with_results}, rounds=4)
    added = 1e3 * (seconds["with"] - seconds["without"])
    return f"`--dicom` adds {added:.0f} ms to a flagged film of 3,000 pixels."


def refusals(inputs: Inputs) -> str:
    def packed(name: str, entries: dict[str, bytes]) -> Path:
        return Path(exports.pack(inputs.scratch / f"{name}.zip", entries))

    film = films.CLEAR.read_bytes()
    sound = packed("sound", {"film": film}).read_bytes()
    (locked := bytearray(sound))[sound.rindex(b"PK\1\2") + 8] |= 1
    (encrypted := inputs.scratch / "encrypted.zip").write_bytes(locked)
    (cut := inputs.scratch / "cut.zip").write_bytes(sound[:-100])
    archives = {
        "A zip that inflates to 1 GB": packed("bomb", {"film": b"\x89PNG" + bytes(2**30)}),
        "A zip of 150,000 entries": packed("many", dict.fromkeys(map(str, range(150_000)), b"")),
        "A zip inside a zip": packed("nested", {"inner.zip": sound}),
        "An encrypted zip": encrypted,
        "A cut-off zip": cut,
        "An entry named `../x`": packed("outside", {"../x": film}),
    }
    rows = []
    for name, archive in archives.items():
        # It fails unless there is one message and one score.
        command = f"lungx predict {archive} {films.CLEAR} | grep -c -e ^error -e ^NO_ | grep -qx 2"
        cost = command_cost("sh", "-c", command)
        rows.append([name, f"{cost.seconds:.1f} s", f"{cost.megabytes:.0f} MB"])
    return table(["`lungx predict` on one film and", "Whole command", "Peak memory"], rows)
