"""`lungx demo`"""

import click

from . import options


@click.command()
@options.models
@click.option("--host", help="The address to listen on.", show_default="127.0.0.1")
@click.option(
    "--port", type=int, help="The port to listen on.", show_default="7860, or the next free one"
)
@options.flag("--share", "Open a public link through Gradio's servers.")
@options.film_check
def demo(
    models: tuple[str, ...], host: str | None, port: int | None, share: bool, film_check: bool
) -> None:
    """Serve the page. Models that you name are offered before the shipped ones."""
    from ..demo.server import serve

    serve(models, host=host, port=port, share=share, film_check=film_check)
