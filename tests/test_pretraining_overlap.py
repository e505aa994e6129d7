"""A backtest keeps pretrained weights away from a test part that they may have learned."""

import pandas as pd
import pytest
from logs import wandering

import nextplace
from nextplace.models import create
from nextplace.models.ranker import Ranker

ELSEWHERE = wandering(rows=600)
NEW_YORK = ELSEWHERE.assign(
    time=ELSEWHERE.time - (ELSEWHERE.time[0] - pd.Timestamp("2012-05-01", tz="UTC")),
    lat=ELSEWHERE.lat - 7.5,
    lon=-73.98,
    utc_offset_minutes=-240,
)
UNFILTERED = {"min_place_visits": 1, "min_user_places": 1}


@pytest.fixture
def starts(monkeypatch):
    """Records whether each fit was to start from pretrained weights, and skips its training."""
    found, fit = [], Ranker.fit

    def recorded(self, training):
        found.append(self.settings.pretrained)
        self.settings = self.settings_type(epochs=0)
        fit(self, training)

    monkeypatch.setattr(Ranker, "fit", recorded)
    return found


@pytest.mark.parametrize(
    "rows", [ELSEWHERE, NEW_YORK.assign(time=ELSEWHERE.time), ELSEWHERE.assign(time=NEW_YORK.time)]
)
def test_another_period_or_region_keeps_pretraining(rows, starts):
    summary = nextplace.evaluate(rows).to_dict()
    assert starts == [True] and summary["notes"] == summary["results"]["ranker"]["seen_in_pretraining"] == []


def test_a_match_does_without_pretraining_and_says_so(starts):
    mine = create("ranker")
    result = nextplace.evaluate(NEW_YORK, ["ranker", mine])
    assert starts == [False, False] and mine.settings.pretrained is True
    assert "so ranker started from random weights" in str(result) and not any(result.seen.values())


@pytest.mark.parametrize("settings", [{"epochs": "0"}, {"pretrained": "true"}])
def test_weights_that_must_stay_mark_the_result_everywhere(settings, starts, tmp_path):
    result = nextplace.evaluate(NEW_YORK, settings=settings)
    assert starts == [True]
    for summary in (result.to_dict(), result.to_dict()["anytime"]):
        assert [name for name, each in summary["results"].items() if each["seen_in_pretraining"]] == [
            "ranker"
        ]
    result.save_table(tmp_path / "table.csv")
    assert list(pd.read_csv(tmp_path / "table.csv").query("seen_in_pretraining").model) == ["ranker"]
    nextplace.write_report(result, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    for shown in (str(result), result.to_markdown(), result.to_latex(), page):
        assert "its figures may be too high" in shown


def test_tuning_does_the_same(starts):
    study = nextplace.tune(NEW_YORK, trials=2)
    assert (
        starts == [False, False] and study.settings["pretrained"] is False and "random weights" in str(study)
    )
    marked = nextplace.tune(NEW_YORK, trials=1, settings={"epochs": 0})
    assert marked.seen_in_pretraining and "may be too high" in str(marked)


@pytest.mark.parametrize(
    ("rows", "settings", "pretrained", "said"),
    [(ELSEWHERE, {}, False, "reach back"), (NEW_YORK, {"epochs": 0}, True, "may be too high")],
)
def test_a_split_per_user_does_without_pretraining_on_any_log(rows, settings, pretrained, said, starts):
    settings = UNFILTERED | settings
    tables = nextplace.reproduce(
        "mactp", {"city": rows}, only=["comparison"], models=["ranker"], settings=settings
    )
    result = nextplace.evaluate(rows, protocol="mactp", settings=settings)
    assert starts == [pretrained] * 2 and said in tables.to_markdown() and said in str(result)
