"""Serving the page: on loopback, with sharing and analytics off, unless asked otherwise."""

import os
from collections.abc import Sequence
from pathlib import Path

import gradio as gr

from ..checkpoints.locating import ModelName
from ..films.limits import MAX_BYTES
from .models import Models
from .page import EXAMPLES, build_page
from .uploads import upload_folder

_LOOPBACK = ("127.0.0.1", "localhost", "::1", "[::1]")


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
    offered = Models(models, film_check)
    with upload_folder():
        _launch(build_page(offered, hosted), host, port, share)


def _launch(page: gr.Blocks, host: str, port: int | None, share: bool) -> None:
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
        theme=theme,
        css=(Path(__file__).parent / "page.css").read_text("utf-8"),
        allowed_paths=[str(path) for path in EXAMPLES],
        max_file_size=MAX_BYTES,
        footer_links=["api"],
        ssr_mode=False,
        enable_monitoring=False,
    )
