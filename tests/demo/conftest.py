import pytest

from tests.support.browser import chromium
from tests.support.page import visit
from tests.support.runs import serving


@pytest.fixture(scope="module")
def server():
    with serving("make", "demo") as started:
        yield started


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, server):
    page, problems = visit(browser, server[0]), []
    page.on("pageerror", problems.append)
    yield page
    asked = page.evaluate("performance.getEntriesByType('resource').map(entry => entry.name)")
    page.close()
    assert not problems and not [url for url in asked if not url.startswith(server[0])]
