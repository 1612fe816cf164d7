"""The code blocks of the README, the docs and the cards, run as a newcomer would run them."""

import json
import re
import shlex
import urllib.request

import pytest

from lungx_hf.training.recipe import Recipe
from scripts import reference, transcripts
from tests.support import films
from tests.support.films import ROOT
from tests.support.runs import run, serving

PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("model_cards/*.md")),
]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pages_with("python")
def test_python_blocks(page, tmp_path, monkeypatch, capsys):
    (tmp_path / "film.dcm").write_bytes(films.dicom(films.chest()))
    monkeypatch.chdir(tmp_path)
    for block in blocks(page, "python"):
        if "__main__" in block:  # It starts processes, which import it.
            (tmp_path / "program.py").write_text(block)
            print(run("python", "program.py", cwd=tmp_path).stdout)
        else:
            exec(block, {})
        assert re.search(r"0\.\d+", capsys.readouterr().out)


@pages_with("sh")
@pytest.mark.slow
def test_shell_blocks(page, tmp_path):
    finding = "TUBERCULOSIS" if page.name == "findings.md" else "PNEUMONIA"
    count = 40 if page.name in ("deciding.md", "evaluating.md") else 20
    sick = [index % 2 for index in range(count)]
    pixels = (films.stretched(films.synthetic(*film)[0]) for film in enumerate(sick))
    transcripts.set_scene(
        tmp_path, zip([["NORMAL", finding][s] for s in sick], pixels, strict=True)
    )
    for line in "".join(blocks(page, "sh")).splitlines():
        command = shlex.split(line, comments=True)
        if command[1] == "demo":
            with serving(*command, cwd=ROOT if command[0] == "make" else tmp_path) as (url, _):
                page_config = urllib.request.urlopen(f"{url}/config").read().decode()
            assert ('"mine"' in page_config) == ("runs/mine" in command)
        elif command == ["make", "test"]:  # This is that command.
            assert "pytest" in run(*command, "--dry-run").stdout
        elif command[0] == "pip":  # tests/test_install.py installs it in earnest.
            assert (
                "lungx-hf" in run(*command, "--dry-run", "--no-deps", "--no-build-isolation").stdout
            )
        else:
            assert run(*command, cwd=tmp_path).stdout
            if command[1] == "evaluate" and "runs/mine" in command:
                report = json.loads((tmp_path / "runs/report/report.json").read_text())
                assert report["results"][0]["model"] == "mine"


def test_no_block_of_the_readme_or_a_card_escapes_those_tests():
    for page in (PAGES[0], *ROOT.glob("model_cards/*.md")):
        tested = len(blocks(page, "python") + blocks(page, "sh"))
        assert page.read_text("utf-8").count("```") == 2 * tested


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
                anchors = [re.sub(r"[^\w -]", "", words).replace(" ", "-") for words in headings]
                assert anchor in anchors, f"{page.name}: {path}#{anchor}"


def test_no_table_or_output_is_left_empty():
    for page in PAGES:
        assert not re.search(r"-->\n<!-- /|```output\n```", page.read_text("utf-8")), page.name


def test_every_field_of_a_recipe_is_documented():
    documented = (ROOT / "docs/recipes.md").read_text("utf-8")
    assert not [name for name in Recipe.model_fields if f"`{name}`" not in documented]


def test_the_reference_is_current():
    page = (ROOT / reference.PAGE).read_text("utf-8")
    assert reference.commands() in page and reference.python() in page
