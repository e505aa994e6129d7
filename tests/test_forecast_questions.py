"""`horizon`, `when`, `audience` and `footfall` as users ask them, of every model that forecasts."""

import io
import json
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from logs import START, frame, friends, wandering
from pandas.testing import assert_frame_equal
from saved import as_json, csv, run

import nextplace
from nextplace import NextplaceError
from nextplace.models import FORECASTERS, MODELS, audience, model_type
from nextplace.models.forecasts import Forecaster
from nextplace.predictor import answers, footfalls
from nextplace.server import create_app, schemas

ROWS = wandering(users=12, rows=500)
CUT = ROWS.time[330]
NAMES = [name for name in FORECASTERS if issubclass(model_type(name), Forecaster)]
QUESTIONS = [
    ("predict", {"user": "u1", "horizon": "3d", "explain": True}),
    ("predict", {"user": "u2", "horizon": "1h", "category": "c1", "new_only": True}),
    ("predict", {"user": "u2", "horizon": "1d", "here": "48.2027,16.37"}),
    ("when", {"user": "u1"}),
    ("when", {"user": "nobody"}),
    ("audience", {"place": "p3", "horizon": "7d", "n": 5}),
    ("audience", {"category": "c2", "horizon": "1d"}),
    ("audience", {"near": "48.24,16.37", "radius_km": 0.4, "horizon": "30d", "new_only": True}),
    ("footfall", {"horizon": "2d"}),
    ("footfall", {"horizon": "12h", "every": "3h", "place": "p3"}),
    ("footfall", {"horizon": "7d", "by": "category"}),
]


def fit(rows, name="fading"):
    """With no training, so that any part of a log gives the same weights."""
    settings = {"epochs": 0} if name == "ranker" else {}
    return nextplace.fit(nextplace.read(rows, friends=friends()), name, settings)


def with_log(predictor, rows):
    return nextplace.Predictor(predictor.name, predictor.model, fit(rows).log)


@pytest.fixture(scope="module", params=NAMES)
def predictor(request):
    return fit(ROWS, request.param)


@pytest.fixture(scope="module")
def served(predictor, tmp_path_factory):
    path = tmp_path_factory.mktemp("forecasts") / "city.model"
    predictor.save(path)
    with TestClient(create_app(path), base_url="http://localhost:8000") as client:
        yield path, client


def test_the_refusal_names_every_model_that_forecasts():
    able = {name for name in MODELS if issubclass(model_type(name), Forecaster)}
    assert "fading" in able and able <= set(FORECASTERS)
    markov = fit(ROWS, "markov")
    for method, options in [*QUESTIONS, ("when", {}), ("predict_all", {"horizon": "1d"})]:
        with pytest.raises(NextplaceError, match=r"markov says only which place is next.*ranker or fading"):
            getattr(markov, method)(**options)


@pytest.mark.parametrize(("method", "options"), [*QUESTIONS, ("when", {})])
def test_an_answer_as_of_a_time_is_that_of_the_log_cut_there(predictor, method, options):
    whole, cut = (
        getattr(each, method)(**options, as_of=CUT)
        for each in (predictor, with_log(predictor, ROWS[ROWS.time < CUT]))
    )
    assert len(whole)
    assert_frame_equal(whole, cut, rtol=1e-4)


def test_the_end_of_an_outage_does_not_leak_into_it(predictor):
    step, user = np.divmod(np.arange(30 * 36), 30)
    rows = frame(user, (user + step % 2) % 25, step * 24 + user * 0.8 + 17 * 24 * (step >= 30))
    for days in (30.5, 34, 49):
        moment = START + pd.Timedelta(days=days)
        whole, cut = with_log(predictor, rows), with_log(predictor, rows[rows.time < moment])
        for method, options in (QUESTIONS[at] for at in (0, 3, 5, 8)):
            both = (getattr(each, method)(**options, as_of=moment) for each in (whole, cut))
            assert_frame_equal(*both, rtol=1e-4)


@pytest.mark.parametrize(("method", "options"), [QUESTIONS[at] for at in (0, 3, 5, 8)])
def test_a_forecast_says_when_it_takes_a_stale_log_for_an_outage(method, options, caplog):
    step, user = np.divmod(np.arange(30 * 30), 30)
    predictor = fit(frame(user, (user + step % 2) % 25, step * 24 + user * 0.8))
    ask = getattr(predictor, method)
    for as_of in (None, START + pd.Timedelta(days=30.5)):
        ask(**options, as_of=as_of)
    assert "The log ends" not in caplog.text
    ask(**options, as_of="now")
    predictor.update(frame(1, [3], [70 * 24]))  # far ahead of the log's end, and asked about right then
    ask(**options)
    assert caplog.text.count(f"The log ends on {START + pd.Timedelta(days=30):%Y-%m-%d}") == 1


@pytest.mark.parametrize(("method", "options"), QUESTIONS)
def test_the_command_and_the_service_give_the_librarys_answer(predictor, served, method, options, tmp_path):
    (path, client), options = served, options | {"as_of": "2024-03-25 09:00"}
    expected, flags = getattr(predictor, method)(**options), []
    for name, value in options.items():
        flag = "-n" if name == "n" else "--" + name.replace("_", "-")
        flags += [flag] if value is True else [flag, value]
    rows = client.post(f"/{method}", json=options).json()["predictions"]
    assert rows and rows == json.loads(run(method, path, *flags, "--json"))
    run(method, path, *flags, "-o", tmp_path / "out.parquet")
    printed = pd.read_csv(io.StringIO(run(method, path, *flags)))
    for table in (pd.DataFrame(rows), printed, pd.read_parquet(tmp_path / "out.parquet")):
        assert_frame_equal(table.astype(expected.dtypes), expected)
    reply = {"when": schemas.NextCheckin, "audience": schemas.LikelyVisitor, "footfall": schemas.PeriodVisits}
    assert set(reply.get(method, schemas.Prediction)(**rows[0]).model_fields_set) == set(expected)


def test_a_longer_horizon_never_lowers_a_chance(predictor):
    spans = ["1h", "90 min", "8h", timedelta(days=1), "1w", "30 days"]
    places = ["p0", "p3", "p4", "p20"]
    own = [predictor.predict_all(horizon=span, among=places).set_index(["user", "place"]) for span in spans]
    people = [predictor.audience(category="c1", horizon=span).set_index("user") for span in spans]
    for tables in (own, people):
        chances = pd.concat([table.probability for table in tables], axis=1).to_numpy()
        assert (np.diff(chances) >= -1e-6).all() and (chances[:, -1] > chances[:, 0]).all()
        assert chances.min() >= 0 and chances.max() <= 1


def test_a_places_audience_has_each_users_chance_of_it(predictor):
    people = predictor.audience("p3", horizon="7d", n=1000).set_index("user")
    own = predictor.predict_all(horizon="7d", among=["p3"]).set_index("user")
    assert people.probability.is_monotonic_decreasing and list(people["rank"]) == list(range(1, len(own) + 1))
    assert people.probability[own.index].to_numpy() == pytest.approx(own.probability.to_numpy(), rel=1e-3)
    new = predictor.audience("p3", horizon="7d", new_only=True)
    assert set(new.user) == set(ROWS.user) - set(ROWS.user[ROWS.place == "p3"]) != set()


def assert_alike(one, other):
    """In single precision the size of a batch sways the last digits, and so a wait of weeks by seconds."""
    times = [name for name in ("low", "median", "high") if name in one and one[name].dtype.kind == "M"]
    assert_frame_equal(one.drop(columns=times), other.drop(columns=times), rtol=1e-4)
    for name in times:
        assert one[name].isna().equals(other[name].isna())
        assert not ((one[name] - other[name]).abs() > pd.Timedelta(minutes=1)).any()


def test_tables_histories_and_batches_ask_the_same_question(predictor, served, monkeypatch, tmp_path):
    table = {"user": ["u1", "u2"], "as_of": [CUT, None]}
    history, path = ROWS[ROWS.user == "u1"], served[0]
    for method, options in [("predict", {"horizon": "2d"}), ("when", {})]:
        ask = getattr(predictor, method)
        each = pd.concat([ask("u1", as_of=CUT, **options), ask("u2", **options)], ignore_index=True)
        assert_alike(ask(table, **options).drop(columns=["row", "as_of"]), each)
        assert_alike(ask("u1", history=history, **options), ask("u1", **options))
    by_file = json.loads(run("when", path, "--history", csv(history, tmp_path / "h.csv"), "--json"))
    assert by_file == served[1].post("/when", json={"history": as_json(history)}).json()["predictions"]

    whole = predictor.when(), predictor.footfall("3d"), predictor.footfall("3d", by="category")
    assert list(whole[0].user) == sorted(set(ROWS.user)) and whole[1].place.is_monotonic_increasing
    assert len(json.loads(run("when", path, "--all", "--json"))) == len(whole[0])
    monkeypatch.setattr(answers, "_BATCH_USERS", 5)
    monkeypatch.setattr(footfalls, "_BATCH_PLACES", 4)
    assert len(list(predictor.footfall_batches("3d"))) == 6
    parts = predictor.when(), predictor.footfall("3d"), predictor.footfall("3d", by="category")
    for pair in zip(whole, parts, strict=True):
        assert_alike(*pair)


def test_waits_are_in_order_and_on_the_users_clock(predictor):
    table = predictor.when(as_of="2024-03-25 09:00")
    assert_frame_equal(table, predictor.when(as_of="2024-03-25T08:00Z"))
    assert (table.low > "2024-03-25 09:00").all() and (table.utc_offset_minutes == 60).all()
    assert not (table.low > table["median"]).any() and not (table["median"] > table.high).any()
    assert (table.within_hour <= table.within_day).all() and (table.within_day <= table.within_week).all()
    assert list(table["median"] <= "2024-03-26 09:00") == list(table.within_day >= 0.5)


def test_a_chance_that_is_never_reached_has_no_time(tmp_path):
    predictor = fit(ROWS)
    predictor.save(tmp_path / "m")
    assert predictor.when("u1", as_of="2026-01-01").high.isna().all()
    asking = ["when", tmp_path / "m", "--user", "u1", "--as-of", "2026-01-01"]
    assert json.loads(run(*asking, "--json"))[0]["high"] is None and ",," in run(*asking)


def test_places_keep_their_own_clocks():
    rows = frame([0, 1] * 40, [0, 1] * 40, np.arange(80) * 6, utc_offset_minutes=[540, -300] * 40)
    predictor = fit(rows.drop(columns=["lat", "lon"]))
    for place, offset in [("p0", "+09:00"), ("p1", "-05:00")]:
        days = predictor.footfall("2d", place=place, as_of="2024-03-20")
        assert list(days.start.astype(str)) == ["2024-03-20", "2024-03-21"]
        local, zoned = (
            predictor.audience(place, horizon="1d", as_of=f"2024-03-20T00:00{zone}") for zone in ("", offset)
        )
        assert_frame_equal(local, zoned)


def test_integer_ids_come_back_as_integers_in_their_order():
    rows = ROWS.assign(user=ROWS.user.str[1:].astype(int), place=ROWS.place.str[1:].astype(int))
    predictor = nextplace.fit(rows, "fading")
    assert list(predictor.when().user) == sorted(set(rows.user))
    assert predictor.audience(3, horizon="1d").user.dtype == np.int64
    assert list(predictor.footfall("1d").place) == sorted(set(rows.place))


def test_a_closed_place_has_no_audience_or_footfall(caplog):
    predictor = fit(ROWS)
    before = predictor.footfall("1d", by="category").set_index("category").visits
    predictor.update(places=[{"place": "p3", "closed": True}])
    assert predictor.audience("p3", horizon="1d").empty and predictor.footfall("1d", place="p3").empty
    assert caplog.messages == ["Passed over 'p3': a closed place has no audience or footfall."] * 2
    assert "p3" not in set(predictor.footfall("1d").place)
    after = predictor.footfall("1d", by="category").set_index("category").visits
    assert list(after.index[after != before]) == ["c3"]


@pytest.mark.parametrize("name", NAMES)
def test_tiny_empty_and_unborn_logs_give_the_same_columns(name, caplog):
    predictor, usual = fit(frame([1], [3], [0]), name), fit(ROWS)
    questions = [*(QUESTIONS[at] for at in (0, 3, 5, 8, 10)), ("when", {})]
    for method, options in questions:
        table = getattr(predictor, method)(**options)
        assert len(table) and np.isfinite(table.select_dtypes("number")).all(axis=None)
    for method, options in questions[2:]:
        caplog.clear()
        assert getattr(predictor, method)(**options, as_of="2020-01-01").empty and "empty" in caplog.text
    predictor.forget("u1")
    for method, options in questions:
        caplog.clear()
        table = getattr(predictor, method)(**options)
        assert table.empty and "holds no check-ins" in caplog.text
        assert list(table)[:3] == list(getattr(usual, method)(**options))[:3]


@pytest.mark.parametrize(
    ("method", "options", "cause"),
    [
        ("predict", {"horizon": 7}, "horizon takes a length of time.*such as 7d"),
        ("predict", {"horizon": "1m"}, "horizon takes a length of time"),
        ("predict", {"horizon": "59min"}, "from 1h to 30d"),
        ("predict", {"horizon": "9" * 400 + "d"}, "from 1h to 30d"),
        ("predict", {"horizon": "1d", "at": "now"}, "only one of them"),
        ("audience", {"horizon": "1d"}, "place, category or near"),
        ("audience", {"horizon": "1d", "place": "q"}, "has no place 'q'"),
        ("audience", {"horizon": "1d", "category": "c11"}, "Did you mean 'c1'"),
        ("audience", {"horizon": "1d", "near": [48, 16]}, "go together"),
        ("audience", {"horizon": "1d", "place": "p1", "n": 0}, "^n"),
        ("footfall", {"horizon": "31d"}, "from 1h to 30d"),
        ("footfall", {"horizon": "1d", "every": "5h"}, "every takes"),
        ("footfall", {"horizon": "1d", "every": "2d"}, "no more than horizon"),
        ("footfall", {"horizon": "1d", "by": "user"}, "^by"),
        ("when", {"user": "u1", "as_of": "noon"}, "Cannot read the time"),
    ],
)
def test_a_mistake_is_named(predictor, served, method, options, cause):
    with pytest.raises(NextplaceError, match=cause):
        getattr(predictor, method)(**options)
    reply = served[1].post(f"/{method}", json=options)
    assert reply.status_code == 422
    with pytest.raises(NextplaceError, match=cause):
        raise NextplaceError(reply.json()["detail"])


def test_mistakes_that_only_one_interface_can_make(predictor, served, monkeypatch):
    for ask, cause in [
        (lambda: predictor.predict({"user": "u1", "at": "now"}, horizon="1d"), "only one of them"),
        (lambda: predictor.predict({"user": "u1", "horizon": "1d"}), "give horizon="),
        (lambda: predictor.when({"user": "u1", "at": "now"}), "no column 'at'"),
        (lambda: fit(ROWS.drop(columns="category")).footfall("1d", by="category"), "needs categories"),
        (lambda: run("audience", served[0], "--horizon", "1d"), "--place, --category or --near"),
        (lambda: run("when", served[0]), "one of --user"),
    ]:
        with pytest.raises(NextplaceError, match=cause):
            ask()
    monkeypatch.setattr("nextplace.server.service.MAX_PREDICTIONS", 100)
    for route, body, cause in [
        ("/when", {}, "give user or history"),
        ("/when", {"user": ["u1"] * 1001}, "at most 1,000 people"),
        ("/audience", {"place": "p1", "horizon": "1d", "n": 10_001}, "10000"),
        ("/footfall", {"horizon": "5d"}, "120 rows, and the limit is 100"),
    ]:
        reply = served[1].post(route, json=body)
        assert reply.status_code == 422 and cause in reply.json()["detail"]


def test_a_shortlist_draws_on_every_source_and_not_on_the_future(monkeypatch):
    """u0 has been to p0. u1 goes next door, u2 shares a far place with u0, u3 is a friend, and u4 is busy."""
    crowd = np.arange(5, 65)
    user = [0, 0, 1, 2, 3, *[4] * 9, *crowd, *crowd]
    place = [0, 500, 1, 500, 1000, *[2000] * 9, *crowd + 3000, *[0] * len(crowd)]
    rows, pair = frame(user, place, np.arange(len(user))), [{"user": "u0", "friend": "u3"}]
    moment = rows.time[len(rows) - len(crowd)]
    monkeypatch.setattr(audience, "SHORTLIST", 10)
    monkeypatch.setattr(audience, "SHORTLIST_PER_LISTED", 1)
    monkeypatch.setattr(audience, "SHARES", dict.fromkeys(audience.SHARES, 0.2))
    whole, cut = (
        nextplace.fit(nextplace.read(each, friends=pair), "fading")
        for each in (rows, rows[rows.time < moment])
    )
    for new_only in (False, True):
        table = whole.audience("p0", horizon="7d", n=10, as_of=moment, new_only=new_only)
        assert_frame_equal(table, cut.audience("p0", horizon="7d", n=10, as_of=moment, new_only=new_only))
        assert {"u1", "u2", "u3", "u4"} < set(table.user) and ("u0" in set(table.user)) != new_only
