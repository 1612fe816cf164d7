"""Overlays as files, which never replace another."""

import filecmp
import os
import re
from itertools import count
from pathlib import Path
from threading import Lock
from uuid import uuid4

from PIL import Image

from ..films.archive_paths import locate

OVERLAY_SUFFIX = ".overlay.png"
_LONGEST_NAME = 230  # Bytes; file systems allow 255 with the suffix.
_naming = Lock()


class Overlays:
    """A resumed run meets overlays that the stopped one drew ahead of its rows, and keeps them."""

    def __init__(self, folder: Path, resuming: bool = False) -> None:
        self._folder, self._resuming = folder, resuming

    def has(self, film: Path, found_in: Path | None) -> bool:
        stem = self._stem(film, found_in)
        return stem.with_name(stem.name + OVERLAY_SUFFIX).exists()

    def save(self, overlay: Image.Image, film: Path, found_in: Path | None) -> None:
        stem = self._stem(film, found_in)
        stem.parent.mkdir(parents=True, exist_ok=True)
        partial = stem.with_name(f".{uuid4().hex}.partial")
        try:
            overlay.save(partial, "PNG", compress_level=1)
            for number in count(1):
                path = stem.with_name(stem.name + f"-{number}" * (number > 1) + OVERLAY_SUFFIX)
                if _take_name(partial, path) or (
                    self._resuming and filecmp.cmp(partial, path, False)
                ):
                    return
        finally:
            partial.unlink(missing_ok=True)

    def _stem(self, film: Path, found_in: Path | None) -> Path:
        """Under the film's own subfolders. Those inside an archive become part of the name."""
        if inside := locate(film):
            film = inside[0].with_name(inside[0].name + "_" + re.sub(r"[^\w.-]", "_", inside[2]))
        below = found_in and film.is_relative_to(found_in)
        path = self._folder / (film.relative_to(found_in) if found_in and below else film.name)
        return path.with_name(os.fsencode(path.name)[-_LONGEST_NAME:].decode(errors="ignore"))


def _take_name(whole: Path, name: Path) -> bool:
    try:
        name.hardlink_to(whole)  # Unlike a rename, this fails where the name is taken.
    except FileExistsError:
        return False
    except OSError:  # Memory sticks and some shares have no links.
        with _naming:
            if name.exists():
                return False
            whole.rename(name)
    return True
