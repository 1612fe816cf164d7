"""Small real models, and real processes."""

import os
import socket
import subprocess
import sys
import textwrap
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import yaml

from tests.support.films import ROOT

ARCHITECTURES = ["lungx", "qcsa", "baseline"]
_MINI = {
    "image_size": 64,
    "backbone": "efficientnet_b0.ra_in1k",
    "transformer": "deit_tiny_patch16_224.fb_in1k",
    "fusion_width": 16,
    "patch_size": 2,
    "hidden_size": 192,
    "num_heads": 3,
    "depth": 2,
}
TINY = {
    "lungx": _MINI,
    "qcsa": {"image_size": 64, "stem_width": 8, "widths": [8, 16, 16, 32]},
    "baseline": {"image_size": 64, "backbone": "mobilenetv4_conv_small.e2400_r224_in1k"},
}
ENVIRONMENT = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
NO_PACKAGE = "import sys; sys.modules['lungx_hf'] = None\n"
NO_NETWORK = """
import os, sys
def _offline(event, args):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print("used the network:", args, file=sys.stderr, flush=True)
        os._exit(9)
sys.addaudithook(_offline)
"""


def tiny_recipe(architecture, **changes):
    from lungx_hf.training.recipe import Recipe

    fields = {"architecture": architecture, "model": TINY[architecture], "batch_size": 8}
    fields |= {"epochs": 2, "films_per_epoch": 24, "validation_fraction": 0.25}
    return Recipe(**fields | changes)


def write_recipe(path, architecture, **changes):
    path.write_text(yaml.safe_dump(tiny_recipe(architecture, **changes).model_dump(mode="json")))
    return path


def train_tiny(architecture, data, folder, resume=False, **changes):
    from lungx_hf.training.run import train

    train(tiny_recipe(architecture, **changes), [str(data)], folder, resume)
    return folder


def weights(folder):
    from safetensors.torch import load_file

    return load_file(folder / "model.safetensors")


def same_weights(first, second):
    return all(values.equal(weights(second)[name]) for name, values in weights(first).items())


@contextmanager
def dying(monkeypatch, owner, name, allowed):
    """The block is interrupted when it calls this function once more than allowed."""
    real, calls = getattr(owner, name), iter(range(allowed))

    def counted(*args, **kwargs):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return real(*args, **kwargs)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(owner, name, counted)
        yield


@contextmanager
def disk_with_room_for(size):
    """No file may grow past `size` bytes."""
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def start(command, cwd=ROOT, env=None, **options):
    env = os.environ | ENVIRONMENT | {key: str(value) for key, value in (env or {}).items()}
    return subprocess.Popen([str(word) for word in command], cwd=cwd, env=env, text=True, **options)


def run(*command, check=True, **options):
    pipe = subprocess.PIPE
    with start(command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, **options) as process:
        try:
            out, err = process.communicate(timeout=600)
        finally:
            stop(process)
    assert not check or process.returncode == 0, f"{out[-2000:]}\n{err[-4000:]}"
    return subprocess.CompletedProcess(command, process.returncode, out, err)


def python(code, *arguments, prelude="", **options):
    return run(sys.executable, "-c", prelude + textwrap.dedent(code), *arguments, **options)


def stop(process):
    """Kill a process that a test started, and its children."""
    if process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
        process.kill()
    process.wait()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def serving(*command, env=None, **options):
    """Run a command that serves the page; yields its address and its process."""
    port = free_port()
    process = start(command, env={"GRADIO_SERVER_PORT": port} | (env or {}), **options)
    url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 300
    try:
        while True:
            assert process.poll() is None and time.monotonic() < deadline, "the page did not start"
            with suppress(OSError), urllib.request.urlopen(url, timeout=30):
                break
            time.sleep(0.3)
        yield url, process
    finally:
        stop(process)
