"""The report, as a file and in a real browser."""

import shutil

import pytest
from logs import wandering
from playwright.sync_api import expect, sync_playwright

import nextplace
from nextplace import NextplaceError

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
MARKUP = "</script><script>window.ran = 1</script><a href='//example.invalid'>x</a>"
LOG = wandering().assign(
    user=lambda rows: "private-" + rows.user, place=lambda rows: "<script>private-" + rows.place, name=MARKUP
)


class Recent:
    name = MARKUP

    def predict(self, question):
        return question.places[::-1]


class Broken:
    def predict(self, question):
        raise KeyError(question.user)


@pytest.fixture(scope="module")
def result():
    return nextplace.evaluate(LOG, [Recent, Broken], seeds=2)


@pytest.fixture(scope="module")
def report(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    nextplace.write_report(result, path)
    return path


def test_it_holds_no_user_place_position_or_time(result, report):
    from plotly.offline import get_plotlyjs

    page = report.read_text("utf-8").replace(get_plotlyjs(), "")
    assert "private-" in result.failures["Broken"] and "Broken failed" in page
    for trace in ("private-", "16.37", "2024-", str(int(LOG.time.iloc[-1].timestamp()))):
        assert trace not in page


def test_it_replaces_only_a_web_page(result, tmp_path):
    with pytest.raises(NextplaceError, match=r"\.html"):
        nextplace.write_report(result, tmp_path / "visits.csv")


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on the PATH")
def test_it_draws_without_a_network_and_names_stay_text(result, report):
    requests, errors = [], []
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as browser:
        page = browser.new_page(viewport={"width": 390, "height": 800}, offline=True)
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.goto(report.as_uri())
        expect(page.locator("#curves .scatterlayer .trace")).to_have_count(6)
        expect(page.locator("#calibration .scatterlayer .trace")).to_have_count(5)
        expect(page.locator("#difference-mrr .errorbar")).to_have_count(5)
        assert MARKUP in page.locator("#curves .legendtext").all_text_contents()
        row = page.get_by_role("row").filter(has_text=MARKUP).first
        expect(row).to_contain_text(f"{result.to_frame().mrr[MARKUP]:.4f}")
        assert page.evaluate("window.ran") is None and page.locator("a").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert requests == [report.as_uri()] and errors == []
