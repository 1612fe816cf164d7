"""Installed outside the checkout, with the network off."""

import json
import re
import shutil
import subprocess
import sys
import textwrap
import zipfile

import pytest
from gradio_client import Client, handle_file
from huggingface_hub import SpaceCard
from pydicom import dcmread

from lungx_hf.hub.space import write_space
from tests.support.browser import chromium
from tests.support.exports import film_of
from tests.support.films import PNEUMONIA, ROOT
from tests.support.page import visit
from tests.support.runs import NO_NETWORK, python, run, serving

PIP = [sys.executable, "-m", "pip", "--quiet"]
ALONE = ["--no-deps", "--no-build-isolation", "--no-index"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("wheel"), tmp_path_factory.mktemp("source")
    shutil.copytree(ROOT / "lungx_hf", source / "lungx_hf")  # Building litters its folder.
    for name in ("pyproject.toml", "requirements.txt", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    run(*PIP, "wheel", *ALONE, "--wheel-dir", folder, source)
    return next(folder.iterdir())


def test_the_wheel_is_whole_and_small(wheel):
    packed = {entry.filename: entry.file_size for entry in zipfile.ZipFile(wheel).infolist()}
    source = [p for p in (ROOT / "lungx_hf").rglob("*") if p.is_file() and p.suffix != ".pyc"]
    assert {path.relative_to(ROOT).as_posix() for path in source} <= packed.keys()
    assert wheel.stat().st_size < 100e6 and max(packed.values()) < 50e6


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_writes_dicom_results_and_serves_the_page(origin, wheel, tmp_path):
    if origin == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    requirement = wheel if origin == "wheel" else f"git+{ROOT.as_uri()}"
    run(*PIP, "install", *ALONE, "--target", tmp_path / "site", requirement)
    code = """
        import lungx_hf.cli
        assert lungx_hf.cli.__file__.startswith(os.getcwd())
        lungx_hf.cli.main()
    """
    env = {"PYTHONPATH": tmp_path / "site", "HF_HOME": tmp_path / "empty"}
    (tmp_path / "film").write_bytes(film_of(1, sick=True))
    arguments = ["predict", "--json", "film", "--dicom", "results"]
    done = python(code, *arguments, prelude=NO_NETWORK, cwd=tmp_path, env=env)
    assert json.loads(done.stdout)["label"] == "PNEUMONIA"
    assert {dcmread(path).Modality for path in tmp_path.glob("results/*")} == {"OT", "SR"}
    program = [sys.executable, "-c", "import os" + textwrap.dedent(code), "demo"]
    with serving(*program, cwd=tmp_path, env=env) as (url, _), chromium() as browser:
        (page := visit(browser, url)).locator("#examples button").first.click()
        assert float(page.locator(".lx-result").get_attribute("data-probability")) > 0.8


def test_a_checkout_for_windows_keeps_the_exports_current():
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    path = next(ROOT.glob("lungx_hf/*/qcsa/config.json")).relative_to(ROOT).as_posix()
    command = ["git", "-c", "core.autocrlf=true", "cat-file", "--filters", f":{path}"]
    assert b"\r" not in subprocess.check_output(command, cwd=ROOT)


def environment(folder, *requirements):
    run(sys.executable, "-m", "venv", folder)
    subprocess.run([folder / "bin/pip", "install", "--quiet", *requirements], check=True)
    return folder / "bin/python"


@pytest.mark.slow
def test_a_space_installs_beside_gradios_extras_and_serves(tmp_path, predictor):
    write_space([], space := tmp_path / "space")
    gradio = f"gradio[oauth,mcp]=={SpaceCard.load(space / 'README.md').data.sdk_version}"
    program = environment(tmp_path / "venv", "-r", space / "requirements.txt", gradio)
    with serving(program, "app.py", cwd=space) as (url, _):
        answer = Client(url, verbose=False).predict(handle_file(PNEUMONIA), api_name="/predict")
    assert answer == pytest.approx(predictor(PNEUMONIA).probability, abs=1e-4)
    shutil.rmtree(tmp_path / "venv")


@pytest.mark.slow
def test_the_oldest_versions_that_are_allowed_work(tmp_path, wheel):
    floors = re.findall(r"(?m)^(.+)>=([^,\s]+)", (ROOT / "requirements.txt").read_text())
    tools = ["pytest", "hypothesis", "pydicom-data", "pillow-heif", "tensorboardX"]
    tools += ["pytest-xdist", "playwright", "openpyxl", "odfpy", "xlwt"]
    program = environment(tmp_path / "venv", wheel, *map("==".join, floors), *tools)
    # Reading, tables, training, the report, the export, the card and the Hub.
    suites = ["checkpoints", "data", "evaluation", "films"]
    options = ["-q", "-m", "not slow", "--numprocesses", "2", "--dist", "loadfile"]
    subprocess.run([program, "-m", "pytest", *options, *suites], cwd=ROOT / "tests", check=True)
    with serving(program.with_name("lungx"), "demo", cwd=tmp_path) as (url, _):
        assert Client(url, verbose=False).predict(handle_file(PNEUMONIA), api_name="/predict") > 0.8
    shutil.rmtree(tmp_path / "venv")
