"""Paths that lead into archives, as `study.zip/folder/film.dcm` does."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from io import BytesIO
from pathlib import Path, PurePosixPath
from threading import Lock
from typing import IO, Any, Self

from ..errors import FilmError, LungXError, UnreadableFilm
from .archives import Archive, open_archive
from .containers import HEAD, may_be_archive
from .limits import MAX_BYTES, TOO_MANY_BYTES

_opening = Lock()


class Listing:
    """An open archive, and the folders that its entries' names imply."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive

    @cached_property
    def folders(self) -> dict[str, dict[str, None]]:
        children: dict[str, dict[str, None]] = {".": {}}
        for name in self.archive.entries:
            for path in (entry := PurePosixPath(name), *entry.parents[:-1]):
                children.setdefault(str(path.parent), {})[path.name] = None
        return children

    @cached_property
    def places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.archive.entries)}


def listing_of(path: Path) -> Listing | None:
    """The archive in this file, or None if it is anything else."""
    with suppress(OSError):
        if os.path.isfile(path):  # noqa: PTH113 (An ArchivePath's own answer would differ.)
            with Path(path).open("rb") as file:
                if not may_be_archive(file.read(HEAD)):
                    return None
                status = os.fstat(file.fileno())
            with _opening:  # A forked process must not share its parent's place in the file.
                return _open(str(path), status.st_ino, status.st_ctime_ns, os.getpid())
    return None


@lru_cache(4)
def _open(path: str, *_stamp: int) -> Listing | None:
    file = Path(path).open("rb", buffering=0)  # noqa: SIM115 (The archive keeps it.)
    if archive := open_archive(file):
        return Listing(archive)
    file.close()
    return None


def forget_archives() -> None:
    """An open archive keeps its bytes on the disk, even once its file is deleted."""
    _open.cache_clear()


def locate(path: Path) -> tuple[Path, Listing, str] | None:
    """The archive's file and listing, and the name in it, if the path leads into one."""
    file = None if os.path.lexists(path) else next(filter(os.path.lexists, path.parents), None)
    if file is None or not (listing := listing_of(file)):
        return None
    return Path(file), listing, path.relative_to(file).as_posix()


def open_file(path: Path) -> tuple[IO[bytes], int]:
    """A file on the disk or in an archive, and its size."""
    if not (inside := locate(path)):
        return Path(path).open("rb"), Path(path).stat().st_size
    _, listing, name = inside
    if name not in listing.archive.entries:
        raise UnreadableFilm("the archive holds no such file")
    if (size := listing.archive.entries[name].size) > MAX_BYTES:
        raise UnreadableFilm(TOO_MANY_BYTES)
    return listing.archive.open(name), size


def on_disk(path: Path) -> Path:
    """The file itself, or the archive that holds it."""
    return inside[0] if (inside := locate(path)) else path


def place_in_archive(path: Path) -> tuple[str, int]:
    """Sorted by this, the films of an archive are read in one pass."""
    inside = locate(path)
    return (str(inside[0]), inside[1].places.get(inside[2], 0)) if inside else ("", 0)


class ArchivePath(type(Path())):  # type: ignore[misc]
    """A path for which an archive is a folder, so that any layout can be read from one."""

    def inside(self) -> tuple[Path, Listing, str] | None:
        listing = listing_of(self)
        return (Path(self), listing, ".") if listing else locate(self)

    def is_dir(self) -> bool:
        return found[2] in found[1].folders if (found := self.inside()) else Path(self).is_dir()

    def is_file(self) -> bool:
        found = self.inside()
        return found[2] in found[1].archive.entries if found else Path(self).is_file()

    def iterdir(self) -> Iterator[Self]:
        found = self.inside()
        names = found[1].folders[found[2]] if found else (p.name for p in Path(self).iterdir())
        return (self / name for name in names)

    def glob(self, *_: Any, **__: Any) -> Any:
        """Only Parquet files are found so, and those are not read in place."""
        return iter(())

    def open(self, *_: Any, **__: Any) -> Any:
        try:
            file, size = open_file(self)
            with file:
                return BytesIO(file.read(size))
        except Exception as error:  # Each decompressor has errors of its own.
            cause = error.cause if isinstance(error, FilmError) else f"it is damaged ({error})"
            raise LungXError(f"{self}: {cause}") from None
