"""Many films on the page, in real Chromium. The server's limits are small here."""

import csv
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import httpx
import pydicom
import pytest
from PIL import Image
from playwright.sync_api import expect

from lungx_hf import Predictor
from lungx_hf.data.collections import load_collection
from lungx_hf.demo.visitors import Expired, Limits, Visitors
from lungx_hf.evaluation.evaluate import evaluate
from tests.support import exports, films
from tests.support.films import CLEAR, PNEUMONIA
from tests.support.page import add, download, drop, many_films, probability, settled, upload, visit
from tests.support.runs import serving

PROGRAM = """
from lungx_hf.demo.server import Limits, serve
serve(limits=Limits(60, 8 * 2**20, 70, 12 * 2**20, {idle}))
"""


@pytest.fixture(scope="module")
def disk(tmp_path_factory):
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="module")
def server(disk):
    with serving(sys.executable, "-c", PROGRAM.format(idle=1800), env={"TMPDIR": disk}) as started:
        yield started


@pytest.fixture
def scans(tmp_path):
    for name, content in {
        "a/1.png": CLEAR.read_bytes(),
        "b/1.png": PNEUMONIA.read_bytes(),
        "<b>snap.png": films.encode(films.photo()),
        "broken.dcm": films.dicom(films.chest())[:5000],
        ".DS_Store": b"hidden",
    }.items():
        (path := tmp_path / "scans" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return tmp_path / "scans"


def names(page):
    return page.locator(".lx-file").all_text_contents()


def visitor(url, letter):
    return httpx.Client(base_url=f"{url}/room", headers={"X-Visitor": letter * 32}, timeout=90)


def test_rows_are_told_apart_added_sorted_filtered_and_rescored(page, scans, predictor, tmp_path):
    (scans / "huge.png").write_bytes(bytes(9 * 2**20))
    add(page, scans, 5)
    assert page.locator("#table b").count() == 0
    for name, words in {
        "scans/a/1.png": "nothing flagged",
        "scans/b/1.png": "▲ PNEUMONIA",
        "scans/<b>snap.png": "refused: it does not look like",
        "scans/broken.dcm": "the file is damaged",
        "scans/huge.png": "past the limit of an upload",
    }.items():
        expect(page.get_by_role("option", name=name)).to_contain_text(words)
    entries = {"a/1.jpg": CLEAR.read_bytes(), "b/1.jpg": films.encode(films.borderline())}
    drop(page.locator("#table"), exports.pack(tmp_path / "two.tar.gz", entries))
    expect(page.locator("#summary")).to_contain_text("7 files:")
    assert names(page)[5:] == ["two.tar.gz/a/1.jpg", "two.tar.gz/b/1.jpg"]

    for finding in predictor.findings[:3]:
        page.get_by_label("Sort by").select_option(finding)
        scores = [predictor(tmp_path / n).findings[finding].probability for n in names(page)[:4]]
        assert scores == sorted(scores, reverse=True)
    page.get_by_label("Show").first.select_option("refused")
    assert len(names(page)) == 3
    page.get_by_label("Show").first.select_option("flagged")
    assert "scans/b/1.png" in names(page) and "scans/a/1.png" not in names(page)

    page.locator("#model").select_option("qcsa")
    assert "CARDIOMEGALY" not in page.locator("#table").inner_text()
    expect(page.locator("#summary")).to_contain_text("7 files:")
    rows = {row["file"]: row for row in csv.DictReader(download(page, "Table").open())}
    assert {row["model"] for row in rows.values()} == {"qcsa"} and len(rows) == 6
    expected = Predictor("qcsa")(PNEUMONIA).probability
    assert float(rows["scans/b/1.png"]["probability"]) == pytest.approx(expected, abs=1e-5)
    page.get_by_text("Empty the list").click()
    assert not names(page) and not page.locator("#opened .lx-result").count()


def test_the_keyboard_steps_and_marks_and_the_labels_are_a_label_table(page, tmp_path, predictor):
    (folder := tmp_path / "=scans").mkdir()
    for number, film in enumerate((PNEUMONIA, CLEAR, CLEAR)):
        Image.open(film).rotate(number).save(folder / f"{number}.jpg")
    exports.pack(folder / "more.zip", {"in/3.jpg": PNEUMONIA.read_bytes()})
    add(page, folder, 4)
    page.locator("#table").focus()
    for name, mark, step in zip(names(page), "ynuy", ["ArrowDown", "j", "j", "j"], strict=True):
        panel = settled(page, "#opened")
        expect(panel.locator(".lx-name span")).to_have_text(name)
        assert probability(panel) == pytest.approx(predictor(tmp_path / name).probability, abs=1e-5)
        page.keyboard.press(mark)
        page.keyboard.press(step)
    page.get_by_role("option", name="1.jpg").click()
    page.locator("#marks").get_by_label("EFFUSION").select_option("present")
    page.reload()
    many_films(page)
    expect(page.get_by_role("option", name="1.jpg")).to_contain_text("no PNEUMONIA, EFFUSION")

    for table in (tmp_path / "labels.csv", folder / "labels.csv"):  # Beside the folder, or in it.
        download(page, "Your labels", table)
        assert load_collection(table).table().labels.tolist() == [
            {"PNEUMONIA": 1},
            {"PNEUMONIA": 0, "EFFUSION": 1},
            {"PNEUMONIA": 1},
        ]
    assert "\n=" not in table.read_text()
    result = evaluate(["lungx-mini"], [str(table)], tmp_path / "report")["results"][0]
    assert result["confusion"] == [[1, 0], [0, 2]]


def test_overlays_and_dicom_results(page, scans):
    add(page, scans, 4)
    page.get_by_text("DICOM results").click()
    expect(page.locator("#notice")).to_contain_text("No DICOM film")
    (film := scans.with_name("film.dcm")).write_bytes(exports.film_of(1, True))
    add(page, [film, shutil.copy(film, scans.with_name("copy.dcm"))], 6)
    with ZipFile(download(page, "Overlays")) as overlays:
        drawn = ["copy.dcm", "film.dcm", "scans/a/1.png", "scans/b/1.png"]
        assert sorted(overlays.namelist()) == [f"{name}.overlay.png" for name in drawn]
        assert Image.open(overlays.open("scans/b/1.png.overlay.png")).width == 640
    with ZipFile(download(page, "DICOM results")) as results:
        objects = [pydicom.dcmread(BytesIO(results.read(name))) for name in results.namelist()]
    assert sorted(each.Modality for each in objects) == ["OT", "SR"]
    assert {each.StudyInstanceUID for each in objects} == {pydicom.dcmread(film).StudyInstanceUID}


def test_too_many_films_are_refused_before_any_is_sent(page, tmp_path):
    for number in range(61):
        (tmp_path / f"{number}.png").write_bytes(b"x")
    sent = []
    page.on("request", lambda request: sent.append(request.url))
    many_films(page)
    page.get_by_label("Add a folder").set_input_files(tmp_path)
    expect(page.locator("#notice")).to_contain_text("an upload may hold 60 films")
    assert not [url for url in sent if "upload" in url]


def test_the_server_keeps_its_limits_itself(server, tmp_path):
    def send(name, content):
        return client.post("/upload", params={"name": name}, content=content)

    def packed(count):
        entries = {f"{number}.png": b"x" for number in range(count)}
        return exports.pack(tmp_path / f"{count}.zip", entries).read_bytes()

    client = visitor(server[0], "a")
    assert "limit of an upload" in send("big.png", bytes(9 * 2**20)).text
    assert "limit of an upload" in send("many.zip", packed(61)).text
    assert len(send("some.zip", packed(60)).json()) == 60
    assert "at its limit of 70 films" in send("more.zip", packed(11)).text
    assert list(send("../../1.png", bytes(7 * 2**20)).json().values()) == ["1.png"]
    assert list(send("1.png", b"other").json().values()) == ["1.png (2)"]
    assert send("2.png", bytes(7 * 2**20)).status_code == 413
    client.post("/clear")
    assert send("2.png", bytes(7 * 2**20)).is_success

    for route in ("/room/upload?name=x", "/gradio_api/upload"):  # Before any byte of the body.
        connection = HTTPConnection(server[0].removeprefix("http://"), timeout=20)
        connection.request("POST", route, headers={"Content-Length": 2**40, "X-Visitor": "a" * 32})
        assert connection.getresponse().status == 413


def test_two_visitors_never_see_each_other_s_films(page, browser, server, scans, disk):
    add(page, scans, 4)
    film = page.locator(".lx-row").first.get_attribute("data-id")
    second = visit(browser, server[0])
    add(second, [PNEUMONIA], 1)
    assert names(second) == [PNEUMONIA.name] and len(names(page)) == 4
    assert "scans" not in download(second, "Table").read_text()

    client, question = visitor(server[0], "b"), {"film": film, "model": "lungx-mini"}
    client.post("/upload", params={"name": "own.png"}, content=CLEAR.read_bytes())
    answers = [client.get(route, params=question) for route in ("/reading", "/picture")]
    assert [answer.status_code for answer in answers] == [410] * 2
    assert client.post("/rows", params=question, json=[film]).json() == {film: str(Expired())}
    stored = [path for path in disk.glob("*/visitors/*/*") if path.is_file()]
    assert {httpx.get(f"{server[0]}/gradio_api/file={p}").status_code for p in stored} == {403}


def test_a_single_film_does_not_wait_for_another_s_list(server, tmp_path):
    entries = {f"{number}.jpg": films.encode(films.chest(), "JPEG") for number in range(60)}
    busy, question = visitor(server[0], "c"), {"model": "lungx", "kind": "overlays"}
    archive = exports.pack(tmp_path / "list.zip", entries).read_bytes()
    assert len(busy.post("/upload", params={"name": "list.zip"}, content=archive).json()) == 60
    with ThreadPoolExecutor() as pool:
        long = pool.submit(busy.post, "/archive", params=question)
        for _ in range(3):
            one = visitor(server[0], "d").get("/reading?film=clear-1&model=lungx-mini")
            assert "lx-result" in one.text and not long.done()
        assert long.result().is_success


def test_an_idle_visitor_s_films_are_deleted(tmp_path):
    for idle, kept in ((60, True), (0, False)):
        visitors = Visitors(tmp_path / str(idle), Limits(idle_seconds=idle))
        own = visitors.find("secret", welcome=True)
        with own.receiving(1) as path:
            path.write_bytes(b"x")
            [film] = own.add(path, "film", "digest")
        visitors.expire()
        assert Path(own[film].path).exists() == kept
    with pytest.raises(Expired):
        visitors.find("secret")


def test_after_the_uploads_expire_the_page_asks_for_them_and_keeps_the_marks(browser, tmp_path):
    with serving(sys.executable, "-c", PROGRAM.format(idle=4), env={"TMPDIR": tmp_path}) as (
        url,
        _,
    ):
        page = visit(browser, url)
        panel = upload(page, CLEAR)
        add(page, [PNEUMONIA], 1)
        page.locator("#marks select").first.select_option("present")
        for _ in range(200):
            page.wait_for_timeout(100 if list(tmp_path.glob("*/visitors/*")) else 0)
        page.locator("#model").select_option("qcsa")
        for part in (panel, page.locator("#table"), page.locator("#opened")):
            expect(part).to_contain_text("Upload it again")
        assert f"{PNEUMONIA.name},1" in download(page, "Your labels").read_text()
        add(page, [PNEUMONIA], 1)
        expect(page.locator("#table")).to_contain_text("✎ PNEUMONIA")
        expect(page.locator("#opened .lx-result")).to_be_visible()
