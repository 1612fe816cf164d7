"""Serving the page: on loopback, with sharing and analytics off, unless asked otherwise."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from hmac import compare_digest
from pathlib import Path
from threading import Event, Thread
from typing import Any

import gradio as gr
from fastapi import Depends
from starlette.requests import HTTPConnection

from ..checkpoints.locating import ModelName
from ..films.limits import MAX_BYTES, TOO_MANY_BYTES
from .models import Models
from .page import build_page, page_assets
from .routes import ERROR_HANDLERS, Room
from .uploads import upload_folder
from .visitors import Limits, PastLimit, Visitors, check_disk

_ENVELOPE = 2**16  # Bytes of a form around its file.
_LOOPBACK = ("127.0.0.1", "localhost", "::1", "[::1]")
Login = Callable[[str, str], bool]


def serve(
    models: Sequence[ModelName] = (),
    *,
    host: str | None = None,
    port: int | None = None,
    share: bool = False,
    film_check: bool = True,
    hosted: bool = False,
    limits: Limits = Limits(),
) -> None:
    """`hosted`, like any outside access, warns visitors that uploads leave their machine."""
    host = host or os.environ.get("GRADIO_SERVER_NAME") or _LOOPBACK[0]
    hosted = hosted or share or host not in _LOOPBACK or "SPACE_ID" in os.environ
    if not (login := _login()) and hosted:
        print(
            "Other machines can open this page, and it has no login: set LUNGX_PASSWORD.",
            file=sys.stderr,
        )
    offered = Models(models, film_check)
    with upload_folder() as folder:
        room = Visitors(folder / "visitors", limits)
        with _expiring(room):
            app = {
                "routes": Room(offered, room).router().routes,
                "exception_handlers": ERROR_HANDLERS,
                "dependencies": [Depends(partial(_check_api_upload, folder))],
            }
            _launch(build_page(offered, limits, hosted), app, host, port, share, login)


@contextmanager
def _expiring(visitors: Visitors) -> Iterator[None]:
    def watch() -> None:
        while not stopped.wait(visitors.limits.idle_seconds / 30):
            visitors.expire()

    stopped = Event()
    Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        stopped.set()


async def _check_api_upload(folder: Path, request: HTTPConnection) -> None:
    """Gradio's own route for uploads limits each file, but not how many one request holds."""
    if request.url.path.endswith("/gradio_api/upload"):
        if (size := int(request.headers.get("content-length", 0))) > MAX_BYTES + _ENVELOPE:
            raise PastLimit(TOO_MANY_BYTES)
        check_disk(folder, size)


def _login() -> Login | None:
    """From the environment, as a flag would show in the list of processes."""
    user, password = os.environ.get("LUNGX_USER") or "lungx", os.environ.get("LUNGX_PASSWORD", "")

    def accepts(name: str, word: str) -> bool:
        return compare_digest(ascii((name, word)), ascii((user, password)))

    return accepts if password else None


def _launch(
    page: gr.Blocks,
    app: dict[str, Any],
    host: str,
    port: int | None,
    share: bool,
    login: Login | None,
) -> None:
    # System fonts, so that opening the page asks nothing of another server.
    theme = gr.themes.Default(
        primary_hue="sky",
        neutral_hue="slate",
        font=["system-ui", "sans-serif"],
        font_mono=["ui-monospace", "monospace"],
    )
    page.launch(
        server_name=host,
        server_port=port,
        share=share,
        auth=login,
        theme=theme,
        app_kwargs=app,
        max_file_size=MAX_BYTES,
        footer_links=["api"],
        ssr_mode=False,
        enable_monitoring=False,
        **page_assets(),
    )
