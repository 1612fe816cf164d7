"""The page's layout, and what each control does."""

import html
from contextlib import suppress
from pathlib import Path
from threading import BoundedSemaphore
from typing import Any

import gradio as gr

from ..errors import FilmError
from ..explain.explanations import describe
from ..explain.overlays import draw_film
from ..films.archive_paths import forget_archives, listing_of
from ..films.folders import walk
from ..films.reader import read_film
from ..hub.cards import make_card
from ..inference.predictor import Predictor
from ..inference.results import Prediction
from ..outputs.batch import Input, score_inputs
from . import views
from .models import Models

EXAMPLES = [
    Path(__file__).parent.parent / "examples" / f"{kind}-{number}.jpeg"
    for kind in ("pneumonia", "clear")
    for number in (1, 2)
]
_CREDIT = "Examples: Kermany et al., 2018, CC BY 4.0"
_COLUMNS = {"File": "str", "Result": "str", "Probability": "number", "Note": "str"}
_UPLOAD_SECONDS = 1800
_PARALLEL_FILMS = 4
_scoring = BoundedSemaphore(_PARALLEL_FILMS)  # Each film holds its pixels in memory.
# Gradio's queue would add more to the wait than scoring a film takes.
_AT_ONCE: dict[str, Any] = {"queue": False, "trigger_mode": "always_last"}
_HIDDEN: dict[str, Any] = {"api_visibility": "private"}


def build_page(models: Models, hosted: bool) -> gr.Blocks:
    with suppress(FilmError):
        models.default(EXAMPLES[0])  # So that the first visitor does not wait for the engine.
    expiry = (_UPLOAD_SECONDS // 6, _UPLOAD_SECONDS)
    with gr.Blocks(title="LungX", analytics_enabled=False, delete_cache=expiry) as page:
        gr.HTML(views.header(hosted), padding=False)
        with gr.Tab("One film"):
            model = _one_film(models)
        with gr.Tab("Many films"):
            batch_model = _many_films(models)
        with gr.Tab("Model card"):
            card_model = _card(models)
        choosers = [model, batch_model, card_model]
        for chooser in choosers:  # One choice of model holds on every tab.
            others = [other for other in choosers if other is not chooser]
            chooser.input(None, chooser, others, js="name => [name, name]")
        _api(models)
    return page


def _model_chooser(models: Models) -> gr.Radio:
    return gr.Radio(models.names, value=models.names[0], label="Model")


def _explanations(predictor: Predictor) -> list[tuple[str, str]]:
    return [(describe(name).title, name) for name in predictor.useful_explanations]


def _predict(predictor: Predictor, path: str, explanation: str | None = None) -> Prediction:
    """Errors name the file as its owner knows it, not by the server's path."""
    with _scoring:
        return predictor(read_film(path, Path(path).name), explanation)


def _one_film(models: Models) -> gr.Radio:
    with gr.Row():
        with gr.Column(scale=1, min_width=280, elem_id="inputs"):
            # A File, since gr.Image would turn a 16-bit film white and refuse DICOM.
            film = gr.File(label="Film: DICOM, PNG, JPEG or TIFF", height=170, elem_id="film")
            examples = gr.Gallery(
                [draw_film(read_film(path), 160) for path in EXAMPLES],
                label="Examples",
                show_label=False,
                columns=4,
                height="auto",
                object_fit="cover",
                allow_preview=False,
                interactive=False,
                buttons=[],
                elem_id="examples",
            )
            gr.HTML(f'<p class="lx-small">{_CREDIT}</p>', padding=False)
            model = _model_chooser(models)
            choices = _explanations(models.default)
            explanation = gr.Radio(choices, value=choices[0][1], label="Explanation")
        with gr.Column(scale=3, min_width=300):
            answer = gr.HTML(views.empty(), padding=False, elem_id="answer")

    def show(path: str | None, name: str, wanted: str) -> str:
        if not path:
            return views.empty()
        predictor = models[name]
        try:
            prediction = _predict(
                predictor, path, wanted if wanted in predictor.useful_explanations else None
            )
        except FilmError as error:
            return views.problem(error)
        return views.result(prediction, predictor, Path(path).name)

    def pick(chosen: gr.SelectData) -> str:
        return str(EXAMPLES[chosen.index])

    def offer(name: str, wanted: str) -> gr.Radio:
        known = models[name].useful_explanations
        return gr.Radio(_explanations(models[name]), value=wanted if wanted in known else known[0])

    examples.select(pick, None, film, show_progress="hidden", **_AT_ONCE, **_HIDDEN)
    model.change(offer, [model, explanation], explanation, **_AT_ONCE, **_HIDDEN)
    # One listener for all three, so that a slow answer never replaces a newer one.
    triggers = [film.change, model.change, explanation.input]
    gr.on(triggers, show, [film, model, explanation], answer, **_AT_ONCE, **_HIDDEN)
    return model


def _many_films(models: Models) -> gr.Radio:
    with gr.Row(equal_height=True):
        model = _model_chooser(models)
        files = gr.UploadButton("Choose files", file_count="multiple", variant="primary")
        folder = gr.UploadButton("Choose a folder", file_count="directory")
    summary = gr.HTML(padding=False, elem_id="summary")
    table = gr.Dataframe(
        headers=list(_COLUMNS),
        datatype=list(_COLUMNS.values()),
        column_widths=["30%", "16%", "14%", "40%"],
        interactive=False,
        wrap=True,
        elem_id="table",
    )

    def score(
        paths: list[str], name: str, progress: gr.Progress = gr.Progress()
    ) -> tuple[Any, str]:
        inputs = [
            Input(str(file), file.relative_to(upload.parent).as_posix(), upload.parent)
            for upload in sorted(map(Path, paths), key=lambda upload: upload.name)
            for file in (walk(upload) if listing_of(upload) else [upload])
        ]
        records = []
        for record in score_inputs(models[name], inputs):
            records.append(record)
            progress((len(records), len(inputs)), unit="files")
        forget_archives()
        return [_row(record) for record in records], views.batch_summary(records, models[name])

    for button in (files, folder):
        button.upload(score, [button, model], [table, summary], show_progress_on=table, **_HIDDEN)
    return model


def _row(record: dict[str, Any]) -> list[Any]:
    probability = record["probability"] and round(record["probability"], 3)
    note = (record["message"] or "").removeprefix(f"{record['file']}: ") or record["correction"]
    return [record["file"], record["label"] or record["status"], probability, note or ""]


def _card(models: Models) -> gr.Radio:
    def text(name: str) -> str:
        predictor = models[name]
        return make_card(predictor.folder, predictor.engine.fingerprint, name, plots=False).text

    model = _model_chooser(models)
    card = gr.Markdown(text(models.names[0]), latex_delimiters=[], elem_id="card")
    model.change(text, model, card, **_AT_ONCE, **_HIDDEN)
    return model


def _api(models: Models) -> None:
    def predict(film: str) -> float:
        """The probability of the default model's main finding on one chest film."""
        try:
            return _predict(models.default, film).probability
        except FilmError as error:
            raise gr.Error(html.escape(str(error)), print_exception=False) from None

    film, probability = gr.File(visible=False), gr.Number(visible=False)
    gr.Button(visible=False).click(
        predict, film, probability, api_name="predict", concurrency_limit=_PARALLEL_FILMS
    )
