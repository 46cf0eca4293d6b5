"""Pages in headless Chromium."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright


@contextmanager
def opened(path):
    """The page at `path`. It fails the test by any error, dialog or request for another file."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1160, "height": 900})
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.goto(path.as_uri())
        assert page.evaluate("performance.getEntriesByType('resource').length") == 0
        yield page
        browser.close()
    assert not faults
