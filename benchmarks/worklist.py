"""The page's worklist in Chromium, with 500 films."""

import statistics
import sys
import threading
from pathlib import Path
from typing import Any

import psutil

from tests.support.browser import chromium
from tests.support.page import many_films, visit
from tests.support.runs import serving

from .measuring import Inputs

_FILMS, _OPENED = 500, 20
# Timed inside the page, to the frame in which the result is there.
_UNTIL = """window.until = shown => new Promise(done => {
    const started = performance.now();
    const look = () => shown() ? done(performance.now() - started) : requestAnimationFrame(look);
    look();
})"""
# Looking in every frame would keep the browser drawing, at a cost that grows with the list.
_WATCH = """films => document.addEventListener("change", () => {
    const table = document.querySelector("#table"), started = performance.now();
    const rows = count => new Promise(done => new MutationObserver(() => {
        if (table.childElementCount < count) return;
        requestAnimationFrame(() => done(performance.now() - started));
    }).observe(table, {childList: true}));
    window.waits = Promise.all([rows(1), rows(films)]);
}, {capture: true, once: true})"""
_OPEN = """row => {
    row.click();
    const name = row.querySelector(".lx-file").textContent;
    const ready = part => document.querySelector(`#opened [aria-busy=false] ${part}`);
    return until(() => ready(".lx-name span")?.textContent === name && ready(".lx-film").complete);
}"""


def measure(inputs: Inputs) -> str:
    folder = inputs.scratch / "worklist"
    folder.mkdir()
    content = inputs.film(1024).read_bytes()
    for number in range(_FILMS):
        (folder / f"{number}.dcm").write_bytes(content[:-2] + number.to_bytes(2, "little"))
    with serving(sys.executable, "app.py") as (url, process), chromium() as browser:
        sizes, stopped = [], threading.Event()

        def watch() -> None:
            while not stopped.wait(0.05):
                sizes.append(psutil.Process(process.pid).memory_info().rss)

        threading.Thread(target=watch, daemon=True).start()
        first, last, opening = _time(visit(browser, url), folder)
        stopped.set()
    return (
        f"A folder of {_FILMS} DICOM films of 1,024 pixels is added to the worklist. The first row "
        f"shows {first / 1000:.2f} s after the folder is chosen, while the rest is still being "
        f"uploaded, and the last after {last / 1000:.0f} s. A row then opens in "
        f"{statistics.median(opening):.0f} ms (the slowest of {_OPENED}: {max(opening):.0f} ms). "
        f"The server takes at most {max(sizes) / 1e6:.0f} MB."
    )


def seconds_for(inputs: Inputs, films: int) -> float:
    with serving(sys.executable, "app.py") as (url, _), chromium() as browser:
        return _add(visit(browser, url), inputs.export(films))[1] / 1000


def _add(page: Any, folder: Path) -> list[float]:
    """The milliseconds until the first row, and until the last."""
    many_films(page)
    page.evaluate(f"() => {{ {_UNTIL} }}")
    page.evaluate(_WATCH, len(list(folder.iterdir())))
    page.get_by_label("Add a folder").set_input_files(folder)
    return list(page.evaluate("() => window.waits"))


def _time(page: Any, folder: Path) -> tuple[float, float, list[float]]:
    first, last = _add(page, folder)
    opening = []
    for row in range(10, _FILMS, _FILMS // _OPENED):  # Never the next row, which is read ahead.
        page.wait_for_timeout(300)
        opening.append(page.locator(".lx-row").nth(row).evaluate(_OPEN))
    return first, last, opening
