"""A real browser. The fixture `browser`, in conftest.py, is one Chromium for all the tests of a file."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

PHONE = {"width": 390, "height": 800}
DESKTOP = {"width": 1280, "height": 800}


@contextmanager
def chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        (pytest.fail if os.environ.get("NEXTPLACE_NEEDS_BROWSER") else pytest.skip)(
            "needs Chromium on the PATH"
        )
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


@contextmanager
def browsing(browser, *allowed, viewport=DESKTOP, **options):
    """A fresh page, and the requests that it tried to send to addresses that start with none of `allowed`.

    None of those is let out. An error in a script fails the test. `options` go to `new_page`.
    """
    outside, errors = [], []

    def hold_back(route):
        outside.append(route.request.url)
        route.abort()

    with browser.new_page(viewport=viewport, **options) as page:
        page.route(lambda url: not url.startswith(allowed), hold_back)
        page.on("pageerror", lambda error: errors.append(error))
        yield page, outside
    assert errors == []
