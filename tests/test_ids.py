import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from saved import EARLY, csv, run

import nextplace
from nextplace.data.ids import id_type
from nextplace.server import create_app

BOTH = frozenset({"user", "place"})
ROWS = pd.DataFrame(
    {"user": [111, 5, 111, 20], "place": [7, 8, 9, 7], "time": [f"2024-05-0{d} 12:00" for d in "1234"]}
)


@pytest.mark.parametrize("integers", [BOTH, frozenset()])
@pytest.mark.parametrize("id", [111, "111", 111.0, np.int32(111)])
def test_rows_are_picked_by_the_callers_id_in_either_type(integers, id):
    log = replace(nextplace.read(ROWS), integer_ids=integers)
    for mask in (log.user == id, ~(log.user != id), log.user.isin({id}), np.isin(log.user, [id, "zed"])):
        assert log.select(mask).time.tolist() == log.time[[0, 2]].tolist()
    assert np.isin(log.user, [id], invert=True).tolist() == [False, True, False, True]
    assert id in log.user and (log.place == 7).sum() == 2 and not (log.user == "0111").any()


def test_a_table_has_ids_in_the_type_that_they_came_in():
    assert nextplace.read(ROWS).to_frame().merge(ROWS, on=["user", "place"]).shape[0] == 4
    assert replace(nextplace.read(ROWS), integer_ids=frozenset()).to_frame().user.tolist() == [
        "111",
        "5",
        "111",
        "20",
    ]
    hashed = replace(nextplace.read(ROWS.assign(place=np.uint64(2**64 - 1))), integer_ids=BOTH)
    assert hashed.place.tolist() == [2**64 - 1] * 4


@pytest.mark.parametrize("ids", [["7", "007"], ["+7"], ["7", "a"], ["-1", str(2**63)], ["7", None], ["0x7"]])
def test_ids_that_integers_would_change_are_text(ids):
    assert id_type(np.array(ids, object)) is np.object_


def test_a_table_has_the_ends_of_stays():
    table = replace(nextplace.read(ROWS), duration=np.array([60, -1, 0, 7200], np.int32)).to_frame()
    assert (table.end - table.time).dt.total_seconds().fillna(-1).tolist() == [60, -1, 0, 7200]
    assert "end" not in nextplace.read(ROWS).to_frame()


def integer_model():
    rows = EARLY.assign(user=EARLY.user.str[1:].astype(int) + 5, place=EARLY.place.str[1:].astype(int))
    return nextplace.fit(rows, "markov"), rows


def kinds(predictor):
    table = predictor.predict_all(k=1)
    return {kind for kind in BOTH if table[kind].dtype == np.int64}


def test_predictions_merge_with_the_callers_table():
    predictor, rows = integer_model()
    table = predictor.predict_all(k=1)
    assert table.user.tolist() == sorted(set(rows.user))
    assert len(table.merge(rows[["user", "place"]].drop_duplicates())) == len(table)
    assert predictor.predict("6").user[0] == 6 and predictor.predict(404).user[0] == 404
    for odd in ("zed", "06", str(2**70)):
        assert predictor.predict([6, odd], k=1).user.tolist() == ["6", odd]
    assert predictor.predict().user.isna().all() and predictor.predict(6, among=[]).place.dtype == np.int64


def test_ids_are_integers_for_as_long_as_all_of_their_kind_are(tmp_path, caplog):
    predictor, path = integer_model()[0], tmp_path / "m"
    predictor.update([{"user": "77", "place": "78", "time": "2024-06-01 12:00"}])
    predictor.forget(5)
    predictor.save(path)
    assert kinds(nextplace.load(path)) == kinds(nextplace.fit(path)) == BOTH

    odd = pd.DataFrame([{"user": "007", "place": "3", "time": "2024-06-02 12:00"}])
    run("update", path, csv(odd, tmp_path / "odd.csv"))
    predictor.update(odd)
    assert "user ids now come back as text" in caplog.text
    for each in (predictor, nextplace.load(path)):
        assert kinds(each) == each.checkins.integer_ids == {"place"} and "007" in set(each.checkins.user)
    predictor.forget("007")
    assert kinds(predictor) == BOTH


def test_parquet_has_integers_and_json_has_text(tmp_path):
    integer_model()[0].save(tmp_path / "m")
    run("predict", tmp_path / "m", "--all", "-o", tmp_path / "out.parquet")
    assert list(pd.read_parquet(tmp_path / "out.parquet")[["user", "place"]].dtypes) == [np.int64] * 2
    with TestClient(create_app(tmp_path / "m"), base_url="http://localhost") as client:
        served = client.post("/predict", json={"user": 6}).json()["predictions"]
    assert json.loads(run("predict", tmp_path / "m", "--user", 6, "--json")) == served
    assert served[0]["user"] == "6" and isinstance(served[0]["place"], str)
