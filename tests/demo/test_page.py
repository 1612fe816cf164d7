"""One film on the page that `make demo` serves, in real Chromium."""

import json
import random
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import psutil
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from PIL import Image
from playwright.sync_api import expect

from lungx_hf import Predictor
from lungx_hf.checkpoints.locating import SHIPPED
from lungx_hf.demo import views
from lungx_hf.demo.examples import EXAMPLES
from lungx_hf.explain.overlays import heat_layer
from tests.support import exports, films
from tests.support.films import CLEAR, PNEUMONIA, borderline
from tests.support.page import download, drop, picture, probability, screen, settled, upload
from tests.support.runs import serving

named = cache(Predictor)


def colour(panel):
    return np.ptp(screen(panel.locator(".lx-stage"))[12:-12, 12:-12], axis=2).max()


def assert_shows(panel, model, film, finding, view=None):
    """All that is on screen is what `Predictor` gives."""
    result = named(model)(film, view)
    assert panel.locator(".lx-name").inner_text() == f"{model} on {film.name}"
    assert probability(panel) == pytest.approx(result.probability, abs=1e-5)
    for name, own in result.findings.items():
        words = panel.locator(f".lx-finding:has([value={name}])").inner_text()
        assert f"{own.threshold:.0%}" in words and ("▲ Flagged" in words) == own.present
        assert f"{min(max(own.probability, 0.01), 0.99):.0%}" in words
        assert all(place.words in words for place in own.regions)
    chosen = result.findings.get(finding) or result.finding()
    expect(panel.locator("[name=finding]:checked")).to_have_value(chosen.name)
    maps, boxes = panel.locator(".lx-map:visible"), panel.locator(".lx-box:visible")
    assert (maps.count(), boxes.count()) == (chosen.located, len(chosen.regions))
    if chosen.located:
        wanted = np.asarray(heat_layer(chosen.heat).convert("RGBA"))
        assert np.abs(picture(maps).astype(int) - wanted).max() < 8
    stage = panel.locator(".lx-stage").bounding_box()
    for box, place in zip(boxes.all(), chosen.regions, strict=True):
        drawn = box.bounding_box()
        assert (drawn["x"] - stage["x"]) / stage["width"] == pytest.approx(place.box[0], abs=0.01)
        assert drawn["height"] / stage["height"] == pytest.approx(place.box[3], abs=0.01)
    shown = picture(panel.locator(".lx-film"))[..., 0].astype(int)
    assert np.abs(shown - np.asarray(result.picture(max(shown.shape)))[..., 0]).mean() < 3


def test_a_sick_film_is_high_with_an_overlay_and_a_clear_one_low_without(page):
    panel = upload(page, PNEUMONIA)
    assert probability(panel) > 0.8 and colour(panel) > 40
    for words in (
        "Above the threshold",
        "does not exclude a finding",
        "measured on adults only",
        "CARDIOMEGALY",
        "assumes that 50%",
        "Kermany",
        "Other hospitals",
    ):
        expect(panel).to_contain_text(words)
    flags = ["▲" in row for row in panel.locator(".lx-finding").all_inner_texts()[1:]]
    assert flags == sorted(flags, reverse=True) and any(flags) and not all(flags)
    expect(page.locator(".lx-header")).to_contain_text("not for diagnosis")
    drop(panel, CLEAR)
    expect(panel).to_contain_text("Below the threshold")
    assert probability(panel) < 0.1 and colour(panel) < 5
    drop(panel, CLEAR, PNEUMONIA)
    expect(panel).to_contain_text("Add them under Many films")


def test_dicom_16_bit_and_zipped_files_get_the_same_number(page, predictor, tmp_path):
    paths = list(films.write_forms(tmp_path, borderline()))
    paths.append(exports.pack(tmp_path / "one.zip", {"film": paths[0].read_bytes()}))
    expected = predictor(borderline()).probability
    for path in paths:
        assert probability(upload(page, path)) == pytest.approx(expected, abs=1e-3)


def test_refusals_errors_and_corrections_are_told(page, tmp_path):
    for name, content, words in [
        ("<i>.png", films.encode(films.photo()), "<i>.png: it does not look like a frontal"),
        ("cut.jpg", CLEAR.read_bytes()[:3000], "cut.jpg: the file is damaged or cut off"),
        ("empty.png", b"", "empty.png: the file is empty"),
        ("negative.png", films.encode(255 - borderline()), "Corrected before scoring: inverted"),
    ]:
        (tmp_path / name).write_bytes(content)
        expect(upload(page, tmp_path / name)).to_contain_text(words)
        assert page.locator(".lx-result").count() == (name == "negative.png")


def test_after_quick_switches_the_screen_belongs_to_what_is_chosen(page):
    """Half of the answers are held back, so that they arrive out of order."""
    page.evaluate("""() => {
        let calls = 0; const real = fetch;
        window.fetch = (...asked) => real(...asked).then(
            answer => new Promise(done => setTimeout(done, ++calls % 2 * 250, answer)));
    }""")
    chance, paths = random.Random(0), {n: Path(e.film.path) for n, e in EXAMPLES.items()}
    model, other, finding, film = SHIPPED[0], "", None, PNEUMONIA
    upload(page, film)
    for step in range(1, 51):
        match chance.choice(["model", "model", "other", "example", "upload", "finding", "finding"]):
            case "model":
                page.locator("#model").select_option(model := chance.choice(SHIPPED))
            case "other":
                page.locator("#other-model").select_option(other := chance.choice(["", *SHIPPED]))
            case "example":
                page.locator(f"[data-film={(name := chance.choice(list(paths)))}]").click()
                film = paths[name]
            case "upload":
                film = chance.choice(list(paths.values()))
                page.locator("#film input").set_input_files(film)
            case "finding":
                choices = page.locator("#answer [name=finding]")
                finding = choices.evaluate_all(
                    """(all, n) => { const one = all[n % all.length]; one.checked = false;
                        one.click(); return one.value }""",
                    chance.randrange(100),
                )
        if step % 10 == 0:
            page.wait_for_timeout(400)
            assert_shows(settled(page), model, film, finding)
            second = page.locator("#answer .lx-panel").last
            assert_shows(second, other, film, finding) if other else expect(second).to_be_hidden()


def test_each_finding_and_each_view_that_is_offered(page, predictor):
    panel = upload(page, PNEUMONIA)
    for name in predictor.findings:
        panel.locator(f"[value={name}]").check()
        assert_shows(panel, "lungx-mini", PNEUMONIA, name)
    assert panel.locator("option").count() == len(predictor.useful_explanations) > 1
    for view in predictor.useful_explanations:
        panel.get_by_label("View").select_option(view)
        assert_shows(settled(page), "lungx-mini", PNEUMONIA, name, view)
        assert (
            predictor(PNEUMONIA, view).finding().regions == predictor(PNEUMONIA).finding().regions
        )
    page.locator("#model").select_option("lungx")
    offered = settled(page).locator("option").evaluate_all("all => all.map(one => one.value)")
    assert offered == named("lungx").useful_explanations != named("lungx").explanations


def test_a_film_just_over_the_threshold_has_its_place_marked(predictor):
    result = predictor(PNEUMONIA)
    main = result.finding()
    for strength, words in ((0.1, "The boxes mark"), (0, "No place stands out")):
        drawn = ("evidence", main.heat * strength)
        faint = replace(main, _shown=drawn, _placing=drawn)
        shown = views.reading(replace(result, findings={main.name: faint}), predictor, "film")
        assert words in shown and ("lx-box" in shown) == bool(strength)


def test_zoom_pan_window_lungs_and_the_map_slider(page):
    panel = upload(page, PNEUMONIA)
    tools, stage, film = (
        page.locator("#answer .lx-tools"),
        panel.locator(".lx-stage"),
        panel.locator(".lx-film"),
    )
    tools.get_by_label("Map").fill("0")
    upload(page, Path(EXAMPLES["pneumonia-2"].film.path))
    expect(panel.locator(".lx-map:visible")).to_have_css("opacity", "0")
    assert colour(panel) < 5
    tools.get_by_label("Lungs").check()
    assert colour(panel) > 100
    tools.get_by_label("Lungs").uncheck()
    plain = screen(stage).mean()
    tools.get_by_label("Level").fill("25")
    assert screen(stage).mean() > plain + 30
    expect(film).to_have_attribute("data-detail", "full")
    assert (
        film.evaluate("film => film.naturalWidth")
        == Image.open(EXAMPLES["pneumonia-2"].film.path).width
    )

    frame = stage.bounding_box()
    stage.press("+")
    zoomed = film.bounding_box()
    assert zoomed["width"] == pytest.approx(1.5 * frame["width"], abs=1)
    page.mouse.move(frame["x"] + 200, frame["y"] + 200)
    page.mouse.down()
    page.mouse.move(frame["x"] + 240, frame["y"] + 200, steps=4)
    page.mouse.up()
    assert film.bounding_box()["x"] == pytest.approx(zoomed["x"] + 40, abs=2)
    page.mouse.wheel(0, -100)
    page.wait_for_function(
        "film => film.getBoundingClientRect().width > 1.7 * film.offsetWidth",
        arg=film.element_handle(),
    )
    tools.get_by_text("Reset").click()
    assert film.bounding_box() == pytest.approx(frame, abs=1)
    assert screen(stage).mean() == pytest.approx(plain, abs=2)


def test_the_downloads(page):
    panel = upload(page, PNEUMONIA)
    assert np.ptp(np.asarray(Image.open(download(page, "Download overlay"))), axis=2).max() > 40
    result = download(page, "Download result").read_text()
    assert json.loads(result)["probability"] == probability(panel) and PNEUMONIA.stem not in result


def test_it_fits_a_phone_and_the_cards_have_plots(page):
    page.set_viewport_size({"width": 380, "height": 800})
    expect(page.locator("#examples")).to_contain_text("A child with pneumonia")
    page.locator("#other-model").select_option("qcsa")
    upload(page, PNEUMONIA).locator("summary").click()
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    page.get_by_role("tab", name="Model cards").click()
    plots = page.locator(".lx-card img:visible")
    expect(plots).to_have_count(2)
    assert plots.evaluate_all("all => all.every(plot => plot.naturalWidth > 300)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    page.get_by_role("tab", name="qcsa").click()
    expect(page.locator(".lx-card:visible").first).to_contain_text("It is a QCSA network")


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
