"""What can be asked of a predictor: when, from where, about whom, and with which filters."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from fastapi.testclient import TestClient
from logs import frame
from pandas.testing import assert_frame_equal
from saved import EARLY, LATE, as_json, csv, fitted, held, run, saved

import nextplace
from nextplace import NextplaceError
from nextplace.predictor import answers, filters
from nextplace.predictor.asking import about_history, about_users
from nextplace.predictor.options import PredictOptions, as_ids
from nextplace.server import create_app

MOMENT = "2024-03-08T12:00Z"
P3 = (48.2 + 3 * 0.0027, 16.37)
NOWHERE = (48.2 + 3.5 * 0.0027, 16.37)


@pytest.fixture(scope="module", params=["markov", "ranker"])
def predictor(request):
    return fitted(model=request.param)


def on(predictor, rows):
    """The same weights with another log."""
    return nextplace.Predictor(predictor.name, predictor.model, fitted(rows, "popular").log)


def asked(predictor, user, **options):
    return about_users(predictor.fitted, as_ids(user), PredictOptions.parse(**options)).queries


def seconds(time):
    return int(pd.Timestamp(time).timestamp())


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"at": "2024-03-20 09:00"},
        {"near": (48.24, 16.37), "radius_km": 3},
        {"among": [f"p{number}" for number in range(25)]},
        {"category": "c2", "new_only": True},
        {"exclude": ["p2", "p3"]},
        {"here": (48.2 + 11 * 0.0027, 16.37)},
        {"history": EARLY[EARLY.user == "u2"]},
    ],
)
def test_as_of_equals_a_log_that_ends_there(predictor, options):
    past = EARLY[EARLY.time < MOMENT]
    assert "p11" in set(EARLY.place) - set(past.place)
    tables = [each.predict("u1", k=30, as_of=MOMENT, **options) for each in (predictor, on(predictor, past))]
    assert len(tables[0]) and set(tables[0].place) <= set(past.place)
    assert_frame_equal(*tables, atol=1e-6)


def test_a_category_learned_later_does_not_count_earlier():
    rows = frame(0, [0, 1, 1], [0, 1, 50]).assign(category=["Cafe", None, "Cafe"])
    predictor = fitted(rows, "popular")
    assert list(predictor.predict("u0", category="Cafe", as_of="2024-03-05").place) == ["p0"]
    assert len(predictor.predict("u0", category="Cafe")) == 2


def test_the_moment_of_a_question(monkeypatch):
    predictor, end = fitted(), seconds(EARLY.time.max())
    assert asked(predictor, "u1").now[0] == end
    assert asked(predictor, "u1", as_of="2024-03-10 13:00").now[0] == seconds("2024-03-10T12:00Z")
    summer = asked(predictor, "u1", as_of="2024-03-30 13:00", at="2024-03-31 13:00")
    assert (summer.at[0] - summer.now[0], summer.offset[0]) == (23 * 3600, 120)

    monkeypatch.setattr("time.time", lambda: end + 0.5)
    live = asked(predictor, EARLY.user.iloc[-1], as_of="now", at=" NOW")
    assert live.now[0] == live.at[0] == end + 1 and live.last_seen()[0] == end

    for rows, moment in [(EARLY[:1], end), (LATE[-1:], seconds(LATE.time.max()))]:
        raw = about_history(predictor.fitted, nextplace.read(rows), None, PredictOptions())
        assert raw.queries.now[0] == moment


@pytest.mark.parametrize("at", ["2024-03-08 12:59", "2024-03-08T11:59Z"])
@pytest.mark.parametrize("as_of", [MOMENT, "2024-03-08 13:00", "now"])
def test_a_visit_cannot_come_before_the_question(at, as_of):
    with pytest.raises(NextplaceError, match="at is before as_of for 'u1'"):
        fitted().predict("u1", at, as_of=as_of)


@pytest.mark.parametrize("options", [{}, {"category": ["c1", "c2"]}, {"here": P3, "exclude": ["p3"]}])
def test_a_table_gets_a_list_for_each_row(predictor, monkeypatch, options):
    monkeypatch.setattr(answers, "_BATCH_USERS", 3)
    monkeypatch.setattr(filters, "_BATCH_ENTRIES", 30)
    rows = [
        ("u1", None, "2024-04-01 09:00"),
        ("u1", "2024-03-05 12:00", None),
        ("zed", MOMENT, "2024-03-09 20:00"),
        ("u2", None, None),
        ("u1", None, "2024-04-01 09:00"),
    ]
    table = pd.DataFrame(rows, columns=["user", "as_of", "at"], index=[7, 7, 2, 1, 0])
    found = predictor.predict(table, k=3, **options)
    assert list(found)[:5] == ["row", "user", "as_of", "at", "rank"]
    for row, (user, as_of, at) in enumerate(rows):
        own = found[found.row == row].drop(columns=["row", "as_of", "at"]).reset_index(drop=True)
        assert_frame_equal(own, predictor.predict(user, at, 3, as_of=as_of, **options), atol=1e-6)


@pytest.mark.parametrize("kind", [dict, pa.table, pl.DataFrame, lambda t: pd.DataFrame(t).to_dict("records")])
def test_any_kind_of_table_will_do(kind):
    predictor, at = fitted(), pd.Timestamp("2024-03-06 09:00").to_pydatetime()
    found = predictor.predict(kind({"user": ["u2", "u1"], "at": [at, at]}))
    assert_frame_equal(found.drop(columns=["row", "at"]), predictor.predict(["u2", "u1"], at))
    assert predictor.predict(pd.DataFrame({"user": [], "at": []})).empty


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        ({"who": ["u1"]}, {}, "needs a column 'user'"),
        ({"user": ["u1", None]}, {}, "Row 1"),
        ({"user": ["u1", "u2"], "at": ["now", "soon"]}, {}, "'soon' in row 1"),
        ({"user": ["u1"], "at": ["now"]}, {"at": "now"}, "both"),
        ({"user": ["u1"]}, {"history": LATE}, "no history"),
    ],
)
def test_a_wrong_table_is_named(table, options, cause):
    with pytest.raises(NextplaceError, match=cause):
        fitted().predict(pd.DataFrame(table), **options)


def test_here_at_a_known_place_is_a_raw_checkin_there(predictor):
    history = pd.concat([EARLY[EARLY.user == "u1"], frame(1, [3], [0]).assign(time=EARLY.time.max())])
    found = predictor.predict("u1", here=(P3[0] + 0.0002, P3[1]), explain=True)
    assert_frame_equal(found, predictor.predict("u1", history=history, explain=True))
    assert not found.equals(predictor.predict("u1", explain=True)) and held(predictor) == held(EARLY)


def test_here_prefers_the_users_own_place_and_takes_the_clock_of_the_position():
    rows = frame([0, 1], [0, 1], [0, 1]).assign(lat=[48.2, 48.2002])
    predictor = fitted(rows, "popular")
    queries = asked(predictor, ["u0", "u1", "zed"], here=(48.20015, 16.37))
    assert queries.history.place[queries.stop - 1].tolist() == [0, 1, 1]
    in_tokyo = asked(predictor, "u0", here=(35.68, 139.76), at="2024-03-20 18:30")
    assert (in_tokyo.at[0], in_tokyo.offset[0]) == (seconds("2024-03-20T09:30Z"), 540)


@pytest.mark.parametrize("model", ["stay-put", "ranker", "rnn-short"])
def test_here_at_no_known_place_is_never_an_answer(model):
    predictor, history = fitted(model=model), frame(99, [70], [400])
    for table in (predictor.predict_all(here=NOWHERE), predictor.predict(history=history, here=NOWHERE)):
        assert set(table.place) <= {*EARLY.place, "p70"} and set(table.groupby("user").size()) == {10}
    if model == "ranker":
        near = predictor.predict(here=NOWHERE, among=["p3", "p4"], explain=True)
        assert any("150 m from their position" in reason for reason in near.reason)


def test_category_and_exclude_keep_the_order_and_the_probabilities(predictor, caplog):
    everything = predictor.predict("u1", k=100)
    for options, kept in [
        ({"category": "C1"}, everything.category == "c1"),
        (
            {"category": ["c1", "c22"], "exclude": ["p1"]},
            (everything.category == "c1") & (everything.place != "p1"),
        ),
        ({"exclude": everything.place[:1]}, everything["rank"] > 1),
        ({"exclude": everything.place[:17]}, everything["rank"] > 17),
    ]:
        found = predictor.predict("u1", k=2, **options)
        assert list(found.place) == list(everything.place[kept][:2])
        np.testing.assert_allclose(found.probability, everything.probability[kept][:2], rtol=1e-5)
    assert caplog.messages == ["category: passed over 'c22', not in the model. Did you mean 'c2'?"]


def test_filters_fill_lists_from_a_large_city_and_exclude_stays_shallow(monkeypatch):
    city = nextplace.simulate(users=60, places=1500, checkins=6000)
    predictor = nextplace.fit(city, settings={"epochs": 0})
    counts = city.to_frame().groupby("category").place.nunique()
    rarest = counts[counts >= 5].idxmin()
    assert list(predictor.predict("u1", k=5, category=rarest).category) == [rarest] * 5
    top = predictor.predict("u1", k=300).place
    found = predictor.predict("u1", exclude=top)
    assert len(found) == 10 and not found.place.isin(top).any()

    depths, rank = [], predictor.model.rank
    monkeypatch.setattr(
        predictor.model,
        "rank",
        lambda log, q, k, scope: depths.append((k, scope.among)) or rank(log, q, k, scope),
    )
    predictor.predict("u1", exclude=top[100:])
    assert depths == [(20, None)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"new_only": True}, "they have visited every place, and new_only"),
        ({"new_only": True, "category": "c1"}, "they have visited every place that passes the filters"),
        ({"as_of": "2020-01-01"}, "no place was known at that time"),
        ({"as_of": "2024-03-04 09:30", "among": ["p2"]}, "no place that passes the filters was known"),
        ({"category": "Zoo", "among": ["p1"]}, "no place of the model passes category."),
        ({"category": "c2", "among": ["p1"]}, "passes among and category."),
        ({"near": (10, 10), "radius_km": 1}, "passes near."),
        ({"among": ["p1"], "exclude": ["p1"]}, "passes among and exclude."),
        ({"exclude": ["p0", "p1", "p2"]}, "exclude names every place"),
        ({"user": []}, "no user was named"),
    ],
)
def test_an_empty_list_says_why(predictor, caplog, options, cause):
    alone = on(predictor, frame(0, [0, 1, 2, 0], [0, 1, 2, 3]))
    assert alone.predict(**{"user": "u0", "explain": True} | options).empty
    assert caplog.messages[-1].startswith("The list is empty: ") and cause in caplog.messages[-1]


def test_an_empty_list_among_others_is_named(caplog):
    predictor = nextplace.fit(frame([0, 0, 1], [0, 1, 0], [0, 1, 2]), "markov")
    assert list(predictor.predict_all(new_only=True).user) == ["u1"]
    assert "The list is empty for 'u0': they have" in caplog.text
    predictor.forget("u0"), predictor.forget("u1")
    for empty in (predictor.predict_all, predictor.predict):
        assert empty().empty and "holds no check-ins" in caplog.messages[-1]


def test_an_embedding_model_says_when_a_list_is_empty_for_want_of_a_refit(caplog):
    predictor = fitted(model="rnn-short")
    predictor.update(frame(0, [70], [900]).assign(category="Zoo"))
    assert predictor.predict("u1", category="zoo").empty and "Fit it again" in caplog.messages[-1]


def test_a_reason_names_a_place_by_its_name_else_its_category_else_its_id():
    rows = frame(0, [0, 1, 0], [0, 1, 2], name="Blue Bottle").assign(category="Cafe")
    for dropped, name in [([], "Blue Bottle"), (["name"], "the Cafe"), (["name", "category"], "p0")]:
        table = nextplace.fit(rows.drop(columns=dropped), "markov").predict("u0", explain=True)
        assert table.reason[0] == f"came here once after {name}"
    numbered = rows[["user", "time"]].assign(place=[5, 6, 5])
    assert nextplace.fit(numbered, "markov").predict("u0", explain=True).reason[0].endswith("after place 5")


def test_an_ambiguous_date_is_refused_with_a_cure_that_applies(tmp_path):
    predictor, date = fitted(model="markov"), "01/02/2024"
    message = f"comes first in dates such as '{date}'. Write them like 2024-05-03."
    for ask in (
        lambda: predictor.predict("u1", at=date),
        lambda: predictor.predict("u1", as_of=date),
        lambda: predictor.predict(pd.DataFrame({"user": "u1", "at": ["2024-04-01", date]})),
        lambda: predictor.expire(before=date),
        lambda: nextplace.evaluate(EARLY, ["markov"], test_from=date),
    ):
        with pytest.raises(NextplaceError, match=f"{message}$"):
            ask()
    with pytest.raises(NextplaceError, match="Cannot read the time 'noon'"):
        predictor.predict("u1", at="noon")
    rows = [{"user": "u1", "place": "p1", "time": time} for time in ("2024-04-01", date)]
    with TestClient(create_app(saved(tmp_path)), base_url="http://localhost:8000") as client:
        for route, body, field in [
            ("/predict", {"at": date}, "at"),
            ("/predict", {"history": rows}, "history[1].time"),
            ("/checkins", rows, "[1].time"),
        ]:
            detail = client.post(route, json=body).json()["detail"]
            assert detail.startswith(f"{field}: ") and detail.endswith(message)


def test_the_command_and_the_service_ask_as_the_library_does(tmp_path):
    model = saved(tmp_path)
    question = {"user": "u1", "as_of": MOMENT, "here": P3, "category": ["C1", "c2"], "exclude": ["p2"]}
    expected = nextplace.load(model).predict(**question).to_dict("records")
    (tmp_path / "exclude.txt").write_text("p2\n")
    flags = ["--as-of", MOMENT, "--here", "{},{}".format(*P3), "--category", "C1", "--category", "c2"]
    flags += ["--exclude", tmp_path / "exclude.txt", "--json"]
    assert json.loads(run("predict", model, "--user", "u1", *flags)) == expected != []
    assert [
        row for row in json.loads(run("predict", model, "--all", *flags)) if row["user"] == "u1"
    ] == expected
    with TestClient(create_app(model), base_url="http://localhost") as client:
        assert client.post("/predict", json=question).json()["predictions"] == expected
        live = client.post("/predict", json={"as_of": "now", "at": "now", "category": "zoo"}).json()
        assert live["predictions"] == [] and "'zoo'" in live["notices"][0]
        seen = client.get("/history", params={"user": "u1", "as_of": MOMENT}).json()["checkins"]
    assert seen == ((EARLY.user == "u1") & (EARLY.time < MOMENT)).sum()


def test_a_batch_with_a_time_far_ahead_is_refused_whole(tmp_path):
    model, now = saved(tmp_path), pd.Timestamp.now("UTC").floor("s")
    rows = LATE[:3].assign(time=[now + pd.Timedelta(hours=hours) for hours in (23, 25, 0)])
    predictor, named = nextplace.load(model), "'{user}' at '{place}' is dated".format(**rows.iloc[1])
    with pytest.raises(NextplaceError, match=named):
        predictor.update(rows)
    with pytest.raises(NextplaceError, match=named):
        run("update", model, csv(rows, tmp_path / "rows.csv"))
    with TestClient(create_app(model), base_url="http://localhost") as client:
        reply = client.post("/checkins", json=as_json(rows))
    assert reply.status_code == 422 and reply.json()["detail"].startswith("[1].time: ")
    assert held(predictor) == held(model) == held(EARLY) and predictor.update(rows[:1]) == 1
    with pytest.raises(NextplaceError, match="more than a day"):  # one user's rows do not move the limit
        predictor.update(rows[:1].assign(time=now + pd.Timedelta(hours=46)))


def test_a_log_that_is_all_ahead_of_the_clock_goes_on():
    early, late = (rows.assign(time=rows.time + pd.Timedelta(days=20_000)) for rows in (EARLY, LATE))
    predictor = fitted(early)
    assert predictor.update(late[:5]) == 5
    with pytest.raises(NextplaceError, match="more than a day"):
        predictor.update(late)
