import re

import gradio as gr
import httpx
import pytest
from fastapi.openapi.utils import get_openapi
from gradio.routes import App
from gradio_client import Client, handle_file

from lungx_hf.demo.routes import Room
from tests.support import page as driving
from tests.support.films import CLEAR
from tests.support.runs import serving

PASSWORD = "correct hörse"


def routes():
    """Every method and path of Gradio's server, and of the page's own."""
    every = [*App.create_app(gr.Blocks()).routes, *Room(None, None).router().routes]
    paths = get_openapi(title="t", version="1", routes=every)["paths"]
    return [(method.upper(), path) for path, methods in paths.items() for method in methods]


@pytest.mark.filterwarnings("ignore:Duplicate Operation ID")
def test_no_route_gives_a_film_or_a_score_without_the_password(predictor, browser, tmp_path):
    env, log = {"LUNGX_PASSWORD": PASSWORD, "TMPDIR": tmp_path}, tmp_path / "log"
    with (
        log.open("w") as out,
        serving("lungx", "demo", env=env, stdout=out, stderr=out) as (url, _),
    ):
        client = Client(url, auth=("lungx", PASSWORD), verbose=False)
        score = client.predict(handle_file(CLEAR), api_name="/predict")
        assert score == pytest.approx(predictor(CLEAR).probability, rel=1e-4)
        [upload] = tmp_path.rglob(CLEAR.name)
        secrets = [CLEAR.read_bytes()[2000:2100], str(score)[:8].encode()]
        assert secrets[0] in httpx.get(f"{url}/gradio_api/file={upload}", cookies=client.cookies).content  # fmt: skip

        wrong = httpx.post(f"{url}/login", data={"username": "lungx", "password": "wrong"})
        assert wrong.is_client_error and not wrong.cookies
        film = {"path": str(upload), "meta": {"_type": "gradio.FileData"}}
        session, refused = {"session_hash": client.session_hash}, set()
        for method, path in routes():
            values = {"api_name": "predict", "path": upload, "path_or_url": upload} | session
            target = re.sub(r"{(\w+)}", lambda m, own=values: str(own.get(m[1], 0)), path)
            body = {"data": [film], "fn_index": 0} | session
            with httpx.stream(
                method, url + target, params=session, json=body, timeout=20
            ) as answer:
                endless = "event-stream" in answer.headers.get("content-type", "")
                content = next(answer.iter_bytes(), b"") if endless else answer.read()
            assert not any(secret in content for secret in secrets), (method, path)
            refused |= {path} if answer.status_code == 401 else set()
        assert {"/config", "/gradio_api/upload", "/gradio_api/queue/join"} <= refused
        assert {path for _, path in routes() if path.startswith("/room/")} <= refused

        page = browser.new_page()
        page.goto(url)
        page.locator("input[type=text]").fill("lungx")
        page.locator("input[type=password]").fill(PASSWORD)
        page.get_by_role("button", name="Login").click()
        page.wait_for_selector("#one.lx-ready")
        assert driving.probability(driving.upload(page, CLEAR)) == pytest.approx(score, rel=1e-4)
    assert PASSWORD not in log.read_text() and "no login" not in log.read_text()


def test_an_open_page_without_a_password_says_so(monkeypatch, capsys):
    from lungx_hf.demo import server

    monkeypatch.delenv("LUNGX_PASSWORD", raising=False)
    monkeypatch.setattr(server, "_launch", lambda *_: None)
    server.serve(hosted=True)
    assert "no login: set LUNGX_PASSWORD" in capsys.readouterr().err
