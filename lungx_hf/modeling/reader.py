"""The one reader: a path, bytes, a file object, a Pillow image or an array becomes a `Film`."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from .errors import FilmError, NotAPicture, UnreadableFilm
from .film import Film, Header
from .pictures import decode_picture, image_samples
from .pixels import to_grey

MAX_BYTES = 512 * 2**20
_TOO_LARGE = f"the file is past the limit of {MAX_BYTES // 2**20} MB"
_SUFFIXES = (".dcm", ".dicom", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".jp2")


def read_film(source: Any, name: str | None = None) -> Film:
    """Read a film, or raise a `FilmError` that names it. Files are known by their content."""
    if isinstance(source, Film):
        return source
    if name is None and isinstance(source, str | os.PathLike):
        name = os.fspath(source)
    elif name is None and isinstance(getattr(source, "name", None), str):
        name = source.name
    try:
        samples, header = _decode(source, name or "")
        return Film(to_grey(samples), name, header)
    except FilmError as error:
        error.name = name
        raise
    except Exception as error:  # Decoders meet damaged files with errors of every type.
        detail = " ".join(str(error).split())[-200:] or type(error).__name__
        raise UnreadableFilm(f"the file is damaged or cut off ({detail})", name) from error


def _decode(source: Any, name: str) -> tuple[np.ndarray, Header]:
    if isinstance(source, Image.Image):
        return image_samples(source), Header()
    if hasattr(source, "__array__"):
        return np.asarray(source), Header()
    data = _load_bytes(source)
    if _is_dicom(data):
        from .dicom import decode_dicom  # Only DICOM files pay for importing pydicom.

        return decode_dicom(data)
    try:
        return decode_picture(data), Header()
    except NotAPicture as error:
        # A file that is named like a film but holds none is broken, not merely something else.
        cause = error.cause if data else "the file is empty"
        raise (UnreadableFilm if _named_like_a_film(name) else NotAPicture)(cause) from None


def _named_like_a_film(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def _is_dicom(data: bytes) -> bool:
    """By the magic word or, in old exports without a preamble, by the first element's tag."""
    return data[128:132] == b"DICM" or (data[:2] in (b"\x02\0", b"\x08\0") and data[3:4] == b"\0")


def _load_bytes(source: Any) -> bytes:
    if isinstance(source, str | os.PathLike):
        data = _read_file(Path(source))
    elif hasattr(source, "read"):
        data = source.read(MAX_BYTES + 1)
    else:
        data = source
    if not isinstance(data, bytes | bytearray | memoryview):
        raise UnreadableFilm(
            f"a {type(data).__name__} is no film: expected a path, bytes, a binary file, "
            "a Pillow image or an array"
        )
    if len(data) > MAX_BYTES:
        raise UnreadableFilm(_TOO_LARGE)
    return bytes(data)


def _read_file(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise NotAPicture("it is a folder" if path.is_dir() else "it is not a regular file")
        if path.stat().st_size > MAX_BYTES:
            with path.open("rb") as file:  # An export's viewer or archive is no broken film.
                is_film = _is_dicom(file.read(132)) or _named_like_a_film(path.name)
            raise (UnreadableFilm if is_film else NotAPicture)(_TOO_LARGE)
        return path.read_bytes()
    except OSError as error:
        raise UnreadableFilm(f"it cannot be opened ({error.strerror})") from None
