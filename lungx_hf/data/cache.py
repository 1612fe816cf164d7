"""Decoding each chosen film once, in parallel, into the `datasets` cache."""

import functools
import hashlib
import os
import zlib
from importlib import metadata
from pathlib import Path
from typing import Any

import datasets
import numpy as np
from datasets import Dataset, Features, List, Value
from filelock import FileLock

from ..checkpoints.locating import checkpoint
from ..checkpoints.onnx_manifest import MANIFEST_FILE
from ..cores import usable_cores
from ..errors import FilmError, RefusedFilm
from ..films.archive_paths import ArchivePath, locate, on_disk
from ..films.film import Film
from ..films.film_check import FOLDER, admit
from ..films.preprocessing import Preprocessing
from ..inference.onnx_engine import packaged_film_check
from ..storage import read_json
from .schema import film_source
from .twins import picture_hash

LEVELS = 65535  # Squares are cached at 16 bits: an 8-bit step can move a probability.
_FILMS_PER_PROCESS = 200
_DECODERS = ("pillow", "pydicom", "imagecodecs", "tifffile", "pi-heif")
_FEATURES = Features(
    {
        "square": Value("large_binary"),
        "region": List(Value("float32")),
        "mirrored": Value("bool"),
        "quarter_turns": Value("int8"),
        "digest": Value("string"),
        "hash": Value("string"),
        "checksum": Value("string"),
        "status": Value("string"),
        "message": Value("string"),
        "view": Value("string"),
        "sex": Value("string"),
        "age": Value("float32"),
        "patient": Value("string"),
        "manufacturer": Value("string"),
        "modality": Value("string"),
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


def identify(film: Film) -> dict[str, Any]:
    """What a table keeps of a film that was read."""
    hashes = {"digest": pixel_digest(film.pixels), "hash": picture_hash(film)}
    return film.header._asdict() | film.orientation._asdict() | hashes


def _decode(
    stored: dict[str, Any], preprocessing: Preprocessing, film_check: bool
) -> dict[str, Any]:
    row = dict.fromkeys(_FEATURES)
    [film] = admit([film_source(stored)], _film_check() if film_check else None)
    if isinstance(film, FilmError):
        status = "refused" if isinstance(film, RefusedFilm) else "unreadable"
        return row | {"status": status, "message": film.cause}
    square = (preprocessing.square(film) * LEVELS).round().astype(np.uint16)
    path = Path(stored["path"] or "")
    content = stored["bytes"] or (ArchivePath(path) if locate(path) else path).read_bytes()
    checksum = f"{zlib.crc32(content):08x}"
    found = {"square": square.tobytes(), "region": list(film.region), "checksum": checksum}
    return row | identify(film) | found | {"status": "ok"}


def _cache_key(films: Dataset, preprocessing: Preprocessing, film_check: bool) -> str:
    """Changes with any film, the preprocessing, the film check, or the code that reads films."""
    key = hashlib.sha256(repr((preprocessing.square_side, _reader_version())).encode())
    if film_check:
        key.update(read_json(checkpoint(FOLDER) / MANIFEST_FILE)["source"].encode())
    for batch in films.select_columns("film").iter(64):
        for stored in batch["film"]:
            key.update(stored["bytes"] or _file_stamp(Path(stored["path"])))
    return key.hexdigest()[:24]


def _reader_version() -> str:
    here = Path(__file__)
    code = [here, here.with_name("twins.py"), *sorted(here.parent.parent.glob("films/*.py"))]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in code))
    return " ".join([digest.hexdigest(), *map(metadata.version, _DECODERS)])


def _file_stamp(path: Path) -> bytes:
    """The time of the last change covers new permissions, and a copy that kept an old date."""
    try:
        status = on_disk(path).stat()
    except OSError as error:
        return repr((path, error.errno)).encode()
    stamps = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_mode
    return repr((path, stamps, os.access(path, os.R_OK))).encode()
