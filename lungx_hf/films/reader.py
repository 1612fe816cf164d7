"""The one reader: a path, bytes, a file, an image, an array or a dataset becomes a `Film`."""

import os
import sys
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeAlias

import numpy as np
from PIL import Image

from ..errors import FilmError, NotAPicture, UnreadableFilm
from .archive_paths import listing_of, locate, open_file
from .archives import Archive, open_archive
from .containers import HEAD, gunzip, is_dicom, is_gzip, may_be_archive, may_be_film, why_no_film
from .film import Film
from .limits import MAX_BYTES, TOO_MANY_BYTES, Allowance
from .pictures import decode_picture, image_samples
from .pixels import as_picture, to_grey
from .quality import is_false_colour, jpeg_coarseness

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

# A pydicom `Dataset` counts as `ArrayLike`.
FilmSource: TypeAlias = (
    "str | os.PathLike[str] | bytes | IO[bytes] | Image.Image | ArrayLike | Film"
)
_SUFFIXES = (
    ".dcm", ".dicom", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".jp2", ".heic",
)  # fmt: skip
_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")


def read_film(source: FilmSource, name: str | None = None) -> Film:
    """Read a film, or raise a `FilmError` that names it. Files are known by their content."""
    if isinstance(source, Film):
        return source
    if name is None and isinstance(source, str | os.PathLike):
        name = os.fspath(source)
    elif name is None and isinstance(own := getattr(source, "name", None), str):
        name = own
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
    if isinstance(source, getattr(sys.modules.get("pydicom"), "Dataset", ())):
        return _from_dicom(source, name, allowance)
    if hasattr(source, "__array__"):
        return _as_film(np.asarray(source), name)
    try:
        data = _load_bytes(source, allowance)
        if is_gzip(data) and not is_dicom(data):
            data = gunzip(data, allowance)
        if not is_dicom(data):
            samples = decode_picture(data, allowance)
            return _as_film(samples, name, jpeg_coarseness=jpeg_coarseness(data))
    except NotAPicture as error:
        # A file that is named like a film but holds none is broken, not merely something else.
        raise (UnreadableFilm if _named_like_a_film(name) else NotAPicture)(error.cause) from None
    from .dicom import parse_dicom  # Only DICOM files pay for importing pydicom.

    return _from_dicom(parse_dicom(data, allowance), name, allowance)


def _from_dicom(dataset: Any, name: str | None, allowance: Allowance) -> Film:
    from .dicom import decode_dicom

    samples, header, orientation = decode_dicom(dataset, allowance)
    return _as_film(orientation.apply(samples), name, header=header, orientation=orientation)


def _as_film(samples: np.ndarray, name: str | None, **known: Any) -> Film:
    picture = as_picture(samples)
    return Film(to_grey(picture), name, false_colour=is_false_colour(picture), **known)


def _named_like_a_film(name: str | None) -> bool:
    return (name or "").lower().removesuffix(".gz").endswith(_SUFFIXES)


def _load_bytes(source: Any, allowance: Allowance) -> bytes:
    if isinstance(source, str | os.PathLike):
        return _read_file(Path(source), allowance)
    data = source.read(MAX_BYTES + 1) if hasattr(source, "read") else source
    if not isinstance(data, bytes | bytearray | memoryview):
        raise UnreadableFilm(
            f"a {type(data).__name__} is no film: expected a path, bytes, a binary file, "
            "a Pillow image, an array or a pydicom Dataset"
        )
    if len(data) > MAX_BYTES:
        raise UnreadableFilm(TOO_MANY_BYTES)
    if may_be_archive(bytes(data[:HEAD])) and (archive := open_archive(BytesIO(data))):
        return _only_film(archive, allowance)
    return bytes(data)


def _read_file(path: Path, allowance: Allowance) -> bytes:
    try:
        if path.exists() and not path.is_file():
            if path.is_dir():
                next(path.iterdir(), None)  # One that cannot be listed may hold films.
            raise NotAPicture("it is a folder" if path.is_dir() else "it is not a regular file")
        if listing := listing_of(path):
            return _only_film(listing.archive, allowance)
        file, size = open_file(path)
        with file:
            if locate(path):
                return _read_entry(file, size, path.name, allowance)
            if size > MAX_BYTES:  # An export's viewer is no broken film.
                head = file.read(HEAD)
                is_film = is_dicom(head) or _named_like_a_film(path.name)
                raise (UnreadableFilm if is_film else type(why_no_film(head)))(TOO_MANY_BYTES)
            allowance.claim(2 * size)
            return file.read()
    except OSError as error:
        raise UnreadableFilm(f"it cannot be opened ({error.strerror or error})") from None


def _read_entry(file: IO[bytes], size: int, name: str, allowance: Allowance) -> bytes:
    """Only what may be a film is inflated beyond its first bytes."""
    head = file.read(HEAD)
    if may_be_archive(head) and name.lower().endswith(_ARCHIVE_SUFFIXES):
        raise UnreadableFilm("it is an archive inside an archive: unpack the outer one first")
    if not (may_be_film(head) or is_gzip(head)):
        raise why_no_film(head)
    allowance.claim(2 * size)
    return head + file.read(size)


def _only_film(archive: Archive, allowance: Allowance) -> bytes:
    """An archive stands for its film, if it holds just one."""
    if archive.problem:
        raise type(archive.problem)(archive.problem.cause)
    films = []
    for name, entry in archive.entries.items():
        if entry.size > MAX_BYTES:
            raise UnreadableFilm(TOO_MANY_BYTES)
        with suppress(NotAPicture), archive.open(name) as file:
            if not name.upper().endswith("DICOMDIR"):
                films.append(_read_entry(file, entry.size, name, allowance))
        if len(films) > 1:
            raise UnreadableFilm(
                "it is an archive of several films: give it to `lungx predict` or to the page's "
                "Many films, or name one film in it, as in study.zip/folder/film.dcm"
            )
    if not films:
        raise NotAPicture("it is an archive that holds no film")
    return films[0]
