"""Run the manual's examples, and put what they print into the `output` block below each."""

import argparse
import re
import shlex
import shutil
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from lungx_hf import read_film
from tests.support import exports, films
from tests.support.runs import run

from .sections import ROOT

_EXAMPLE = re.compile(r"(```(sh|python)\n([^`]*)```\n\n```output\n)[^`]*(```)")
_FILMS, _FIRST_LINES, _LAST_LINES = 110, 5, 13


def set_scene(folder: Path, labelled: Iterable[tuple[str, np.ndarray]]) -> None:
    """The files that the manual speaks of, from films between 0 and 1 with their classes."""
    entries, rows = {}, []
    for number, (label, pixels) in enumerate(labelled):
        tags = exports.study_tags(number)
        content = films.dicom((4095 * pixels).astype(np.uint16), 12, **tags)
        (path := folder / "films" / label / f"{number}.dcm").parent.mkdir(
            parents=True, exist_ok=True
        )
        path.write_bytes(content)
        entries[f"DICOM/IM{number}"] = content
        rows.append((path.relative_to(folder), tags["AccessionNumber"], label != "NORMAL"))
    exports.pack(folder / "export.zip", entries)
    cells = [(accession, "yes" if sick else "no") for _, accession, sick in rows]
    exports.write_workbook(folder / "labels.xlsx", [("Accession No.", "Pneumonia"), *cells])
    lines = [f"{name},{int(sick)},{place}\n" for place, (name, _, sick) in enumerate(rows)]
    (folder / "labels.csv").write_text("".join(["file_name,pneumonia,patient\n", *lines]))
    (folder / "film.dcm").write_bytes(exports.film_of(0, sick=True))
    (folder / "lungx_hf").symlink_to(ROOT / "lungx_hf")  # As in a clone.
    shutil.copy(ROOT / "train_accelerate.py", folder)


@cache  # Two pages may show one training run.
def _printed(language: str, code: str, folder: Path) -> str:
    command = shlex.split(code) if language == "sh" else ["python", "-c", code]
    printed = run(*command, cwd=folder).stdout
    lines = [line.rstrip() for line in printed.replace(f"{Path.home()}", "~").splitlines()]
    if len(lines) > _FIRST_LINES + _LAST_LINES + 1:
        lines[_FIRST_LINES:-_LAST_LINES] = ["[...]"]
    return "".join(f"{line}\n" for line in lines)


def main(data: Path) -> None:
    paths = sorted((data / "outside").glob("*/*"))
    chosen = [paths[place] for place in np.random.default_rng(0).permutation(len(paths))[:_FILMS]]
    with TemporaryDirectory() as name:
        set_scene(Path(name), ((path.parent.name, read_film(path).pixels) for path in chosen))
        for page in sorted(ROOT.glob("docs/*.md")):
            text = _EXAMPLE.sub(
                lambda found: found[1] + _printed(found[2], found[3], Path(name)) + found[4],
                page.read_text("utf-8"),
            )
            page.write_text(text, "utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds outside/")
    main(parser.parse_args().data)
