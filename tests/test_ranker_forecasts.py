"""What the ranker's heads for whether and when must get right. It also inherits test_every_forecaster.py."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from logs import frame

import nextplace
from nextplace.log import Log
from nextplace.models import create
from nextplace.models.contract import Scope, Training
from nextplace.models.ranker import chances
from nextplace.models.ranker.evidence import CANDIDATES, gather
from nextplace.util.units import DAY, HOUR, WEEK

CITY = nextplace.simulate(users=60, places=900, checkins=6000, seed=1)
USERS, END = np.unique(CITY.user_code), int(CITY.time[-1]) + 1


@cache
def ranker():
    model = create("ranker", {"epochs": 0})
    model.fit(Training.on(Log(CITY)))
    return model


def next_week(checkins, now):
    """The mean chance of any check-in, and the mean number of their likeliest ten places that users visit."""
    log = Log(checkins)
    queries = log.ask(USERS, now=now)
    visits = ranker().rank(log, queries._replace(horizon=WEEK), 10).probability.sum(axis=1)
    return np.array([ranker().waits(log, queries).chance_within(WEEK).mean(), visits.mean()])


def test_an_outage_does_not_pass_for_people_leaving():
    delayed = replace(CITY, time=CITY.time + 2 * WEEK * (CITY.time > END - 3 * HOUR))
    assert len(Log(delayed).outages.start) == 1
    assert next_week(delayed, END + 2 * WEEK) == pytest.approx(next_week(CITY, END), rel=0.15)


@pytest.mark.parametrize("weeks", [2, 52])
def test_nor_does_the_time_after_the_logs_end(weeks):
    assert next_week(CITY, END + weeks * WEEK) == pytest.approx(next_week(CITY, END), rel=0.2)


def test_the_same_silence_counts_if_others_go_on():
    gone, until = USERS[::3], END - 6 * WEEK
    log = Log(CITY.select(~np.isin(CITY.user_code, gone) | (CITY.time < until)))
    before, after = (ranker().waits(log, log.ask(gone, now=now)) for now in (until, END))
    assert after.chance_within(WEEK).mean() < 0.5 * before.chance_within(WEEK).mean()
    assert 1 - after.chance_within(365 * DAY).mean() > 0.02
    assert np.isinf(after.quantile(0.99)).any() and np.isfinite(before.quantile(0.5)).mean() > 0.9


def test_little_of_the_wait_ends_in_the_users_night():
    """They check in between 9 and 19 by their clock, and it is now midnight."""
    hours = (24 * np.arange(40)[:, None] + np.random.default_rng(0).uniform(0, 10, (40, 3))).ravel()
    log = Log(nextplace.read(frame(0, np.arange(120) % 5, np.sort(hours))))
    midnight = pd.Timestamp(log.end, unit="s").floor("D") + pd.Timedelta(hours=23)
    waits = ranker().waits(log, log.ask(np.array([0]), now=int(midnight.timestamp())))
    by_seven, by_day = waits.chance_within(7 * HOUR)[0], waits.chance_within(DAY)[0]
    assert by_day > 0.5 and by_seven < 0.1 * by_day
    assert 8 * HOUR < waits.quantile(0.4)[0] < 20 * HOUR


@pytest.mark.parametrize(
    "scope", [Scope(new_only=True), Scope(among=np.arange(0, len(CITY.places), 4)[None])]
)
def test_extra_candidates_change_no_answer_of_any_head(scope):
    log, weights = Log(CITY), ranker().arrays()
    queries = log.ask(USERS[:20], now=END + HOUR)

    def answers(*wider):
        by_place = (
            chances.by_candidate(weights, gather(log, queries, *wider), horizon) for horizon in (0, WEEK)
        )
        return [
            *(each[:, :CANDIDATES] for each in by_place),
            *chances.waits(weights, gather(log, queries, *wider)),
        ]

    assert (gather(log, queries, scope, 150).place[:, CANDIDATES:] >= 0).any(axis=1).all()
    for plain, with_extras in zip(answers(), answers(scope, 150), strict=True):
        np.testing.assert_allclose(plain, with_extras, rtol=1e-3, atol=1e-8)


def test_no_place_is_likelier_than_a_set_that_holds_it_nor_that_than_any_check_in():
    log, places, shorter = Log(CITY), np.arange(0, len(CITY.places), 12), 0
    queries = log.ask(USERS, now=END)
    for horizon in (HOUR, 5 * HOUR, WEEK, 30 * DAY):
        window, of_any = (
            queries._replace(horizon=horizon),
            ranker().waits(log, queries).chance_within(horizon),
        )
        best = ranker().rank(log, window, 1).probability[:, 0]
        in_set = ranker().rank(log, window, 1, Scope(among=places[None])).probability[:, 0]
        of_set = ranker().visit_chance(log, window, places)
        assert (shorter < best).all() and (best <= of_any + 1e-5).all()
        assert (in_set <= of_set + 1e-5).all() and (of_set <= of_any + 1e-5).all()
        shorter = best
