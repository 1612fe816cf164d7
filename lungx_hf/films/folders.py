"""Walking users' folders."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _real(path: Path) -> Path:
    """`Path.resolve` raises at links that point at each other."""
    return Path(os.path.realpath(path))


def walk(folder: Path, avoid: Collection[Path] = (), hidden: bool = False) -> Iterator[Path]:
    """Every file below `folder`, in order, following each linked folder once.

    Hidden folders are never entered, and hidden files are listed only on request. A folder that
    cannot be listed is yielded itself, so that it is reported and not lost.
    """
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
                    yield path
            elif not is_hidden(entry.name) and path.resolve() not in seen:
                seen.add(path.resolve())
                yield from visit(path)

    seen.add(folder.resolve())
    return visit(folder)
