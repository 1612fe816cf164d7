"""The folder of visitors' uploads, which does not outlive the server."""

import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

_PREFIX, _LOCK, _VARIABLE = "lungx-uploads-", ".in-use", "GRADIO_TEMP_DIR"


@contextmanager
def upload_folder() -> Iterator[Path]:
    """A private folder for this server. Those of servers that were killed are removed first."""
    configured, system = os.environ.get(_VARIABLE), tempfile.gettempdir()
    parent = Path(configured or system).absolute()
    parent.mkdir(parents=True, exist_ok=True)
    for lock in parent.glob(f"{_PREFIX}*/{_LOCK}"):
        with suppress(Timeout, OSError), FileLock(lock, blocking=False):
            shutil.rmtree(lock.parent, ignore_errors=True)
    with ExitStack() as stack:
        folder = tempfile.mkdtemp(prefix=_PREFIX, dir=parent)
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        stack.enter_context(FileLock(Path(folder, _LOCK)))
        _end_on_signals(stack)
        # Gradio receives an upload in the system's temporary folder, and then moves it to its own.
        # It serves any file in its own to whoever knows the path, so visitors' films lie beside it.
        os.environ[_VARIABLE], tempfile.tempdir = str(Path(folder, "api")), folder
        try:
            yield Path(folder)
        finally:
            os.environ[_VARIABLE], tempfile.tempdir = configured or "", system


def _end_on_signals(stack: ExitStack) -> None:
    """A service manager's SIGTERM and a closed terminal's SIGHUP act as Ctrl-C does."""
    if threading.current_thread() is threading.main_thread():
        for name in ("SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)
            if number and signal.getsignal(number) == signal.SIG_DFL:  # nohup ignores SIGHUP.
                signal.signal(number, signal.default_int_handler)
                stack.callback(signal.signal, number, signal.SIG_DFL)
