"""Serving the page: on loopback, with sharing and analytics off, unless asked otherwise."""

import os
import sys
from collections.abc import Callable, Sequence
from hmac import compare_digest
from pathlib import Path

import gradio as gr

from ..checkpoints.locating import ModelName
from ..films.limits import MAX_BYTES
from .models import Models
from .page import EXAMPLES, build_page
from .uploads import upload_folder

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
    with upload_folder():
        _launch(build_page(offered, hosted), host, port, share, login)


def _login() -> Login | None:
    """From the environment, as a flag would show in the list of processes."""
    user, password = os.environ.get("LUNGX_USER") or "lungx", os.environ.get("LUNGX_PASSWORD", "")

    def accepts(name: str, word: str) -> bool:
        return compare_digest(ascii((name, word)), ascii((user, password)))

    return accepts if password else None


def _launch(page: gr.Blocks, host: str, port: int | None, share: bool, login: Login | None) -> None:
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
        css=(Path(__file__).parent / "page.css").read_text("utf-8"),
        allowed_paths=[str(path) for path in EXAMPLES],
        max_file_size=MAX_BYTES,
        footer_links=["api"],
        ssr_mode=False,
        enable_monitoring=False,
    )
