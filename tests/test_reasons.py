"""The ranker's reasons say only what the log bears out."""

import re

import numpy as np
import pandas as pd
import pytest
from logs import START, frame, friends

import nextplace
from nextplace.models.ranker import reasons

OFTEN = r"(once|twice|[\d,]+(?= times))(?: times)?"


@pytest.fixture(autouse=True)
def every_reason(monkeypatch):
    """Whatever the weights think of them."""
    monkeypatch.setattr(reasons, "effects", lambda _, __, slots: np.ones((len(slots), len(reasons.WORDING))))
    monkeypatch.setattr(reasons, "MOST_REASONS", len(reasons.WORDING))


def explained(rows, at=None, **question):
    table = nextplace.fit(rows, settings={"epochs": 0}).predict("u0", at, explain=True, **question)
    return dict(zip(table.place, table.reason, strict=True))


def number(text):
    return {"once": 1, "twice": 2}.get(text) or int(text.replace(",", ""))


@pytest.mark.parametrize("at", [None, "2030-01-04 18:30", "2030-01-05 00:10"])
def test_counts_dates_and_hours_are_those_of_a_long_history(at):
    random = np.random.default_rng(0)
    rows = frame(0, random.integers(0, 6, 1500), np.cumsum(random.uniform(1, 20, 1500)))
    clock, last = rows.time + pd.Timedelta(hours=1), rows.place.iloc[-1]
    for place, reason in explained(rows, at).items():
        here = rows.place == place
        if place == last:
            assert f"last seen here, with {here.sum()} visits in all" in reason
            moves = re.search(f"came straight back here {OFTEN}", reason)
        else:
            assert f"came here {here.sum()} times, most recently on {clock[here].max():%Y-%m-%d}" in reason
            moves = re.search(f"came here {OFTEN} after the c{int(last[1:]) % 4}", reason)
        assert number(moves[1]) == (here & (rows.place.shift() == last)).sum()
        count, start, end = re.search(r"(\d+) visits between (\d+):00 and (\d+):00", reason).groups()
        within = (clock[here].dt.hour - int(start)) % 24 < (int(end) - int(start)) % 24
        assert number(count) == within.sum()


def test_usual_takes_a_habit():
    friday_evening, days = 4 * 24 + 10, np.arange(28)
    assert (START + pd.Timedelta(hours=friday_evening)).day_name() == "Friday"
    weekly, once = friday_evening + 168 * np.arange(4), [1, friday_evening + 3 * 168 + 0.2]
    rows = pd.concat([frame(0, [1] * 4, weekly), frame(0, [2, 2], once), frame(0, [3] * 28, 24 * days + 6)])
    said = explained(rows, "2024-04-05 19:00")
    assert "usual on Friday evenings" in said["p1"]
    assert not re.search("usual on|between", said["p2"] + said["p3"])


@pytest.mark.parametrize(("others", "count"), [(20, "20"), (200, "at least 159")])
def test_a_count_of_only_the_latest_moves_says_so(others, count):
    crowd = frame(np.repeat(np.arange(others) + 1, 2), [0, 1] * others, np.arange(2 * others))
    said = explained(pd.concat([crowd, frame(0, [0], [500])]))
    assert f"others came here {count} times after the c0" in said["p1"]


def test_reasons_speak_of_the_silence_and_of_what_happened_in_it():
    days = np.arange(10) * 24
    mornings, lunches = frame(0, [1] * 10, days), frame(0, [2] * 10, days + 4)
    rows = pd.concat([mornings, lunches, frame(1, [2, 3], [days[-1] + 3.9, days[-1] + 30])])
    log = nextplace.read(rows, friends=friends(2))
    said = explained(log, as_of=START + pd.Timedelta(hours=days[-1] + 4 + 72))
    assert (
        "last seen here 3 days ago" in said["p2"] and "their first stop after a break 9 times" in said["p1"]
    )
    assert "a friend came here" in said["p3"]
    assert (
        "a friend has just been here"
        in explained(log, as_of=START + pd.Timedelta(hours=days[-1] + 30.5))["p3"]
    )
    assert not re.search("someone|friend|break", said["p2"])
    straight_after = explained(log, as_of=START + pd.Timedelta(hours=days[-1] + 4.01))
    assert not re.search("ago|break", " ".join(straight_after.values()))


def test_a_stay_is_over_only_after_its_end():
    rows = frame(0, [1, 2, 1], [0, 10, 20])
    rows["end"] = rows.time + pd.Timedelta(hours=5)
    assert "last seen here 3 hours ago" in explained(rows, as_of=START + pd.Timedelta(hours=23))["p1"]
    assert "now over" in explained(rows, as_of=START + pd.Timedelta(hours=26))["p1"]
    assert "now over" in explained(rows)["p1"]


def test_every_place_has_a_reason(monkeypatch):
    monkeypatch.setattr(reasons, "effects", lambda _, __, slots: -np.ones((len(slots), len(reasons.WORDING))))
    said = explained(frame([0, 0, 1], [1, 2, 3], [0, 1, 1]))
    assert said["p2"] == "last seen here" and said["p1"].startswith("came here once")
    assert said["p3"] == "visited once by others"
    listed = nextplace.read(frame(0, [1], [0]), places=pd.DataFrame({"place": ["p9"], "name": ["Zoo"]}))
    assert explained(listed, among=["p9"]) == {"p9": "nobody has been here yet"}


def test_a_long_stay_is_no_break():
    rows = frame(0, [1, 2] * 5, 12 * np.arange(10))
    for hours, is_break in [(1, True), (11.5, False)]:
        said = explained(rows.assign(end=rows.time + pd.Timedelta(hours=hours)), as_of="2030-01-01")
        assert ("after a break 4 times" in said["p1"]) == is_break
    assert "break" not in explained(rows.assign(end=rows.time + pd.Timedelta(hours=2)))["p1"]


def test_a_few_strangers_and_a_long_way_are_no_reasons():
    crowd = frame(np.arange(12) + 1, [1] + [2] * 5 + [3] * 6, np.arange(12))
    rows = pd.concat([crowd, frame(0, [1, 1, 1, 2], 2000 + np.arange(4))])
    said = explained(rows)
    assert "by others" not in said["p1"] + said["p2"] and "visited 6 times by others" in said["p3"]
    assert " m from" in said["p3"] and "km from" not in explained(rows, here=(40.7, -74.0))["p3"]


def test_dates_with_no_time_of_day_give_weekdays_and_no_hours():
    fridays = pd.date_range("2024-03-01", periods=8, freq="7D").strftime("%Y-%m-%d")
    rows = pd.DataFrame({"user": "u0", "place": "p1", "time": fridays})
    assert "usual on Fridays" in explained(rows, "2024-04-26")["p1"]
    for question in ({"at": "2024-04-25"}, {"horizon": "7d"}, {}):
        assert not re.search("usual on|between", explained(rows, **question)["p1"])
