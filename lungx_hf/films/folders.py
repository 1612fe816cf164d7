"""Walking users' folders and archives."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from .archive_paths import ArchivePath, listing_of, locate
from .dicom_headers import is_dicomdir, listed_files

_PICTURES = (".png", ".jpg", ".jpeg", ".dcm")  # Not worth opening to see if they are archives.


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _real(path: Path) -> Path:
    """`Path.resolve` raises at links that point at each other."""
    return Path(os.path.realpath(path))


def walk(folder: Path, avoid: Collection[Path] = (), hidden: bool = False) -> Iterator[Path]:
    """Every file below `folder` and in its archives, in order, following each linked folder once.

    Hidden folders are never entered, and hidden files are listed only on request. A folder that
    cannot be listed is yielded itself, so that it is reported and not lost. So is such an archive.
    """
    if listing_of(folder) or locate(folder):
        return _entries(folder, hidden)
    seen = {_real(path) for path in avoid}
    avoided = {path.name for path in seen}

    def visit(current: Path) -> Iterator[Path]:
        try:
            entries = sorted(os.scandir(current), key=lambda entry: entry.name)
        except OSError:
            yield current
            return
        for entry in entries:
            path = current / entry.name
            if not (path.is_dir() if entry.is_symlink() else entry.is_dir()):
                written = entry.name in avoided and _real(path) in seen
                if not written and (hidden or not is_hidden(entry.name)):
                    plain = entry.name.lower().endswith(_PICTURES) or is_hidden(entry.name)
                    yield from [path] if plain or not listing_of(path) else _entries(path, hidden)
            elif not is_hidden(entry.name) and path.resolve() not in seen:
                seen.add(path.resolve())
                yield from visit(path)

    seen.add(folder.resolve())
    return visit(folder)


def files_of(path: Path, avoid: Collection[Path] = (), hidden: bool = False) -> Iterator[Path]:
    """The files that a folder, an archive or a DICOMDIR stands for. Any other is itself."""
    if is_dicomdir(path):
        return listed_files(path)
    return walk(path, avoid, hidden) if ArchivePath(path).is_dir() else iter([path])


def _entries(folder: Path, hidden: bool) -> Iterator[Path]:
    """In the archive's own order, as a compressed tar can only be read forwards."""
    found = ArchivePath(folder).inside()
    assert found
    _, listing, inner = found
    prefix = "" if inner == "." else f"{inner}/"
    for name in listing.archive.entries:
        *folders, last = name.removeprefix(prefix).split("/")
        shown = not any(map(is_hidden, folders)) and (hidden or not is_hidden(last))
        if name.startswith(prefix) and shown:
            yield folder.joinpath(*folders, last)
    if listing.archive.problem and not prefix:
        yield folder
