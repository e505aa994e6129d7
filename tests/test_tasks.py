"""The backtests of whether, when and how many, against plain definitions."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from logs import frame

import nextplace
from nextplace.cli import main
from nextplace.evaluation.tasks.horizon import precision_shares
from nextplace.evaluation.tasks.when import surviving

DAY, WEEK = pd.Timedelta(days=1), pd.Timedelta(days=7)


def town():
    """100 days of 30 people, in which nobody checks in for three days near the end."""
    random = np.random.default_rng(0)
    user = random.choice(30, 3000, p=np.arange(1, 31) ** 2 / (np.arange(1, 31) ** 2).sum())
    hours = np.sort(random.uniform(0, 2400, len(user)))
    rows = frame(user, (user + random.geometric(0.5, len(user))) % 25, hours)
    return rows[(hours < 2100) | (hours > 2172)].reset_index(drop=True)


ROWS = town()
AFTER_OUTAGE = ROWS.time.diff().idxmax()
STOPS, RESUMES, END = ROWS.time[AFTER_OUTAGE - 1], ROWS.time[AFTER_OUTAGE], ROWS.time.max()
TASKS = {"horizon": "fading", "when": "fading", "footfall": "footfall"}


@cache
def evaluated(task):
    return nextplace.evaluate(ROWS, "ranker" if task == "footfall" else "fading", task=task)


def outcome(task):
    result = evaluated(task)
    return result.cases().query(f"model == '{TASKS[task]}'"), result.to_dict()["results"][TASKS[task]]


def is_clear(start, span):
    return ((start + span <= STOPS) | (start >= RESUMES)) & (start + span <= END)


def precision_sum(chance, hit, weight):
    above = chance[None] >= chance[:, None]
    return (weight * hit * (above @ (weight * hit)) / (above @ weight)).sum()


def test_horizon_scores_every_true_pair_in_windows_clear_of_the_outage():
    cases, figures = outcome("horizon")
    assert is_clear(cases.as_of, WEEK).all() and evaluated("horizon").to_dict()["left_out"]
    later = cases[["user", "as_of"]].drop_duplicates().merge(ROWS)
    true = later[(later.time >= later.as_of) & (later.time < later.as_of + WEEK)]
    true = true[["user", "as_of", "place"]].drop_duplicates().merge(cases, how="left")
    assert true.visited.dropna().all() and true.visited.count() == cases.visited.sum()
    recall = (true["rank"] <= 10).groupby([true.user, true.as_of]).mean().mean()
    precisions = [cases.visited[cases.probability >= chance].mean() for chance in true.probability.dropna()]
    assert figures["recall@10"] == pytest.approx(recall)
    assert figures["average_precision"] == pytest.approx(sum(precisions) / len(true))
    assert figures["expected_over_seen"] == pytest.approx(cases.probability.sum() / cases.visited.sum())


def test_a_visit_to_a_place_that_no_list_can_hold_is_a_miss():
    moment = outcome("horizon")[0].as_of.min()
    rows = ROWS.assign(
        place=ROWS.place.mask(ROWS.time.between(moment, moment + DAY), "new" + ROWS.index.astype(str))
    )
    results = nextplace.evaluate(rows, "fading", task="horizon").to_dict()["results"]
    assert results["fading"]["recall@100"] < outcome("horizon")[1]["recall@100"] == 1


def test_a_share_of_the_precisions_is_their_derivative_by_the_weight_of_a_pair():
    random = np.random.default_rng(0)
    chance, hit, step = random.integers(8, size=30) / 8, random.random(30) < 0.4, 1e-6
    total = precision_sum(chance, hit, np.ones(30))
    slopes = [(precision_sum(chance, hit, 1 + step * one) - total) / step for one in np.eye(30)]
    np.testing.assert_allclose(precision_shares(chance, hit), slopes, atol=1e-4)
    assert precision_shares(chance, hit).sum() == pytest.approx(total)


def test_a_wait_is_censored_at_the_outage_and_a_score_needs_its_whole_window():
    cases, figures = outcome("when")
    waits = pd.merge_asof(cases, ROWS, left_on="as_of", right_on="time", by="user", direction="forward")
    watched = pd.Series(np.where(waits.as_of < STOPS, STOPS, END))
    assert list(waits.censored) == list(~(waits.time <= watched)) and 0 < waits.censored.mean() < 0.5
    hours = (waits.time.where(~waits.censored, watched) - waits.as_of).dt.total_seconds() / 3600
    np.testing.assert_allclose(waits.wait_hours, hours)
    for name, span in (("day", DAY), ("week", WEEK)):
        errors = (waits[f"within_{name}"] - (waits.time < waits.as_of + span)) ** 2
        assert figures[f"brier_{name}"] == pytest.approx(errors[is_clear(waits.as_of, span)].mean())


def test_coverage_is_right_under_heavy_censoring():
    true, watched = np.random.default_rng(0).random((2, 40_000)) * [[1], [1.2]]
    above = [surviving(np.minimum(true, watched), true <= watched, level) for level in (0.1, 0.9)]
    assert above == pytest.approx([0.9, 0.1], abs=0.01)


def test_footfall_scores_whole_local_days_of_places_with_a_history():
    cases, figures = outcome("footfall")
    assert is_clear(cases.start, DAY).all() and (cases.start >= cases.as_of).all()
    assert (cases.start.dt.hour == 23).all()  # midnight, an hour east
    for case in cases[::97].itertuples():
        times = ROWS.time[ROWS.place == case.place]
        assert case.seen == times.between(case.start, case.start + DAY, inclusive="left").sum()
        assert (times < case.as_of).sum() >= 30
    seen, expected = cases.seen, cases.visits
    deviance = 2 * (np.log((seen / expected) ** seen) - seen + expected)
    assert figures["deviance"] == pytest.approx(deviance.mean())
    assert figures["weighted_error"] == pytest.approx((seen - expected).abs().sum() / seen.sum())
    assert figures["coverage"] == pytest.approx(seen.between(cases.low, cases.high).mean())
    assert figures["adjusted_coverage"] == pytest.approx(0.8, abs=0.04)


def test_a_difference_is_paired_and_lies_within_its_interval():
    results = evaluated("footfall").to_dict()["results"]
    ours, theirs = results["footfall"], results["fading-rate"]
    gap, own = ours["vs_baseline"]["deviance"], ours["intervals"]["deviance"]
    assert gap["difference"] == pytest.approx(ours["deviance"] - theirs["deviance"])
    assert gap["interval"][0] < gap["difference"] < gap["interval"][1] and own[0] < ours["deviance"] < own[1]
    assert np.ptp(gap["interval"]) < np.ptp(own) / 2


@pytest.mark.parametrize("task", ["horizon", "footfall"])
def test_closed_places_are_left_out(task):
    log = nextplace.read(ROWS, places=pd.DataFrame({"place": ["p3"], "closed": [True]}))
    result = nextplace.evaluate(log, "ranker" if task == "footfall" else "fading", task=task)
    assert set(outcome(task)[0].place) - set(result.cases().place) == {"p3"}
    assert result.to_dict()["results"][TASKS[task]].get("recall@100", 1) == 1


def test_the_horizon_is_a_setting_and_under_a_day_footfall_is_by_the_hour():
    result = nextplace.evaluate(ROWS, task="footfall", settings={"horizon_days": 0.25, "moments": 1})
    assert result.cases().start.nunique() == 6 and "over 0.25 days" in str(result)


@pytest.mark.parametrize("task", TASKS)
def test_the_command_writes_every_output(task, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    ROWS.to_csv("log.csv", index=False)
    outputs = [
        "--json",
        "--cases",
        "cases.csv",
        "--table",
        "table.md",
        "--table",
        "table.csv",
        "--report",
        "page.html",
    ]
    models = [] if task == "footfall" else ["--model", "fading"]
    monkeypatch.setattr("sys.argv", ["nextplace", "evaluate", "log.csv", "--task", task, *models, *outputs])
    with pytest.raises(SystemExit, match="0"):
        main()
    summary = json.loads(capsys.readouterr().out)
    assert (summary["task"], summary["fingerprint"]) == (task, evaluated(task).to_dict()["fingerprint"])
    assert len(pd.read_csv("cases.csv")) == len(evaluated(task).cases())
    assert list(pd.read_csv("table.csv").model) == list(summary["results"])
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert 'id="calibration-0"' in page and summary["fingerprint"] in page
    assert summary["fingerprint"] in (tmp_path / "table.md").read_text(encoding="utf-8")


class Mine:
    def predict(self, question):
        return question.places


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "where"}, "Choose from: next, horizon, when, footfall"),
        ({"task": "when", "models": "markov"}, "markov says only which place is next"),
        ({"task": "horizon", "models": Mine}, "Mine says only which place is next"),
        ({"task": "footfall"}, "from the log alone"),
        ({"task": "when", "time_known": True}, "Leave out time_known"),
        ({"task": "horizon", "protocol": "getnext"}, "Leave out protocol"),
        ({"task": "when", "settings": {"horizon_days": 1}}, "for the tasks horizon and footfall"),
        ({"settings": {"horizon_days": 1}}, "for the tasks horizon and footfall"),
        ({"task": "horizon", "settings": {"horizon_days": 30}}, "past the log's end.*a shorter horizon"),
    ],
)
def test_a_mistake_is_refused_with_its_cure(options, message):
    with pytest.raises(nextplace.NextplaceError, match=message):
        nextplace.evaluate(ROWS, **{"models": "fading"} | options)


def test_footfall_needs_a_place_with_a_history():
    with pytest.raises(nextplace.NextplaceError, match="under 30 earlier visits"):
        nextplace.evaluate(ROWS[:100], task="footfall")
