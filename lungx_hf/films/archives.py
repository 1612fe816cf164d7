"""Reading zip and tar archives in place, within limits. Nothing is unpacked to the disk."""

import bz2
import gzip
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import SEEK_END, BufferedReader, BytesIO
from threading import Lock
from typing import IO, Any, NamedTuple

from ..errors import FilmError, NotAPicture, UnreadableFilm
from .containers import HEAD, inflation_limit, is_gzip, is_tar, is_zip

MAX_ENTRIES = 100_000
_ALWAYS_INFLATED, _GREATEST_RATIO = 256 * 2**20, 20
_LARGEST_LISTING = 32 * 2**20
_WINDOW = 64 * 2**20  # Of a compressed tar, kept for the threads that read it out of order.
_DOCUMENTS = {"[Content_Types].xml", "mimetype", "META-INF/MANIFEST.MF"}
_TOO_MANY = f"the archive is past the limit of {MAX_ENTRIES:,} entries: split it"
_CUT_OFF = "the archive is damaged or cut off: copy or download it again"


class Entry(NamedTuple):
    """`problem` is why it cannot be read."""

    size: int
    info: Any
    problem: str | None = None


class Archive:
    """`problem` is why some or all of the entries are missing. Threads may share an archive."""

    def __init__(self, file: IO[bytes]) -> None:
        self.entries: dict[str, Entry] = {}
        self.problem: FilmError | None = None
        self._copies: dict[str, int] = {}
        self._limit = max(_ALWAYS_INFLATED, _GREATEST_RATIO * file.seek(0, SEEK_END))
        file.seek(0)
        try:
            for name, entry in self._list(file):
                self.entries[self._name(name)] = _judged(name, entry)
        except FilmError as error:
            self.entries, self.problem = {}, error.with_traceback(None)
        except Exception:  # Each decompressor has errors of its own.
            self.problem = UnreadableFilm(_CUT_OFF)
        if not (self.entries or self.problem):
            self.problem = NotAPicture("the archive is empty")

    def open(self, name: str) -> IO[bytes]:
        if problem := self.entries[name].problem:
            raise UnreadableFilm(problem)
        return self._open(self.entries[name])

    def _list(self, file: IO[bytes]) -> Iterator[tuple[str, Entry]]:
        raise NotImplementedError

    def _open(self, entry: Entry) -> IO[bytes]:
        raise NotImplementedError

    def _name(self, stored: str) -> str:
        """A relative path that stays inside, and that no other entry has."""
        parts = ["__" if part == ".." else part for part in _parts(stored)]
        name = first = "/".join(parts) or "_"
        while name in self.entries:
            self._copies[first] = self._copies.get(first, 1) + 1
            name = f"{first} ({self._copies[first]})"
        return name

    def _check(self, entries: int, inflated: int) -> None:
        if entries > MAX_ENTRIES:
            raise UnreadableFilm(_TOO_MANY)
        if inflated > self._limit:
            raise UnreadableFilm(f"the archive inflates past its limit of {self._limit >> 20} MB")


class _Zip(Archive):
    def _list(self, file: IO[bytes]) -> Iterator[tuple[str, Entry]]:
        guarded = _WhileListing(file)
        self._zip = zipfile.ZipFile(guarded)
        guarded.listing = False
        infos = [info for info in self._zip.infolist() if not info.is_dir()]
        if any(info.filename in _DOCUMENTS for info in infos):
            raise NotAPicture("it is a workbook, a document or a program, and no archive of films")
        entries = [Entry(info.file_size, info, _zip_problem(info)) for info in infos]
        if infos and all(info.flag_bits & 1 for info in infos):
            raise UnreadableFilm("the archive is encrypted: unpack it with its password first")
        self._check(len(entries), sum(entry.size for entry in entries if not entry.problem))
        return ((entry.info.filename, entry) for entry in entries)

    def _open(self, entry: Entry) -> IO[bytes]:
        return self._zip.open(entry.info)


class _Tar(Archive):
    def _list(self, file: IO[bytes]) -> Iterator[tuple[str, Entry]]:
        self._stream, self._reading = _decompressed(file), Lock()
        self._passed: dict[int, bytes] | None = None if self._stream is file else {}
        self._members: list[tarfile.TarInfo] = []
        self._next = 0
        with tarfile.TarFile(fileobj=_WhileListing(self._stream)) as tar:
            for count, member in enumerate(tar, 1):
                self._check(count, member.offset_data + member.size)
                if member.isreg() and not member.issparse():
                    self._members.append(member)
                    yield member.name, Entry(member.size, len(self._members) - 1)
                elif not member.isdir():
                    yield member.name, Entry(0, None, "it is a link or a special file")
            # `tarfile` takes a cut between two entries for the end.
            if tar.offset + tarfile.BLOCKSIZE > self._stream.tell():
                raise EOFError

    def _open(self, entry: Entry) -> IO[bytes]:
        with self._reading:
            if self._passed is None:
                return BytesIO(self._read(entry.info))
            if entry.info not in self._passed:  # Going back means inflating from the start.
                oldest = self._members[entry.info].offset_data - _WINDOW
                ahead = range(self._next if self._next <= entry.info else 0, entry.info + 1)
                kept = self._passed if ahead.start else {}
                self._passed = {n: kept[n] for n in kept if self._members[n].offset_data >= oldest}
                for place in ahead:
                    if self._members[place].offset_data >= oldest:
                        self._passed[place] = self._read(place)
                self._next = ahead.stop
            return BytesIO(self._passed[entry.info])

    def _read(self, place: int) -> bytes:
        member = self._members[place]
        self._stream.seek(member.offset_data)
        if len(data := self._stream.read(member.size)) < member.size:
            raise UnreadableFilm(_CUT_OFF)
        return data


class _WhileListing(BufferedReader):
    """Both libraries would read a listing of any size that a header claims."""

    listing = True

    def __init__(self, file: Any) -> None:
        super().__init__(file, 1)

    def read(self, size: int | None = -1) -> bytes:
        if self.listing and (size or 0) > _LARGEST_LISTING:
            raise UnreadableFilm(_TOO_MANY)
        data = super().read(size)
        if self.listing and data.count(b"PK\1\2") > MAX_ENTRIES:
            raise UnreadableFilm(_TOO_MANY)
        return data

    def close(self) -> None:
        """The file is the archive's."""


def open_archive(file: IO[bytes]) -> Archive | None:
    """The archive that the file holds, known by its content. It keeps the file."""
    if is_zip(file.read(HEAD)):
        return _Zip(file)
    with suppress(OSError, EOFError, lzma.LZMAError, zlib.error):
        if is_tar(_decompressed(file).read(HEAD)):
            return _Tar(file)
    return None


def _decompressed(file: IO[bytes]) -> Any:
    file.seek(0)
    head = file.read(6)
    file.seek(0)
    if is_gzip(head):
        return gzip.GzipFile(fileobj=file)
    if head.startswith(b"BZh"):
        return bz2.BZ2File(file)
    return lzma.LZMAFile(file) if head == b"\xfd7zXZ\0" else file


def _parts(name: str) -> list[str]:
    return [part for part in re.split(r"[/\\]", name) if part not in ("", ".")]


def _judged(name: str, entry: Entry) -> Entry:
    if ".." in _parts(name):
        return entry._replace(problem=f"its name, {name!r}, leads out of the archive")
    return entry


def _zip_problem(info: zipfile.ZipInfo) -> str | None:
    if info.flag_bits & 1:
        return "it is encrypted: unpack the archive with its password first"
    # `zipfile` would inflate the other methods without a limit.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return "it is packed by another method than deflate: unpack the archive first"
    if info.file_size > (limit := inflation_limit(info.compress_size)):
        return f"it inflates past its limit of {limit >> 20} MB"
    return None
