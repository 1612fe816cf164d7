"""Installed outside the checkout, with the network off."""

import json
import shutil
import sys
import zipfile

import pytest

from tests.support.films import PNEUMONIA, ROOT
from tests.support.runs import NO_NETWORK, python, run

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


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_scores_a_film(origin, wheel, tmp_path):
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
    done = python(code, "predict", "--json", PNEUMONIA, prelude=NO_NETWORK, cwd=tmp_path, env=env)
    assert json.loads(done.stdout)["label"] == "PNEUMONIA"
