"""The page that `make demo` serves, in real Chromium."""

import base64
import csv
import json
import shutil
from io import BytesIO

import numpy as np
import psutil
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from PIL import Image
from playwright.sync_api import expect

from lungx_hf import Predictor
from lungx_hf.explain.explanations import describe
from tests.support import films
from tests.support.browser import chromium
from tests.support.films import CLEAR, PNEUMONIA, borderline
from tests.support.runs import serving

expect.set_options(timeout=45_000)


@pytest.fixture(scope="module")
def server():
    with serving("make", "demo") as started:
        yield started


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, server):
    page, asked = browser.new_page(viewport={"width": 1280, "height": 900}), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(server[0])
    expect(page.locator(".lx-empty")).to_be_visible()
    yield page
    page.close()
    assert not [url for url in asked if not url.startswith((server[0], "data:", "blob:"))]


def upload(page, path):
    if (clear := page.locator("#film").get_by_label("Clear")).count():
        clear.click()
        expect(page.locator(".lx-empty")).to_be_visible()
    page.locator("#film input[type=file]").set_input_files(path)
    expect(page.locator(".lx-result, .lx-problem")).to_be_visible()


def probability(page):
    return float(page.locator(".lx-result").get_attribute("data-probability"))


def overlay(page):
    source = page.locator(".lx-overlay").get_attribute("src")
    return np.asarray(Image.open(BytesIO(base64.b64decode(source.partition(",")[2])))).astype(int)


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name).click()
    assert started.value.suggested_filename.startswith("lungx")  # An upload's may be a patient's.
    return started.value.path()


def test_a_sick_film_is_high_with_an_overlay_and_a_clear_one_low_without(page):
    upload(page, PNEUMONIA)
    assert probability(page) > 0.8 and np.ptp(overlay(page), axis=2).max() > 40
    expect(page.locator(".lx-overlay")).to_be_visible()
    for words in (
        "Above the threshold",
        "does not exclude pneumonia",
        "assumes that 50%",
        "Kermany",
        "Other hospitals",
    ):
        expect(page.locator(".lx-verdict")).to_contain_text(words)
    expect(page.locator(".lx-header")).to_contain_text("not for diagnosis")
    upload(page, CLEAR)
    assert probability(page) < 0.1 and np.ptp(overlay(page), axis=2).max() < 5
    expect(page.locator(".lx-verdict")).to_contain_text("Below the threshold")


def test_dicom_and_16_bit_files_get_the_same_number(page, predictor, tmp_path):
    for path in films.write_forms(tmp_path, borderline()):
        upload(page, path)
        assert probability(page) == pytest.approx(predictor(borderline()).probability, abs=1e-3)


def test_refusals_errors_and_corrections_are_told(page, tmp_path):
    for name, content, words in [
        ("photo.png", films.encode(films.photo()), "photo.png: it does not look like a frontal"),
        ("cut.jpg", CLEAR.read_bytes()[:3000], "cut.jpg: the file is damaged or cut off"),
        ("negative.png", films.encode(255 - borderline()), "Corrected before scoring: inverted"),
    ]:
        (tmp_path / name).write_bytes(content)
        upload(page, tmp_path / name)
        expect(page.locator("#answer")).to_contain_text(words)
        assert page.locator(".lx-result").count() == (name == "negative.png")


def test_an_example_with_each_explanation_and_model(page, predictor):
    page.locator("#examples button").first.click()
    pictures = set()
    for name in predictor.explanations:
        page.get_by_label(describe(name).title).check()
        expect(page.locator(".lx-result")).to_have_attribute("data-explanation", name)
        expect(page.locator("figcaption")).to_contain_text(describe(name).caption)
        pictures.add(overlay(page).tobytes())
    assert len(pictures) == 6
    page.get_by_label("qcsa").first.check()
    expect(page.get_by_label("Attention, block 4")).to_be_visible()
    expect(page.locator(".lx-result")).to_have_attribute("data-explanation", "evidence")
    assert probability(page) == pytest.approx(Predictor("qcsa")(PNEUMONIA).probability, abs=1e-5)
    page.get_by_role("tab", name="Model card").click()
    expect(page.locator("#card")).to_contain_text("It is a QCSA network")


def test_the_slider_and_the_downloads(page):
    upload(page, PNEUMONIA)
    page.get_by_label("Blend between film and overlay").fill("25")
    expect(page.locator(".lx-overlay")).to_have_css("opacity", "0.25")
    assert Image.open(download(page, "Download overlay")).width == 640
    result = download(page, "Download result").read_text()
    assert json.loads(result)["probability"] == probability(page) and PNEUMONIA.stem not in result


@pytest.mark.parametrize("as_folder", [False, True])
def test_a_batch_with_a_broken_file(page, tmp_path, as_folder):
    paths = [
        shutil.copy(PNEUMONIA, tmp_path / "=1+1.png"),
        shutil.copy(CLEAR, tmp_path / "<b>x.png"),
    ]
    paths.append(tmp_path / "broken.dcm")
    paths[-1].write_bytes(films.dicom(films.chest())[:5000])
    page.get_by_role("tab", name="Many films").click()
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a folder" if as_folder else "Choose files").click()
    chooser.value.set_files(tmp_path if as_folder else paths)
    expect(page.locator("#summary")).to_contain_text("1 error")
    expect(page.locator("#table")).to_contain_text("the file is damaged")
    assert page.locator("#table b").count() == 0
    heading = page.get_by_role("columnheader", name="Probability").last
    heading.hover()
    heading.locator(".cell-menu-button").click()
    page.get_by_role("menuitem", name="Sort descending").click()
    expect(page.get_by_role("gridcell").nth(1)).to_have_text("PNEUMONIA")
    with download(page, "Download CSV").open() as file:
        rows = list(csv.DictReader(file))
    assert sorted(row["label"] for row in rows) == ["", "NO_PNEUMONIA", "PNEUMONIA"]
    assert not any(row["file"].startswith("=") for row in rows)


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 380, "height": 800})
    upload(page, PNEUMONIA)
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_the_api_returns_the_unrounded_probability(server, predictor, tmp_path):
    client = Client(server[0], verbose=False)
    answer = client.predict(handle_file(CLEAR), api_name="/predict")
    assert answer == pytest.approx(predictor(CLEAR).probability, rel=1e-4)
    (tmp_path / "note.png").write_text("hello")
    with pytest.raises(AppError, match=r"note\.png: it is not a DICOM"):
        client.predict(handle_file(tmp_path / "note.png"), api_name="/predict")


def test_it_listens_on_loopback_only(server):
    processes = psutil.Process(server[1].pid).children(recursive=True)
    sockets = [socket for process in processes for socket in process.net_connections()]
    assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}


def test_uploads_go_when_the_server_stops_or_else_when_the_next_starts(tmp_path):
    def uploads():
        return [path.name for path in tmp_path.rglob("*.jpeg")]

    for film, stop in ((CLEAR, "kill"), (PNEUMONIA, "terminate")):
        with serving("lungx", "demo", env={"TMPDIR": tmp_path}) as (url, process):
            Client(url, verbose=False).predict(handle_file(film), api_name="/predict")
            assert uploads() == [film.name]
            getattr(process, stop)()
            process.wait(60)
    assert not uploads()
