"""What a backtest's report says. test_report_layout.py has how it looks."""

import numpy as np
import pytest
from browsers import PHONE, browsing
from logs import frame, rounds, wandering
from playwright.sync_api import expect

import nextplace
from nextplace import NextplaceError
from nextplace.evaluation.pretraining import Precaution
from nextplace.report.colours import MUTED, colours
from nextplace.report.standing import standing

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


def test_it_names_its_input_and_settings(tmp_path):
    LOG.to_csv(tmp_path / "visits.csv", index=False)
    result = nextplace.evaluate(tmp_path / "visits.csv", "markov", settings={"frozen": True}, seed=7)
    nextplace.write_report(result, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    for name, value in {"Input": "visits.csv", "Settings": "frozen=true", "Seeds": "7"}.items():
        assert f"<dt>{name}</dt><dd>{value}</dd>" in page
    assert "frozen=true, smoothing=" in page and str(tmp_path) not in page


def test_it_says_which_model_is_best_or_that_they_tie():
    def verdict(log):
        return standing(nextplace.evaluate(log, "markov", protocol="chronological"))

    assert verdict(rounds(users=25)).startswith("markov is best: its MRR, 1.000,")
    assert verdict(rounds(users=5)).endswith("It takes 20 users to call it best.")
    step, user = np.divmod(np.arange(750), 25)
    at_home = verdict(frame(user, user, step + user / 60))
    assert "tie for the best" in at_home and "markov (1.000)" in at_home and "popular" not in at_home
    # One user of 25 goes round, which puts markov ahead, but not in every resample of users.
    by_chance = verdict(frame(user, np.where(user, user + 3, step % 3), step + user / 60))
    assert by_chance.startswith("markov (1.000), ") and "(0.9" in by_chance and "tie for" in by_chance


def test_no_two_models_share_a_colour():
    names = [*MUTED, *map(str, range(40))]
    assert len(set(colours(names * 2).values())) == len(names)


def test_in_a_browser_it_needs_no_network_and_names_stay_text(browser, result, report):
    errors = []
    with browsing(browser, report.as_uri(), viewport=PHONE) as (page, outside):
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.goto(report.as_uri())
        expect(page.locator("#curves .scatterlayer .trace")).to_have_count(6)
        expect(page.locator("#calibration .scatterlayer .trace")).to_have_count(5)
        expect(page.locator("#difference-mrr .errorbar")).to_have_count(5)
        row = page.get_by_role("row").filter(has_text=MARKUP).first
        expect(row).to_contain_text(f"{result.to_frame().mrr[MARKUP]:.4f}")
        page.get_by_role("button", name=MARKUP).first.click()
        expect(page.locator("#curves .scatterlayer .trace")).to_have_count(5)
        assert page.evaluate("window.ran") is None and page.locator("a").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert outside == errors == []


def test_the_settings_are_those_of_the_fit(monkeypatch):
    monkeypatch.setattr("nextplace.evaluation.runs.precaution", lambda *_: Precaution({"preset": "paper"}))
    assert nextplace.evaluate(LOG, "markov").setup.settings["markov"]["preset"] == "paper"
