"""Chromium. Every test that visits a page also fails on a message in the console, or a request to another origin."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.processes import program

PATIENCE_MS = 60_000

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        # The shell is the same engine without the browser's own interface, which takes a third of the CPU time.
        path = shutil.which("chromium-headless-shell") or program("chromium", "chromium")
        launched = playwright.chromium.launch(executable_path=path)
        yield launched
        launched.close()


@pytest.fixture
def visit(browser):
    """Chromium logs each failed request, so a test names the failures that it causes."""
    contexts, complaints = [], []

    def open_page(xapp, fragment="", causes=(), scale=1, shows="#connection.good"):
        def heard(message):
            if not ("Failed to load resource" in message.text and any(cause in message.text for cause in causes)):
                complaints.append(message.text)

        contexts.append(browser.new_context(viewport={"width": 1280, "height": 800}, device_scale_factor=scale))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", heard)
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on(
            "request", lambda sent: xapp.url in sent.url or sent.url.startswith("data:") or complaints.append(sent.url)
        )
        page.goto(f"{xapp.url}/{fragment}")
        expect(page.locator(shows)).to_be_visible()
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert complaints == []
