"""What is particular to the ranker. It also inherits test_every_model.py."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from logs import frame, friends, wandering
from safetensors.numpy import load_file, save_file

import nextplace
from nextplace.data.geography import haversine_km
from nextplace.log import Log
from nextplace.models.ranker.columns import CANDIDATE_NAMES, C
from nextplace.models.ranker.evidence import gather
from nextplace.models.ranker.scorer import SHAPES, Inputs, encode, next_scores
from nextplace.models.ranker.weights import PRETRAINED, aligned, load_scorer, with_names

UNTRAINED = {"epochs": 0}


@cache
def city():
    return nextplace.simulate(users=60, places=900, checkins=6000, seed=1)


@cache
def predictor():
    return nextplace.fit(city(), settings=UNTRAINED)


def by_place(log, evidence, q=0):
    real = evidence.place[q] >= 0
    index = log.places.ids[evidence.place[q][real]]
    return pd.DataFrame(evidence.candidate[q][real], index, CANDIDATE_NAMES).sort_index()


def test_evidence_on_a_worked_example():
    rows = frame([1, 1, 0, 0, 0, 0, 0, 0, 0, 0], [1, 4, 1, 2, 1, 2, 1, 3, 1, 9], range(10))
    log = Log(nextplace.read(rows, friends=friends(2)))
    found = by_place(log, gather(log, log.ask_before(np.array([9]), False)))
    assert list(found.index) == ["p1", "p2", "p3", "p4"]  # p9 does not exist yet
    assert list(found.VISITS) == [4, 2, 1, 0]
    assert list(found.MOVES) == [0, 2, 1, 0]
    assert list(found.HOURS_SINCE) == [0, 3, 1, 0]
    assert list(found.CROWD_MOVES) == [0, 0, 0, 1]
    assert list(found.FRIENDS) == list(found.POPULARITY) == [1, 0, 0, 1]
    assert list(found.KM_FROM_LAST) == pytest.approx([0, 0.3, 0.6, 0.9], abs=0.002)


@pytest.mark.parametrize("time_known", [False, True])
def test_evidence_is_the_same_with_the_future_cut_off(time_known):
    whole = Log(city())
    rows = np.random.default_rng(0).integers(100, len(whole), 12)
    queries = whole.ask_before(rows, time_known)
    together = gather(whole, queries)
    for q, row in enumerate(rows):
        seen = np.searchsorted(whole.timeline[0], queries.as_of[q])
        past = Log(nextplace.read(city().to_frame()[:seen], friends=_friend_table()))
        alone = gather(
            past, past.ask(past.users.find([city().users[city().user_code[row]]]), queries.at[q : q + 1])
        )
        pd.testing.assert_frame_equal(by_place(whole, together, q), by_place(past, alone), rtol=1e-4)
        np.testing.assert_allclose(together.query[q], alone.query[0], rtol=1e-4)
        np.testing.assert_allclose(together.pace[q], alone.pace[0], rtol=1e-4)


def _friend_table():
    return pd.DataFrame(city().users[city().friends], columns=["user", "friend"])


@pytest.mark.parametrize("centre", [(48.2, 16.4), (0.001, 0.001), (-17, 179.999), (70, 20)])
def test_the_nearest_places_are_candidates_across_cell_borders(centre):
    random = np.random.default_rng(0)
    lat, lon = (
        centre[0] + random.normal(0, 0.02, 1500),
        (centre[1] + random.normal(0, 0.02, 1500) + 180) % 360 - 180,
    )
    lat[0], lon[0] = centre
    listed = pd.DataFrame({"place": [f"p{i}" for i in range(1500)], "lat": lat, "lon": lon})
    log = Log(nextplace.read(frame(0, [0, 0], [0, 1]), places=listed))
    found = by_place(log, gather(log, log.ask_before(np.array([1]), False)))
    assert set(listed.place[np.argsort(haversine_km(*centre, lat, lon))[:5]]) <= set(found.index)


def test_the_pretrained_scorer_is_small_and_holds_only_weights_and_their_names():
    assert set(load_file(PRETRAINED)) == {*SHAPES, "candidate_columns", "query_columns"}
    assert PRETRAINED.stat().st_size < 300_000


def test_weights_follow_their_columns_names():
    weights = load_scorer(PRETRAINED)
    order = np.random.default_rng(0).permutation(len(CANDIDATE_NAMES))
    names = [CANDIDATE_NAMES[row].replace("IS_LAST", "RETIRED") for row in order]
    stored = with_names(weights) | {"candidate_columns": np.frombuffer(" ".join(names).encode(), np.uint8)}
    stored |= {name: weights[name][order] for name in ("first", "candidate_mean", "candidate_scale")}
    weights["first"][C.IS_LAST] = 0
    log = Log(city())
    inputs = Inputs.of(gather(log, log.ask_before(np.arange(0, 6000, 300), True)))
    scores = (next_scores(each, encode(each, inputs))[0] for each in (aligned(stored), weights))
    np.testing.assert_allclose(*scores, rtol=1e-6, atol=1e-4)
    assert aligned(stored | {"first": stored["first"][1:]}) is None


def test_it_beats_favourites_with_or_without_pretraining_and_training_does_no_harm():
    def mrr(**settings):
        results = nextplace.evaluate(city(), settings=settings, time_known=True).to_dict()["results"]
        return results["ranker"]["mrr"], results["favourites"]["mrr"]

    untrained, favourites = mrr(epochs=0)
    assert untrained > 1.1 * favourites and mrr()[0] > 0.99 * untrained
    assert mrr(pretrained=False)[0] > 1.1 * favourites


def test_long_lists_and_filters_are_filled():
    user = city().to_frame().user.mode()[0]
    everything = predictor().predict(user, k=500)
    new = predictor().predict(user, k=400, new_only=True)
    assert everything.place.nunique() == min(500, len(city().places)) and len(new) >= 300
    assert everything.probability.sum() <= 1 + 1e-9
    pd.testing.assert_frame_equal(everything[:5], predictor().predict(user, k=5), rtol=1e-4)


def test_a_raw_history_can_return_to_a_place_that_the_log_lacks():
    history = frame(0, [7001, 7002] * 6 + [7001], np.arange(13) * 12, lat=48.2)
    as_of = history.time.max() + pd.Timedelta(seconds=1)
    assert predictor().predict(history=history, as_of=as_of, k=1).place[0] == "p7002"


def test_a_reason_gives_the_evidence_that_counted():
    places = [0, 1, 2, 3, 4] * 14 + [0]
    table = nextplace.fit(frame(0, places, np.cumsum(np.tile([1, 7, 3], 24)[:71]))).predict(
        user="u0", explain=True
    )
    assert table.place[0] == "p1" and "came here 14 times after the c0" in table.reason[0]
    assert all(table.reason)


def test_a_wrong_starting_point_is_refused(tmp_path):
    save_file({"first": np.zeros(3)}, tmp_path / "other")
    for start, cause in ((tmp_path / "other", "not a scorer"), ("flase", "true, false or")):
        with pytest.raises(nextplace.NextplaceError, match=cause):
            nextplace.fit(wandering(), settings={"pretrained": str(start)})


def test_a_long_history_does_not_crowd_out_the_nearest_new_place():
    own = frame(0, np.tile(np.arange(300), 3), np.arange(900))
    miles_off = frame(1, [330], [0])
    log = Log(nextplace.read(pd.concat([miles_off, own, frame(0, [0], [900])])))
    assert by_place(log, gather(log, log.ask_before(np.array([901]), False))).NEAREST_NEW["p330"] == 1


def test_after_a_silence_it_stops_expecting_the_shop_next_door():
    """Most days start at p0. Now and then the user goes to p20 in the evening, and then straight to p21."""
    days, outings = np.arange(40) * 24, np.arange(3, 40, 6) * 24 + 10
    rows = pd.concat(
        [frame(0, [0] * 40, days), frame(0, [20] * 7, outings), frame(0, [21] * 6, outings[:-1] + 0.2)]
    )
    fitted, arrived = nextplace.fit(rows, settings=UNTRAINED), rows.time.max()
    assert fitted.predict("u0").place[0] == "p21"
    for hours in (12, 24 * 5):
        assert fitted.predict("u0", as_of=arrived + pd.Timedelta(hours=hours)).place[0] == "p0"


@pytest.mark.parametrize("stay", [2, 3], ids=["an overlapping stay", "the last stay"])
def test_an_end_that_has_not_come_changes_nothing(stay):
    rows = frame(0, [1, 2, 1, 2], [0, 5, 24, 29])

    def answer(hours):
        lengths = pd.to_timedelta(np.where(rows.index == stay, hours, 1), unit="h")
        fitted = nextplace.fit(rows.assign(end=rows.time + lengths), settings=UNTRAINED)
        return fitted.predict("u0", as_of=rows.time.max() + pd.Timedelta(hours=2))

    pd.testing.assert_frame_equal(answer(10), answer(18), check_exact=True)
