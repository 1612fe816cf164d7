"""The page's frame: its tabs, the model cards and the API. Its script fills the first two tabs."""

import html
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import gradio as gr

from ..errors import FilmError
from ..hub.cards import card_plots, make_card
from ..outputs.batch import Input
from ..outputs.data_uris import data_uri
from . import views
from .examples import EXAMPLES
from .models import PARALLEL_FILMS, Models
from .visitors import Limits

_SCRIPTS = ("viewer.js", "reader.js", "worklist.js", "room.js")


def page_assets() -> dict[str, str]:
    """For `launch`. The scripts share one scope."""
    style, *scripts = (
        (Path(__file__).parent / name).read_text("utf-8") for name in ("page.css", *_SCRIPTS)
    )
    return {"css": style, "head": f"<script>(() => {{\n{''.join(scripts)}}})()</script>"}


def build_page(models: Models, limits: Limits, hosted: bool) -> gr.Blocks:
    with suppress(FilmError):  # So that the first visitor does not wait for the engine.
        models.read(models.names[0], next(iter(EXAMPLES.values())).film)
    expiry = (max(1, round(limits.idle_seconds / 6)), round(limits.idle_seconds))
    part = partial(gr.HTML, padding=False, apply_default_css=False, js_on_load=None)
    with gr.Blocks(title="LungX", analytics_enabled=False, delete_cache=expiry) as page:
        part(views.header(models.names, hosted))
        with gr.Tab("One film"):
            part(views.one_film(limits), js_on_load="lungx.oneFilm(element.querySelector('.lx'))")
        with gr.Tab("Many films"):
            start = "lungx.manyFilms(element.querySelector('.lx'))"
            part(views.many_films(limits), js_on_load=start)
        with gr.Tab("Model cards") as cards:
            _cards(models, cards)
        _api(models)
    return page


def _cards(models: Models, tab: gr.Tab) -> None:
    """Each card has its own place, and is made when it is first looked at."""

    @cache
    def text(name: str) -> str:
        folder, weights = models[name].folder, models[name].engine.fingerprint
        card = str(make_card(folder, weights, name).text)
        for path, png in card_plots(folder, weights, name).items():
            card = card.replace(f"]({path})", f"]({data_uri('image/png', png)})")
        return card

    for name in models.names:
        with gr.Tab(name) as own:
            card = gr.Markdown("Loading…", latex_delimiters=[], elem_classes="lx-card")
        shown = [own.select, tab.select] if name == models.names[0] else [own.select]
        gr.on(shown, partial(text, name), None, card, api_visibility="private")


def _api(models: Models) -> None:
    def predict(film: str) -> float:
        """The probability of the default model's main finding on one chest film."""
        try:
            return models.read(models.names[0], Input(film, Path(film).name)).probability
        except FilmError as error:
            raise gr.Error(html.escape(str(error)), print_exception=False) from None

    film, probability = gr.File(visible=False), gr.Number(visible=False)
    gr.Button(visible=False).click(
        predict, film, probability, api_name="predict", concurrency_limit=PARALLEL_FILMS
    )
