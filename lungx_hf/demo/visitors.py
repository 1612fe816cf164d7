"""Each visitor's own films: how many they may keep, and for how long."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from itertools import count, islice
from pathlib import Path, PurePosixPath
from threading import Lock

from ..errors import LungXError
from ..films.archive_paths import forget_archives, listing_of
from ..films.folders import is_hidden, walk
from ..outputs.batch import Input
from ..outputs.rows import Record

_GB = 2**30
_SPARE_DISK = _GB


@dataclass(frozen=True)
class Limits:
    """An upload is what is chosen or dropped at once. A visitor is one tab of a browser."""

    upload_films: int = 2000
    upload_bytes: int = 2 * _GB
    visitor_films: int = 5000
    visitor_bytes: int = 8 * _GB
    idle_seconds: float = 1800

    @property
    def of_an_upload(self) -> str:
        return f"{self.upload_films:,} films and {self.upload_bytes / _GB:.3g} GB"

    @property
    def of_a_visitor(self) -> str:
        return f"{self.visitor_films:,} films and {self.visitor_bytes / _GB:.3g} GB"


class PastLimit(LungXError):
    """An upload that is not taken."""


class Expired(LungXError):
    def __init__(self) -> None:
        super().__init__("The server no longer has this upload. Upload it again.")


class Visitor:
    """`films` is the worklist, and `single` the one film outside it. Both are keyed by id."""

    def __init__(self, parent: Path, limits: Limits) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        self.films: dict[str, Input] = {}
        self.single: dict[str, Input] = {}
        self.records: dict[tuple[str, str], Record] = {}  # By model and film.
        self.last_seen = time.monotonic()
        self._limits, self._lock = limits, Lock()
        self._sizes: dict[Path, int] = {}
        self._names: set[str] = set()

    def __getitem__(self, film: str) -> Input:
        if found := self.films.get(film) or self.single.get(film):
            return found
        raise Expired

    @contextmanager
    def receiving(self, size: int) -> Iterator[Path]:
        """A file for `size` bytes, which is removed unless `keep` or `add` takes it."""
        limits = self._limits
        if size > limits.upload_bytes:
            raise PastLimit(f"it is past the limit of an upload, {limits.of_an_upload}")
        check_disk(self.folder, size)
        with self._lock:
            if sum(self._sizes.values()) + size > limits.visitor_bytes:
                raise self._full()
            path = self.folder / f"{os.urandom(8).hex()}.arriving"
            self._sizes[path] = size
        try:
            yield path
        finally:
            with self._lock:
                self._remove(path)

    def keep(self, arrived: Path, name: str, digest: str) -> str:
        """Replace the single film."""
        with self._lock:
            for old in self.single.values():
                self._remove(Path(old.path))
            film = _film_id("single", digest, name)
            self.single = {film: Input(str(self._settle(arrived)), _plain(name))}
            return film

    def add(self, arrived: Path, name: str, digest: str) -> dict[str, str]:
        """The names, by id, of the films in a file or archive. The same film keeps its id."""
        limits, name, path = self._limits, _plain(name), arrived.with_suffix("")
        if any(map(is_hidden, PurePosixPath(name).parts)):
            return {}
        files = list(islice(walk(arrived), limits.upload_films + 1)) if listing_of(arrived) else []
        if len(files) > limits.upload_films:
            raise PastLimit(f"it is past the limit of an upload, {limits.of_an_upload}")
        inner = [file.relative_to(arrived) for file in files or [arrived]]
        parts = {_film_id(digest, name, str(part)): part for part in inner}
        with self._lock:
            if new := {film: part for film, part in parts.items() if film not in self.films}:
                if len(self.films) + len(new) > limits.visitor_films:
                    raise self._full()
                self._settle(arrived)
            for film, part in new.items():
                shown = self._unique(_plain(f"{name}/{part.as_posix()}"))
                self.films[film] = Input(str(path / part), shown, self.folder)
            return {film: self.films[film].name for film in parts}

    def clear(self) -> None:
        """Empty the worklist, and drop what is still arriving."""
        with self._lock:
            single = {Path(film.path) for film in self.single.values()}
            for path in self._sizes.keys() - single:
                self._remove(path)
            self.films, self.records, self._names = {}, {}, set()

    def _settle(self, arrived: Path) -> Path:
        if arrived not in self._sizes:
            arrived.unlink(missing_ok=True)
            raise Expired
        path = arrived.rename(arrived.with_suffix(""))
        self._sizes[path] = self._sizes.pop(arrived)
        return path

    def _remove(self, path: Path) -> None:
        if self._sizes.pop(path, None) is not None:
            forget_archives()
            path.unlink(missing_ok=True)

    def _unique(self, name: str) -> str:
        numbered = (f"{name} ({number})" if number > 1 else name for number in count(1))
        self._names.add(free := next(each for each in numbered if each not in self._names))
        return free

    def _full(self) -> PastLimit:
        limit = self._limits.of_a_visitor
        return PastLimit(f"the worklist is at its limit of {limit}: empty it to go on")


class Visitors:
    """By the secret that each tab makes up for itself."""

    def __init__(self, folder: Path, limits: Limits) -> None:
        folder.mkdir(exist_ok=True)
        self.limits, self._folder = limits, folder
        self._known: dict[str, Visitor] = {}
        self._lock = Lock()

    def find(self, secret: str, welcome: bool = False) -> Visitor:
        with self._lock:
            if secret not in self._known:
                if not welcome:
                    raise Expired
                self._known[secret] = Visitor(self._folder, self.limits)
            self._known[secret].last_seen = time.monotonic()
            return self._known[secret]

    def expire(self) -> None:
        with self._lock:
            since = time.monotonic() - self.limits.idle_seconds
            idle = [secret for secret, each in self._known.items() if each.last_seen < since]
            gone = [self._known.pop(secret) for secret in idle]
        for visitor in gone:
            forget_archives()
            shutil.rmtree(visitor.folder, ignore_errors=True)


def check_disk(folder: Path, size: int) -> None:
    if shutil.disk_usage(folder).free < size + _SPARE_DISK:
        raise PastLimit("the server's disk is nearly full")


def _film_id(*parts: str) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:24]


def _plain(name: str) -> str:
    """A relative path, as it may name an entry of a downloaded zip."""
    parts = name.encode(errors="backslashreplace").decode().replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", ".", "..")) or "film"
