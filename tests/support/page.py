"""Driving the page as a visitor does."""

import base64
import re
from io import BytesIO

import numpy as np
from PIL import Image
from playwright.sync_api import expect

expect.set_options(timeout=45_000)
SHOWN = "> .lx-panels > .lx-panel[aria-busy=false]"
_DROP = """(target, files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of files)
        dataTransfer.items.add(new File([Uint8Array.from(atob(text), c => c.charCodeAt(0))], name));
    target.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


def visit(browser, url, width=1440, **options):
    page = browser.new_page(viewport={"width": width, "height": 900}, **options)
    page.goto(url)
    page.wait_for_selector("#one.lx-ready")
    return page


def settled(page, reader="#answer"):
    """The first panel, once none waits for an answer."""
    expect(page.locator(f"{reader} {SHOWN}")).to_have_count(2)
    return page.locator(f"{reader} .lx-panel").first


def upload(page, path):
    page.locator("#film input").set_input_files(path)
    return settled(page)


def drop(target, *paths):
    target.evaluate(_DROP, [[p.name, base64.b64encode(p.read_bytes()).decode()] for p in paths])


def many_films(page):
    page.get_by_role("tab", name="Many films").click()
    page.wait_for_selector("#many.lx-ready")


def add(page, paths, total):
    """Files, or one folder. Returns once the list has `total` rows."""
    many_films(page)
    button = "Add files" if isinstance(paths, list) else "Add a folder"
    page.get_by_label(button).set_input_files(paths)
    expect(page.locator("#summary")).to_contain_text(re.compile(f"^{total} files?:"))


def probability(panel):
    return float(panel.locator(".lx-result").get_attribute("data-probability"))


def picture(image):
    content = base64.b64decode(image.get_attribute("src").partition(",")[2])
    return np.asarray(Image.open(BytesIO(content)).convert("RGBA"))


def screen(element):
    return np.asarray(Image.open(BytesIO(element.screenshot())).convert("RGB")).astype(int)


def download(page, name, path=None):
    with page.expect_download() as started:
        page.get_by_text(name, exact=True).filter(visible=True).first.click()
    assert started.value.suggested_filename.startswith("lungx")  # An upload's may be a patient's.
    if path:
        started.value.save_as(path)
    return path or started.value.path()
