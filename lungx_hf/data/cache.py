"""Decoding each chosen film once, in parallel, into the `datasets` cache."""

import functools
import hashlib
from pathlib import Path
from typing import Any

import datasets
import numpy as np
from datasets import Dataset, Features, List, Value
from filelock import FileLock

from ..inference.checkpoints import checkpoint
from ..inference.onnx_engine import MANIFEST_FILE, packaged_film_check, usable_cores
from ..inference.storage import read_json
from ..modeling.errors import FilmError, RefusedFilm
from ..modeling.film_check import FOLDER, admit
from ..modeling.preprocessing import Preprocessing
from ..modeling.reader import read_film
from .schema import film_source

LEVELS = 65535  # Squares are cached at 16 bits: an 8-bit step can move a probability.
_FILMS_PER_PROCESS = 200
_FEATURES = Features(
    {
        "square": Value("large_binary"),
        "region": List(Value("float32")),
        "quarter_turns": Value("int8"),
        "digest": Value("string"),
        "status": Value("string"),
        "message": Value("string"),
        "view": Value("string"),
        "sex": Value("string"),
        "age": Value("float32"),
        "patient": Value("string"),
    }
)
_film_check = functools.cache(packaged_film_check)


def cache_folder() -> Path:
    return Path(datasets.config.HF_DATASETS_CACHE) / "lungx"


def decode_films(films: Dataset, preprocessing: Preprocessing, film_check: bool) -> Dataset:
    """One row for each film: its square, or why it has none."""
    key = _cache_key(films, preprocessing, film_check)
    cache_folder().mkdir(parents=True, exist_ok=True)
    processes = min(usable_cores(), len(films) // _FILMS_PER_PROCESS)
    # The first process on a machine decodes; the others wait here, then find its files.
    with FileLock(cache_folder() / f"{key}.lock"):
        return films.select_columns("film").map(
            _decode,
            fn_kwargs={"preprocessing": preprocessing, "film_check": film_check},
            input_columns="film",
            remove_columns="film",
            features=_FEATURES,
            num_proc=processes if processes > 1 else None,
            cache_file_name=str(cache_folder() / f"{key}.arrow"),
            new_fingerprint=key,
            writer_batch_size=128,
            desc="Decoding films",
        )


def pixel_digest(pixels: np.ndarray) -> str:
    """The same for one picture under any name or lossless format."""
    step = max(1, min(pixels.shape) // 128)
    return hashlib.sha256((pixels[::step, ::step] * 255).round().astype(np.uint8)).hexdigest()[:20]


def _decode(
    stored: dict[str, Any], preprocessing: Preprocessing, film_check: bool
) -> dict[str, Any]:
    row = dict.fromkeys(_FEATURES)
    try:
        [film] = admit([read_film(film_source(stored))], _film_check() if film_check else None)
    except FilmError as error:
        status = "refused" if isinstance(error, RefusedFilm) else "unreadable"
        return row | {"status": status, "message": error.cause}
    square = (preprocessing.square(film) * LEVELS).round().astype(np.uint16)
    return (
        row
        | film.header._asdict()
        | {
            "status": "ok",
            "square": square.tobytes(),
            "region": list(film.region),
            "quarter_turns": film.quarter_turns,
            "digest": pixel_digest(film.pixels),
        }
    )


def _cache_key(films: Dataset, preprocessing: Preprocessing, film_check: bool) -> str:
    """Changes with any film, the preprocessing, the film check, or the code that reads films."""
    key = hashlib.sha256(f"{preprocessing.square_side}".encode())
    package = Path(__file__).parent.parent
    readers = ("borders", "dicom", "film", "film_check", "pictures", "pixels", "preprocessing")
    for path in (Path(__file__), *(package / "modeling" / f"{name}.py" for name in readers)):
        key.update(path.read_bytes())
    if film_check:
        key.update(read_json(checkpoint(FOLDER) / MANIFEST_FILE)["source"].encode())
    for batch in films.select_columns("film").iter(64):
        for stored in batch["film"]:
            key.update(stored["bytes"] or _file_stamp(Path(stored["path"])))
    return key.hexdigest()[:24]


def _file_stamp(path: Path) -> bytes:
    status = path.stat() if path.exists() else None
    return repr((path, status and (status.st_size, status.st_mtime_ns))).encode()
