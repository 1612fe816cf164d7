"""Writing several files so that a kill or a full disk leaves the earlier ones as they were."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

STAGING_PREFIX = ".lungx-staging-"


@contextmanager
def replacing_files(folder: Path) -> Iterator[Path]:
    """A folder to fill. Once it is whole, its files replace those of the same names."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=STAGING_PREFIX, dir=folder) as name:
        staging = Path(name)
        yield staging
        files = [path for path in staging.rglob("*") if path.is_file()]
        (staging / ".mode").touch()  # safetensors ignores the umask, which this file obeys.
        mode = (staging / ".mode").stat().st_mode
        for path in files:
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        # A config goes last, so that half a checkpoint is never taken for a whole one.
        for path in sorted(files, key=lambda path: path == staging / "config.json"):
            target = folder / path.relative_to(staging)
            target.parent.mkdir(parents=True, exist_ok=True)
            private = target.is_file() and target.suffix != ".safetensors"  # As its owner set it.
            path.chmod(target.stat().st_mode if private else mode)
            path.replace(target)
