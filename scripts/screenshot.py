"""Retake the README's screenshot: python -m scripts.screenshot"""

import sys

from tests.support.browser import chromium
from tests.support.runs import serving

from .sections import ROOT

if __name__ == "__main__":
    with serving(sys.executable, "app.py") as (url, _), chromium() as browser:
        page = browser.new_page(viewport={"width": 1360, "height": 760})
        page.goto(url)
        page.locator("#examples button").first.click()
        page.wait_for_selector(".lx-result")
        page.wait_for_timeout(1000)  # Gradio fades a new answer in.
        page.screenshot(path=ROOT / "docs/page.jpg", quality=88)
