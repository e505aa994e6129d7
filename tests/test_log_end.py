"""The log's end is everybody's clock, so one user's wrong dates must not move it, nor the others' answers."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from logs import frame

import nextplace
from nextplace.log import Log


@cache
def city():
    return nextplace.simulate(users=150, places=400, checkins=5000, seed=2).to_frame()


def ahead(user, days):
    """Check-ins at the city's rarely visited places, this many days after its end."""
    places = city().place.value_counts().index[-5:]
    rows = city().drop_duplicates("place").set_index("place").loc[np.resize(places, len(days))].reset_index()
    return rows.assign(user=user, time=city().time.max() + pd.to_timedelta(days, unit="D"))


def end_of(*tables):
    return pd.Timestamp(Log(nextplace.read(pd.concat(tables))).end, unit="s", tz="UTC")


@cache
def answers(user=None, days=()):
    rows = pd.concat([city(), ahead(user, days)]) if user else city()
    return nextplace.fit(rows, settings={"epochs": 0}).predict_all(k=1).set_index("user").place


@pytest.mark.parametrize("user", ["newcomer", "u3"])
@pytest.mark.parametrize(
    "days",
    [(36_500,), tuple(365 + np.arange(9)), tuple(np.linspace(0.001, 365, 3000)), (0.5, 0.9)],
    ids=["one mistyped year", "nine rows", "a steady stream", "later that day"],
)
def test_one_users_future_rows_change_nobody_elses_answer(user, days):
    assert end_of(city(), ahead(user, days)) == city().time.max()
    others = answers().index.drop(user, errors="ignore")
    assert list(answers(user, days)[others]) == list(answers()[others])


def test_their_own_question_sees_those_rows():
    assert answers("newcomer", tuple(365 + np.arange(9)))["newcomer"] in set(ahead("", range(5)).place)


def test_the_end_moves_on_when_others_check_in_too():
    assert end_of(city(), ahead("u1", [3]), ahead("u2", [3.01])) == ahead("u2", [3.01]).time[0]


def test_two_users_with_mistyped_years_do_not_move_it():
    assert end_of(city(), ahead("u1", [365]), ahead("u2", [365.01])) == city().time.max()


@pytest.mark.parametrize("users", [[0, 0, 0], [0, 1, 1], [0, 1, 2]])
def test_among_a_few_people_it_is_the_last_checkin(users):
    rows = frame(users, [0, 1, 2], [0, 1, 20 * 24])
    assert end_of(rows) == rows.time.max()
