"""`lungx demo`"""

from typing import Annotated

import typer

from .options import FilmCheck, Models


def demo(
    models: Models = None,
    host: Annotated[
        str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[int | None, typer.Option(show_default="7860, or the next free one")] = None,
    share: Annotated[
        bool, typer.Option("--share", help="Open a public link through Gradio's servers.")
    ] = False,
    film_check: FilmCheck = True,
) -> None:
    """Serve the page. Models that you name are offered before the shipped ones."""
    from ..demo.server import serve

    serve(models or [], host=host, port=port, share=share, film_check=film_check)
