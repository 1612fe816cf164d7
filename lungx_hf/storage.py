"""Writing files so that a kill or a full disk leaves the earlier ones as they were."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .errors import LungXError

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


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise LungXError(f"{path} is damaged: {error}") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which then replaces `path`: all or nothing, even under a kill."""
    with replacing_files(path.parent) as staging:
        yield staging / path.name


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as new:
        new.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def lock_file(path: Path) -> Path:
    return path.with_name(f".{path.name}.lock")


@contextmanager
def only_writer(path: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    try:
        held = FileLock(lock_file(path)).acquire(blocking=False)
    except Timeout:
        raise LungXError(f"another process is writing {path}: choose another name") from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows removes no open file, and its lock does so itself.
                lock_file(path).unlink()


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A folder to fill, whose content appears at `path` only once it is whole."""
    if path.is_file() or any(not p.name.startswith(STAGING_PREFIX) for p in path.glob("*")):
        raise LungXError(f"{path} exists and is not an empty folder: choose another")
    existed = path.exists()
    try:
        with replacing_files(path) as staging:
            yield staging
    finally:
        if not existed and path.exists() and not any(path.iterdir()):
            path.rmdir()
