import shutil

import pytest

QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET.split())


@pytest.fixture
def visit(browser, project):
    """Open the report of some runs. The test fails if the page asks for anything, or has anything to complain of."""
    troubles, pages = [], []

    def opened(*runs, **options):
        address = (project.root / project.ok(["report", *runs])["file"]).as_uri()
        pages.append(page := browser.new_page(offline=True, **options))
        page.on("request", lambda request: request.url == address or troubles.append(request.url))
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", lambda error: troubles.append(error.message))
        page.goto(address)
        return page

    yield opened
    for page in pages:
        page.close()
    assert troubles == []
