"""The map and the OpenAPI page, in a real browser."""

import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright
from saved import EARLY, saved, serving

import nextplace

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on the PATH")

TOKEN = "a-token-only-for-tests"
MARKUP = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"


def test_the_pages(tmp_path):
    """One test, since starting the server and the browser is most of its cost."""
    rows = EARLY.assign(name=MARKUP, category=MARKUP, user=EARLY.user.replace("u2", MARKUP))
    model = saved(tmp_path, rows)
    with serving(model, "--token", TOKEN) as (address, _), browsing(address) as (page, outside):
        page.goto(address)
        unlock(page)
        check_predictions(page, nextplace.load(model))
        check_that_markup_stays_text(page)
        check_a_phone(page)
        assert outside == []
        with page.expect_request(re.compile("tile.openstreetmap.org")):
            page.get_by_role("button", name="Show streets").click()

        page.goto(f"{address}/docs")
        expect(page.get_by_text("/predict", exact=True)).to_be_visible()
        page.goto(f"{address}/#token={TOKEN}")
        expect(page.locator(".bubble")).to_have_count(10)
        assert page.url == f"{address}/"
        assert all(url.startswith("https://tile.openstreetmap.org/") for url in outside)


@contextmanager
def browsing(address):
    """A page, and the requests that it tried to send elsewhere. None of those is let out."""
    outside, errors = [], []

    def hold_back(route):
        outside.append(route.request.url)
        route.abort()

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as browser:
        page = browser.new_page(viewport={"width": 1200, "height": 800})
        page.route(lambda url: not url.startswith(address), hold_back)
        page.on("pageerror", lambda error: errors.append(error))
        yield page, outside
    assert errors == []


def unlock(page):
    page.get_by_label("Token").fill(TOKEN)
    page.get_by_role("button", name="Unlock").click()
    expect(page.locator(".bubble")).to_have_count(10)


def check_predictions(page, predictor):
    page.get_by_label("User").fill(MARKUP)
    page.get_by_label("Local time").fill("2024-03-12T09:00")
    page.get_by_role("button", name="Predict").click()
    expected = predictor.predict(MARKUP, "2024-03-12 09:00", explain=True)
    expect(page.locator("#when")).to_contain_text("12 Mar 2024")
    expect(page.locator(".reason")).to_have_text(list(expected.reason))
    expect(page.locator(".chance").first).to_have_text(f"{expected.probability[0]:.0%}")
    before = (EARLY.user == "u2") & (EARLY.time < "2024-03-12 08:00Z")
    expect(page.locator("#total")).to_have_text(f"of {before.sum()} check-ins")
    expect(page.locator("path.visit")).to_have_count(EARLY.place[before].nunique())
    widths = page.locator(".bubble").evaluate_all("all => all.map(each => parseFloat(each.style.width))")
    assert widths == sorted(widths, reverse=True) and widths[0] > widths[-1]

    page.get_by_label("Asked at").fill("2024-03-08T09:00")
    page.get_by_role("button", name="Predict").click()
    before &= EARLY.time < "2024-03-08 08:00Z"
    expect(page.locator("#total")).to_have_text(f"of {before.sum()} check-ins")


def check_that_markup_stays_text(page):
    page.locator("#predictions button").first.click()
    for shown in (".popup", ".label", "#predictions b", "#visits span"):
        expect(page.locator(shown).first).to_contain_text(MARKUP)
    assert page.locator("body script, img[src=x]").count() == 0 and page.evaluate("window.ran") is None


def check_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 720})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    box = page.locator("#map").bounding_box()
    assert box["width"] >= 340 and box["height"] >= 300
