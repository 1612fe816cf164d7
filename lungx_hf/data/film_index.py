"""Finding the file that a table's row names."""

import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PurePosixPath

from ..errors import LungXError
from ..films.archive_paths import locate
from ..films.folders import walk


class FilmIndex:
    """Finds a film by its path, or else by the end of its path in any case, extension optional."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in walk(self.root):
            for key in {_fold(path.name), _fold(path.stem)}:
                index[key].append(path)
        return index

    def find(self, name: str) -> Path | None:
        named = PurePosixPath(name.replace("\\", "/"))
        if name and (self.root / named).is_file():
            return self.root / named
        folders = [_fold(part) for part in named.parent.parts]
        candidates = [
            path for path in self._by_name.get(_fold(named.name), []) if self._agrees(path, folders)
        ]
        # A zip beside the films is most often their copy.
        candidates = [path for path in candidates if not locate(path)] or candidates
        if len(candidates) > 1:
            raise LungXError(f"{name!r} could be {candidates[0]} or {candidates[1]}: give its path")
        return candidates[0] if candidates else None

    def _agrees(self, path: Path, folders: list[str]) -> bool:
        """One path ends with the other, so a name never matches a film in another folder."""
        actual = [_fold(part) for part in path.parent.relative_to(self.root).parts]
        return all(a == b for a, b in zip(reversed(actual), reversed(folders), strict=False))


def _fold(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
