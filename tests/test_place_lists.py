"""What is known of a place, and whose time zone a row takes."""

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from pandas.testing import assert_frame_equal
from saved import EARLY, LATE, add, csv, fitted, run, saved

import nextplace
from nextplace import NextplaceError
from nextplace.predictor import filters
from nextplace.server import create_app

PENN = {"place": "penn", "lat": 40.75, "lon": -73.99, "name": "Penn Station", "category": "Station"}
TOKYO = {"lat": 35.68, "lon": 139.76}


def known(model, place):
    places = (model if isinstance(model, nextplace.Predictor) else nextplace.load(model)).checkins.places
    [code] = np.flatnonzero(places.ids == place)
    return places.name[code], places.category_names(code), places.lat[code], places.closed[code] == 1


def new_york():
    return nextplace.fit(
        [{**PENN, "user": user, "time": "2024-01-05 09:00"} for user in ("ann", "bo")], "markov"
    )


@pytest.mark.parametrize("through", ["library", "command", "http"])
def test_the_latest_list_wins_and_an_empty_cell_changes_nothing(tmp_path, through):
    path = saved(tmp_path)
    for change, expected in [
        ({"name": "Corner", "closed": True}, ("Corner", "c2", 48.2054, True)),
        ({"name": "Kiosk", "category": "Shop", **TOKYO}, ("Kiosk", "Shop", 35.68, True)),
        ({"name": "", "closed": False}, ("Kiosk", "Shop", 35.68, False)),
    ]:
        listed = pd.DataFrame([{"place": "p2", **change}])
        if through == "library":
            predictor = nextplace.load(path)
            predictor.update(places=listed)
            predictor.save(path)
        elif through == "command":
            assert "1 place" in run("update", path, "--places", csv(listed, tmp_path / "places.csv"))
        else:
            with TestClient(create_app(path), base_url="http://localhost") as client:
                reply = client.put("/places/p2", json=change).json()
            assert (reply["place"], reply["name"], reply["closed"]) == ("p2", expected[0], expected[3])
        assert known(path, "p2") == known(nextplace.fit(path), "p2") == pytest.approx(expected)
        assert ("p2" in set(nextplace.load(path).predict("u1").place)) != expected[3]


@pytest.mark.parametrize("model", ["markov", "ranker"])
def test_a_closed_place_is_in_no_answer_and_its_history_counts(model, caplog):
    predictor = fitted(model=model)
    before = predictor.predict("u1", k=6)
    best = before.place[0]
    predictor.update(places=[{"place": best, "closed": "yes"}])
    predictor.update(EARLY[EARLY.place == best])
    columns = ["place", "probability"]
    assert_frame_equal(predictor.predict("u1", k=5)[columns], before[1:][columns].reset_index(drop=True))
    for options in (
        {},
        {"history": EARLY},
        {"category": before.category[0]},
        {"near": (48.2, 16.37), "radius_km": 50},
    ):
        assert best not in set(predictor.predict("u1", k=100, **options).place)
    assert predictor.predict("u1", among=[best]).empty and "no open place" in caplog.text
    assert not predictor.score(LATE.assign(place=best)).to_frame().mrr.any()


def test_a_closed_that_is_neither_true_nor_false_is_refused():
    with pytest.raises(NextplaceError, match="true or false"):
        fitted().update(places=[{"place": "p1", "closed": "Mondays"}])


def test_another_models_log_does_not_undo_a_list(tmp_path):
    predictor, older = fitted(), fitted()
    predictor.update(places=[{"place": "p1", "name": "New", "closed": True}])
    older.update(LATE, places=[{"place": place, "name": "Old", "closed": False} for place in ("p1", "p2")])
    assert predictor.update(older.checkins) == len(LATE)
    assert [known(predictor, place)[::3] for place in ("p1", "p2")] == [("New", True), ("Old", False)]


def test_a_checkin_fills_gaps_and_changes_nothing_that_is_known(tmp_path):
    new_york().save(path := tmp_path / "m")
    add(path, [{"user": "eve", "place": "hut", "time": "2024-01-06 09:00"}])
    add(path, [{"user": "eve", "place": "hut", "time": "2024-01-07 09:00", "name": "Hut"}])
    wrong = {"user": "eve", "time": "1970-01-02T00:00Z", "name": "Wrong", "category": "Zoo", **TOKYO}
    add(path, [{**wrong, "place": "penn"}, {**wrong, "place": "hut"}])
    predictor = nextplace.load(path)
    assert known(predictor, "penn") == ("Penn Station", "Station", 40.75, False)
    assert known(predictor, "hut") == ("Hut", "Zoo", 35.68, False)
    predictor.update([{"user": "bo", "place": "penn", "time": "2024-01-08 09:00"}])
    assert predictor.checkins.offset[-1] == -300


@pytest.mark.parametrize("time", ["2024-01-06 09:00", "2024-01-06T14:00Z", "2023-12-01 09:00"])
def test_a_row_with_no_position_takes_its_own_users_zone_and_is_stored_once(time):
    predictor, row = new_york(), {"user": "ann", "place": "home", "time": time}
    abroad = {"user": "kai", "place": "shrine", "time": "2023-11-30 08:00", **TOKYO}
    assert predictor.update([abroad, row]) == 2
    assert set(predictor.checkins.to_frame().query("user == 'ann'").utc_offset_minutes) == {-300}
    predictor.update([abroad | {"user": "ann", "time": "2024-01-07 08:00"}])
    assert predictor.update([row]) == 0 and predictor.remove([row]).checkins == 1


def test_in_one_file_a_users_later_position_or_own_offset_goes_before_anothers():
    rows = [
        {"user": "kai", "place": "shrine", **TOKYO},
        {"user": "ann", "place": "home"},
        {"user": "bo", "place": "home", "utc_offset_minutes": 60},
        {"user": "bo", "place": "home"},
        {"user": "cy", "place": "home"},
        {"user": "ann", **PENN},
    ]
    log = nextplace.read([row | {"time": f"2024-01-0{day}T12:00Z"} for day, row in enumerate(rows, 1)])
    assert log.offset.tolist() == [540, -300, 60, 60, 60, -300]


@pytest.mark.parametrize("model", ["markov", "ranker"])
@pytest.mark.parametrize("as_of", [None, "2024-03-06 12:00"])
def test_a_wide_filter_gives_what_offering_every_place_gives(monkeypatch, model, as_of):
    predictor, options = (
        fitted(model=model),
        {"near": (48.23, 16.37), "radius_km": 1.5, "as_of": as_of, "k": 7},
    )
    offered = predictor.predict_all(**options)
    monkeypatch.setattr(filters, "WIDE", 0)
    monkeypatch.setattr(filters, "_WIDE_DEPTH", 12)
    assert_frame_equal(predictor.predict_all(**options), offered, atol=1e-6)
