"""The tests that every registered model inherits."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from logs import friends, rounds, wandering
from quick_settings import QUICK

import nextplace
from nextplace.models import MODELS

pytestmark = pytest.mark.parametrize("name", MODELS)

LOG = wandering()
KNOWN = len(LOG) * 4 // 5


def fit(name, rows, **options):
    return nextplace.fit(
        nextplace.read(rows, friends=friends()), model=name, settings=QUICK.get(name), **options
    )


def evaluate(name, rows, **options):
    checkins = nextplace.read(rows, friends=friends())
    return nextplace.evaluate(checkins, [name], settings=QUICK.get(name), **options)


def own_cases(name, result):
    table = result.cases()
    return table[table.model == name].reset_index(drop=True)


def cases(name, rows, time_known=False):
    return own_cases(name, evaluate(name, rows, protocol="chronological", time_known=time_known))


@cache
def evaluated(name, time_known):
    return evaluate(name, LOG, time_known=time_known)


def backtested(name, time_known):
    return own_cases(name, evaluated(name, time_known))


@cache
def fitted(name):
    return fit(name, LOG[:KNOWN])


def reloaded(name, folder):
    fitted(name).save(folder / "copy.model")
    return nextplace.load(folder / "copy.model")


def assert_same_lists(one, other):
    assert list(one.place) == list(other.place)
    np.testing.assert_allclose(one.probability, other.probability, rtol=1e-3, atol=1e-6)


def assert_repeats(live, case):
    assert live.place[0] == case.predicted
    assert live.probability[0] == pytest.approx(case.probability, rel=1e-3)
    assert list(live["rank"][live.place == case.place]) == ([] if pd.isna(case.rank) else [case.rank])


def assert_valid(table, size):
    assert list(table["rank"]) == list(range(1, size + 1))
    assert table.place.is_unique
    assert table.probability.between(0, 1).all() and table.probability.sum() <= 1 + 1e-5
    assert (np.diff(table.probability) <= 1e-7).all()


def test_learns_a_planted_pattern(name):
    if name == "popular":
        rows = rounds().assign(place=lambda table: table.place.where(table.index % 5 > 1, "hub"))
        assert (cases(name, rows).predicted == "hub").all()
    else:
        # Three of 36 places are the user's own; chance would find them 8% of the time.
        assert (cases(name, rounds())["rank"].fillna(100) <= 3).mean() > 0.8


@pytest.mark.parametrize("time_known", [False, True])
def test_the_future_changes_no_earlier_prediction(name, time_known):
    cut = KNOWN + 30
    future = wandering(users=11, places=40, seed=1)[cut:].assign(time=LOG.time[cut:])
    future.loc[cut, "user"] = LOG.user[cut]  # the same question, with another answer
    if not time_known:
        future["time"] += pd.Timedelta(hours=31)
    before, after = backtested(name, time_known), cases(name, pd.concat([LOG[:cut], future]), time_known)
    assert list(before.predicted[:31]) == list(after.predicted[:31])
    assert list(before["rank"][:30].fillna(0)) == list(after["rank"][:30].fillna(0))
    np.testing.assert_allclose(before.probability[:31], after.probability[:31], rtol=1e-3)


def test_the_future_changes_no_prediction_made_at_an_earlier_moment(name):
    cut = KNOWN + 10
    future = wandering(users=11, places=40, seed=1)[cut:].assign(time=LOG.time[cut:])
    before = own_cases(name, evaluated(name, False).anytime)
    after = own_cases(name, evaluate(name, pd.concat([LOG[:cut], future]), protocol="anytime"))
    both = before[before.as_of <= LOG.time[cut]].merge(after, on=["user", "as_of"])
    assert (both.time_x != both.time_y).sum() >= 10  # the same questions, with other answers
    assert list(both.predicted_x) == list(both.predicted_y)
    np.testing.assert_allclose(both.probability_x, both.probability_y, rtol=1e-3)


@pytest.mark.parametrize("time_known", [False, True])
def test_a_live_call_repeats_the_backtest(name, time_known, tmp_path):
    predictor, seen, compared = reloaded(name, tmp_path), KNOWN, 0
    previous = LOG.index.to_series().groupby(LOG.user).shift()
    visible = LOG.index.to_series() if time_known else previous + 1
    for row, until in visible[KNOWN:][lambda rows: rows >= KNOWN].sort_values()[::4].astype(int).items():
        if until > seen:
            predictor.update(LOG[seen:until])
            seen = until
        live = predictor.predict(user=LOG.user[row], at=LOG.time[row] if time_known else None, k=100)
        assert_repeats(live, next(backtested(name, time_known)[row - KNOWN :].itertuples()))
        compared += 1
    assert compared >= 10


@pytest.mark.parametrize("time_known", [False, True])
def test_a_live_call_as_of_a_moment_repeats_the_backtest(name, time_known, tmp_path):
    predictor, seen = reloaded(name, tmp_path), KNOWN
    asked = own_cases(name, evaluated(name, time_known).anytime)[::11]
    for case in asked.itertuples():
        if (until := LOG.time.searchsorted(case.as_of)) > seen:
            predictor.update(LOG[seen:until])
            seen = until
        live = predictor.predict(
            user=case.user, as_of=case.as_of, at=case.time if time_known else None, k=100
        )
        assert_repeats(live, case)
    assert len(asked) >= 10


def test_a_reloaded_model_gives_the_same_list(name, tmp_path):
    assert_same_lists(
        reloaded(name, tmp_path).predict(user="u1", k=15), fitted(name).predict(user="u1", k=15)
    )


def test_the_same_seed_gives_the_same_result(name):
    pd.testing.assert_frame_equal(fit(name, LOG[:KNOWN]).predict(user="u1"), fitted(name).predict(user="u1"))


def test_late_rows_give_the_same_result_as_punctual_ones(name, tmp_path):
    punctual, late = reloaded(name, tmp_path), reloaded(name, tmp_path)
    punctual.update(LOG[KNOWN:])
    for part in (2, 0, 1, 0):
        late.update(LOG[KNOWN + part :: 3])
    for user in ("u0", "u7"):
        assert_same_lists(late.predict(user=user, k=15), punctual.predict(user=user, k=15))


def test_filters_fill_the_list_and_keep_probabilities(name):
    everything = fitted(name).predict(user="u1", k=100).set_index("place").probability
    own = set(LOG.place[:KNOWN][LOG.user[:KNOWN] == "u1"])
    new = fitted(name).predict(user="u1", k=3, new_only=True)
    among = fitted(name).predict(user="u1", k=3, among=list(everything.index[-4:]))
    assert own.isdisjoint(new.place) and set(among.place) < set(everything.index[-4:])
    for table in (new, among):
        assert_valid(table, 3)
        np.testing.assert_allclose(table.probability, everything[table.place], rtol=1e-3)


def test_a_stranger_and_unknown_places_get_a_list(name):
    history = LOG[:6].assign(user="visitor", place=["p1", "elsewhere", "p2", "p1", "p2", "elsewhere"])
    assert_valid(fitted(name).predict(user="nobody", k=5), 5)
    assert_valid(fitted(name).predict(history=history, k=5), 5)


def test_a_forgotten_user_leaves_a_working_model(name, tmp_path):
    predictor = reloaded(name, tmp_path)
    predictor.forget("u0")
    assert_valid(predictor.predict(user="u1", k=5), 5)
    assert_same_lists(predictor.predict(user="u0"), predictor.predict(user="nobody"))


@pytest.mark.parametrize(
    "rows",
    [LOG[:80].drop(columns=["lat", "lon", "category"]), LOG[:80].assign(user="u1"), LOG[:20]],
    ids=["no coordinates or categories", "one user", "20 rows"],
)
def test_sparse_logs_work(name, rows):
    predictor = nextplace.fit(rows, model=name, settings=QUICK.get(name))
    assert_valid(predictor.predict(user="u1", k=3), 3)
