import copy
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from logs import frame
from pandas.testing import assert_frame_equal
from saved import EARLY, LATE, LOG, fitted, held

import nextplace
from nextplace import NextplaceError
from nextplace.data.geography import haversine_km
from nextplace.predictor import answers
from nextplace.predictor.asking import about_history, about_users
from nextplace.predictor.options import PredictOptions, as_ids


@pytest.fixture(scope="module")
def predictor():
    return fitted()


def test_columns_are_the_prediction_then_what_is_known_then_the_reason(predictor):
    table = predictor.predict("u1", k=3, explain=True)
    assert list(table) == ["user", "rank", "place", "probability", "lat", "lon", "category", "reason"]
    facts = LOG.drop_duplicates("place").set_index("place").loc[table.place]
    assert list(table.lat) == list(facts.lat) and list(table.category) == list(facts.category)
    bare = nextplace.fit(EARLY[["user", "place", "time"]], "popular")
    assert list(bare.predict("u1")) == ["user", "rank", "place", "probability"]
    bare.update(LATE.assign(name="Corner"))
    assert "name" in bare.predict("u1")


def test_ids_stay_text():
    rows = frame(0, [0, 0, 1], [0, 1, 2]).assign(user=["007", "007", "7"], place=["01", "01", "1"])
    predictor = nextplace.fit(rows, "favourites")
    assert predictor.predict("007", k=1).place[0] == "01"
    assert predictor.predict(7, k=1)[["user", "place"]].to_numpy().tolist() == [["7", "1"]]


def test_an_unknown_user_is_named_and_treated_as_a_stranger(predictor, caplog):
    unknown, stranger = predictor.predict("zed"), predictor.predict()
    assert caplog.messages == ["Unknown user 'zed': predicting as for a stranger with no history."]
    assert_frame_equal(unknown.drop(columns="user"), stranger.drop(columns="user"))


@pytest.mark.parametrize("at", [None, "2024-03-12 09:00", "2024-03-12T09:00Z"])
def test_everyone_in_batches_equals_each_alone(predictor, monkeypatch, at):
    monkeypatch.setattr(answers, "_BATCH_USERS", 3)
    alone = [predictor.predict(user, at, 4) for user in sorted(set(EARLY.user))]
    assert len(list(predictor.predict_batches(k=4))) == 3
    assert_frame_equal(predictor.predict_all(at=at, k=4), pd.concat(alone, ignore_index=True))


@pytest.mark.parametrize("model", ["markov", "ranker"])
@pytest.mark.parametrize("at", [None, "2024-03-12 09:00"])
def test_a_users_own_rows_as_a_raw_history_give_their_list(model, at):
    predictor, own = fitted(model=model), EARLY[EARLY.user == "u1"]
    raw = predictor.predict("u1", at, history=own[["place", "time", "utc_offset_minutes"]][::-1])
    assert_frame_equal(raw, predictor.predict("u1", at))


def test_a_raw_history_may_hold_new_places_and_changes_nothing(predictor):
    history = frame(99, [70, 1, 70, 70], [0, 1, 2, 3], name=["Hut", "", "Hut", "Hut"])
    table = fitted(model="favourites").predict(history=history, k=3, explain=True)
    assert table[["user", "place", "name", "category"]].iloc[0].tolist() == ["u99", "p70", "Hut", "c2"]
    assert table.place[1] == "p1" and table.lat[1] == pytest.approx(48.2027)
    predictor.predict(history=history)
    assert held(predictor) == held(EARLY) and "p70" not in set(predictor.checkins.places.ids)


def test_a_history_of_several_people_gets_a_list_each(predictor):
    table = predictor.predict(history=LATE, k=2)
    assert set(table.user) == set(LATE.user)
    alone = predictor.predict(history=LATE[LATE.user == "u3"], k=2)
    assert_frame_equal(table[table.user == "u3"].reset_index(drop=True), alone)
    with pytest.raises(NextplaceError, match="several people"):
        predictor.predict("zed", history=LATE)


def test_near_and_among_combine_and_keep_probabilities(predictor, caplog):
    everything = predictor.predict("u1", k=100)
    inside = everything[haversine_km(48.23, 16.37, everything.lat, everything.lon) <= 1]
    near = predictor.predict("u1", k=100, near=(48.23, 16.37), radius_km=1)
    assert list(near.place) == list(inside.place) and len(near) > 3
    np.testing.assert_allclose(near.probability, inside.probability)
    both = predictor.predict("u1", near="48.23,16.37", radius_km=1, among=["p0", "p11", "p11", "nowhere"])
    assert list(both.place) == ["p11"] and "'nowhere'" in caplog.text
    assert predictor.predict("u1", among=[]).empty
    assert predictor.predict([]).empty


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"k": 0}, "k must"),
        ({"k": 1001}, "1,000"),
        ({"k": 2.5}, "k must"),
        ({"among": EARLY}, "one column"),
        ({"at": "soon"}, "time"),
        ({"at": "9999-01-01"}, "time"),
        ({"near": (48, 16)}, "radius_km"),
        ({"near": (148, 16), "radius_km": 1}, "latitude"),
        ({"near": "here", "radius_km": 1}, "latitude"),
        ({"near": (48, 16), "radius_km": float("nan")}, "above 0"),
    ],
)
def test_a_wrong_option_is_named(predictor, options, cause):
    with pytest.raises(NextplaceError, match=cause):
        predictor.predict("u1", **options)


def test_a_time_with_no_zone_is_read_on_the_users_own_clock():
    rows = pd.DataFrame(
        [
            ("vienna", "a", "2024-03-01T12:00Z", 48.2, 16.37, 60),
            ("traveller", "a", "2024-03-01T12:00Z", 48.2, 16.37, 60),
            ("traveller", "b", "2024-03-10T12:00Z", 35.68, 139.76, 540),
            ("own offset", "a", "2024-03-02T12:00Z", 48.2, 16.37, -300),
        ],
        columns=["user", "place", "time", "lat", "lon", "utc_offset_minutes"],
    )
    model = nextplace.fit(rows, "popular").fitted

    def utc(user, clock):
        queries = about_users(model, as_ids(user), PredictOptions.parse(clock)).queries
        assert str(np.datetime64(int(queries.at[0]) + 60 * int(queries.offset[0]), "s")) == clock + ":00"
        return str(np.datetime64(int(queries.at[0]), "s"))[11:16]

    assert utc("vienna", "2024-03-20T18:30") == "17:30"
    assert utc("vienna", "2024-07-20T18:30") == "16:30"
    assert utc("traveller", "2024-07-20T18:30") == utc("a stranger", "2024-07-20T18:30") == "09:30"
    assert utc("traveller", "2024-03-05T18:30") == "17:30"
    assert utc("own offset", "2024-07-20T18:30") == "23:30"
    raw = about_history(
        model, nextplace.read(rows[:1]), None, PredictOptions.parse(datetime(2024, 7, 20, 18, 30))
    ).queries
    assert raw.offset[0] == 120


@pytest.mark.parametrize("model", ["markov", "ranker"])
def test_updates_equal_the_same_weights_given_the_whole_log(model):
    predictor, whole = fitted(model=model), fitted(LOG, "popular")
    shuffled = LATE.sample(frac=1, random_state=0)
    added = [predictor.update(part) for part in (shuffled[:25], shuffled[25:], shuffled[:25], EARLY[:5])]
    assert added == [25, 35, 0, 0]
    from_the_start = nextplace.Predictor(model, predictor.model, whole.log)
    for at in (None, "2024-03-22 09:00"):
        assert_frame_equal(predictor.predict_all(at=at), from_the_start.predict_all(at=at), atol=1e-6)


def test_a_refused_update_adds_nothing():
    predictor = fitted()
    with pytest.raises(NextplaceError):
        predictor.update(LATE.assign(time=["never", *LATE.time[1:].astype(str)]))
    assert held(predictor) == held(EARLY)


def test_a_copy_is_independent(predictor):
    twin = copy.deepcopy(predictor)
    twin.update(LATE)
    assert held(twin) == held(LOG) and held(predictor) == held(EARLY)


def test_threads_may_share_a_predictor():
    predictor = fitted()

    def step(row):
        predictor.update(LATE[row : row + 1])
        return len(predictor.predict("u1", k=3))

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(step, range(len(LATE)))) == {3}
    assert held(predictor) == held(LOG)
