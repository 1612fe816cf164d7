"""The one reader: a path, bytes, a file object, a Pillow image or an array becomes a `Film`."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..errors import FilmError, NotAPicture, UnreadableFilm
from .containers import HEAD, gunzip, is_dicom, is_gzip, why_no_film
from .film import Film
from .limits import MAX_BYTES, TOO_MANY_BYTES, Allowance
from .pictures import decode_picture, image_samples
from .pixels import as_picture, to_grey
from .quality import is_false_colour, jpeg_coarseness

_SUFFIXES = (
    ".dcm", ".dicom", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".jp2", ".heic",
)  # fmt: skip


def read_film(source: Any, name: str | None = None) -> Film:
    """Read a film, or raise a `FilmError` that names it. Files are known by their content."""
    if isinstance(source, Film):
        return source
    if name is None and isinstance(source, str | os.PathLike):
        name = os.fspath(source)
    elif name is None and isinstance(getattr(source, "name", None), str):
        name = source.name
    with Allowance() as allowance:
        try:
            return _read(source, name, allowance)
        except FilmError as error:
            kind, cause = type(error), error.cause
        except Exception as error:  # Decoders meet damaged files with errors of every type.
            detail = " ".join(str(error).split())[-200:] or type(error).__name__
            kind, cause = UnreadableFilm, f"the file is damaged or cut off ({detail})"
    # A new error, as the first one's traceback would keep the pixels alive.
    raise kind(cause, name)


def _read(source: Any, name: str | None, allowance: Allowance) -> Film:
    if isinstance(source, Image.Image):
        return _as_film(image_samples(source, allowance), name)
    if hasattr(source, "__array__"):
        return _as_film(np.asarray(source), name)
    data = _load_bytes(source, allowance)
    try:
        if is_gzip(data) and not is_dicom(data):
            data = gunzip(data, allowance)
        if not is_dicom(data):
            samples = decode_picture(data, allowance)
            return _as_film(samples, name, jpeg_coarseness=jpeg_coarseness(data))
    except NotAPicture as error:
        # A file that is named like a film but holds none is broken, not merely something else.
        raise (UnreadableFilm if _named_like_a_film(name) else NotAPicture)(error.cause) from None
    from .dicom import decode_dicom  # Only DICOM files pay for importing pydicom.

    samples, header, orientation = decode_dicom(data, allowance)
    return _as_film(orientation.apply(samples), name, header=header, orientation=orientation)


def _as_film(samples: np.ndarray, name: str | None, **known: Any) -> Film:
    picture = as_picture(samples)
    return Film(to_grey(picture), name, false_colour=is_false_colour(picture), **known)


def _named_like_a_film(name: str | None) -> bool:
    return (name or "").lower().removesuffix(".gz").endswith(_SUFFIXES)


def _load_bytes(source: Any, allowance: Allowance) -> bytes:
    if isinstance(source, str | os.PathLike):
        data = _read_file(Path(source), allowance)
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
        raise UnreadableFilm(TOO_MANY_BYTES)
    return bytes(data)


def _read_file(path: Path, allowance: Allowance) -> bytes:
    try:
        if path.exists() and not path.is_file():
            if path.is_dir():
                next(path.iterdir(), None)  # One that cannot be listed may hold films.
            raise NotAPicture("it is a folder" if path.is_dir() else "it is not a regular file")
        if (size := path.stat().st_size) > MAX_BYTES:
            with path.open("rb") as file:  # An export's viewer or archive is no broken film.
                head = file.read(HEAD)
            is_film = is_dicom(head) or _named_like_a_film(path.name)
            raise (UnreadableFilm if is_film else type(why_no_film(head)))(TOO_MANY_BYTES)
        allowance.claim(2 * size)
        return path.read_bytes()
    except OSError as error:
        raise UnreadableFilm(f"it cannot be opened ({error.strerror})") from None
