"""The tests that every model which forecasts inherits."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from logs import friends, wandering
from quick_settings import QUICK

import nextplace
from nextplace.log import Log
from nextplace.models import FORECASTERS, create
from nextplace.models.contract import Training
from nextplace.util.units import DAY, HOUR, WEEK

pytestmark = pytest.mark.parametrize("name", FORECASTERS)

CHECKINS = nextplace.read(wandering(users=40, places=60, rows=900), friends=friends())
KNOWN, SEEN = 600, 750
EARLIER = np.arange(len(CHECKINS)) < SEEN
USERS = np.unique(CHECKINS.user_code[EARLIER])
PLACES = np.unique(CHECKINS.place_code[EARLIER])[::3]


def delayed(seconds):
    return replace(CHECKINS, time=CHECKINS.time + seconds * ~EARLIER)


def by_others():
    shuffled = np.r_[np.arange(SEEN), SEEN + np.random.default_rng(0).permutation(len(CHECKINS) - SEEN)]
    return replace(
        CHECKINS,
        user_code=CHECKINS.user_code[shuffled],
        place_code=np.r_[CHECKINS.place_code[:SEEN], CHECKINS.place_code[SEEN:][::-1]],
    )


@cache
def fitted(name):
    model = create(name, QUICK.get(name))
    model.fit(Training.on(Log(CHECKINS.select(np.arange(KNOWN)))))
    return model


def forecasts(name, log, queries):
    model, window = fitted(name), queries._replace(horizon=3 * DAY)
    return [*model.rank(log, window, 10), model.visit_chance(log, window, PLACES), *model.waits(log, queries)]


def assert_same(one, other):
    for ours, theirs in zip(one, other, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize(
    ("silence", "future"),
    [
        (1, CHECKINS),
        (1, by_others()),
        (1, delayed(31 * HOUR)),
        (1, delayed(2 * WEEK)),
        (4 * DAY, delayed(2 * WEEK)),
    ],
    ids=["as it was", "by others", "a day later", "after an outage", "asked in the outage"],
)
def test_rows_after_the_moment_change_no_forecast(name, silence, future):
    moment = CHECKINS.time[SEEN - 1] + silence
    past, whole = Log(CHECKINS.select(EARLIER)), Log(future)
    assert len(whole.outages.start) or future.time[SEEN] < moment + WEEK
    assert_same(*(forecasts(name, log, log.ask(USERS, now=moment)) for log in (past, whole)))


def test_a_question_made_from_its_answer_knows_nothing_of_the_answer(name):
    moment, past, whole = CHECKINS.time[SEEN - 1] + 1, Log(CHECKINS.select(EARLIER)), Log(delayed(5 * HOUR))
    rows = SEEN + np.unique(whole.user[SEEN:], return_index=True)[1]
    asked = forecasts(name, past, past.ask(whole.user[rows], now=moment))
    assert_same(asked, forecasts(name, whole, whole.ask_before(rows, False, moment)))


def test_rows_before_the_moment_do_change_the_forecasts(name):
    moment, logs = (
        CHECKINS.time[SEEN - 1] + 1,
        (Log(CHECKINS.select(np.arange(n))) for n in (SEEN - 20, SEEN)),
    )
    without, known = (forecasts(name, log, log.ask(USERS, now=moment)) for log in logs)
    assert not any(np.allclose(one, other) for one, other in zip(without[:4], known, strict=False))


@pytest.mark.parametrize("task", ["horizon", "when"])
def test_a_live_call_repeats_the_backtest(name, task):
    rows, settings = CHECKINS.to_frame(), QUICK.get(name)
    result = nextplace.evaluate(CHECKINS, name, task=task, settings=settings)
    cases, known = result.cases().query("model == @name"), int((~result.split.test).sum())
    last = cases[(cases.as_of == cases.as_of.max()) & (cases.user == cases.user.iloc[-1])]
    user, as_of = last.user.iloc[0], last.as_of.iloc[0]
    predictor = nextplace.fit(CHECKINS.select(np.arange(known)), model=name, settings=settings)
    predictor.update(rows[known:][rows.time[known:] < as_of])
    if task == "when":
        live, columns = predictor.when(user=user, as_of=as_of), ["within_hour", "within_day", "within_week"]
    else:
        live, columns = predictor.predict(user=user, as_of=as_of, horizon="7d", k=5), ["probability"]
        assert list(live.place) == list(last.place[:5])
    np.testing.assert_allclose(live[columns], last[columns][: len(live)], rtol=1e-3)
