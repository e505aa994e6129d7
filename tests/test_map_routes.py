"""What the map asks the service, and what /docs says of every route."""

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from logs import frame, wandering
from saved import EARLY, LATE, add, forget, held, saved

import nextplace
from nextplace.server import create_app, schemas, views

NAMES = {"p1": "Bar Café", "p2": "Café Central", "p3": "CAFE", "p4": "a.b (c)", "p5": "Кафе", "p6": "카페"}
ROWS = pd.concat(
    [
        EARLY.assign(name=EARLY.place.map(NAMES)),
        frame(0, [30], [1]).assign(place="cafe0123", user="1", lon=-179.5),
        frame(np.repeat(np.arange(100, 160), 2), [0] * 120, np.arange(120) / 7),
    ]
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("routes"), ROWS, "fading")


@pytest.fixture(scope="module")
def client(model):
    with TestClient(create_app(model), base_url="http://localhost") as client:
        yield client


def found(client, containing="", **box):
    return [each["place"] for each in client.get("/search", params={"containing": containing, **box}).json()]


def test_the_closest_user_comes_first_however_inactive(client):
    users = client.get("/users", params={"containing": "1"}).json()
    assert [each["user"] for each in users[:2]] == ["1", "u1"] and len(users) == views.SHOWN_MATCHES


@pytest.mark.parametrize(
    ("typed", "places"),
    [
        ("cafe", ["p3", "p2", "p1", "cafe0123"]),
        ("CAFE\u0301 c", ["p2"]),
        ("cafe0123", ["cafe0123"]),
        ("0123", []),
        (".", ["p4"]),
        ("(c", ["p4"]),
        ("кафе", ["p5"]),
        ("카", ["p6"]),
        ("\\", []),
    ],
)
def test_places_are_found_as_people_type_them(client, typed, places):
    assert found(client, typed) == places


def test_places_are_found_by_category_and_by_position(client):
    counts = ROWS[ROWS.category == "c1"].place.value_counts()
    assert list(counts[found(client, "C1")]) == list(counts)
    assert found(client, south=48, north=49, west=179, east=181) == ["cafe0123"]
    assert "south" in client.get("/search", params={"south": 48}).json()["detail"]


@pytest.mark.parametrize("as_of", [None, "2024-03-10 14:20"])
def test_the_city_is_the_sum_of_the_librarys_places(client, model, as_of):
    box = {"south": 48.19, "north": 48.21, "west": 16, "east": 17}
    every = nextplace.load(model).footfall("24h", every="1h", as_of=as_of)
    for area, rows in [({}, every), (box, every[every.lat <= box["north"]])]:
        day = client.get("/city", params=area | ({"as_of": as_of} if as_of else {})).json()
        totals = rows.groupby("start").visits.sum()
        assert [each["start"] for each in day["hours"]] == [each.isoformat() for each in totals.index]
        assert [each["visits"] for each in day["hours"]] == pytest.approx(list(totals))
        for place in day["places"]:
            assert place["visits"] == pytest.approx(list(rows.visits[rows.place == place["place"]]), abs=1e-4)
        assert day["notices"] == []
    assert client.get("/city", params=box | {"north": 48.195}).json()["hours"] == []


def test_a_large_city_is_estimated_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(views, "BUSY_PLACES", 20)
    monkeypatch.setattr(views, "SAMPLED_PLACES", 200)
    model = saved(tmp_path, wandering(places=1000, rows=4000), "fading")
    with TestClient(create_app(model), base_url="http://localhost") as client:
        day = client.get("/city").json()
    exact = nextplace.load(model).footfall("24h", every="1h").visits.sum()
    assert sum(each["visits"] for each in day["hours"]) == pytest.approx(exact, rel=0.05)
    assert "estimated from 220 of" in day["notices"][0]


def test_the_revision_changes_with_a_refit_or_a_removal_and_not_with_new_checkins(tmp_path):
    model = saved(tmp_path)
    with TestClient(create_app(model), base_url="http://localhost") as client:

        def changed_by(change):
            before = client.get("/overview").json()["revision"]
            change()
            return client.get("/overview").json()["revision"] != before

        assert not changed_by(lambda: add(model, LATE))
        assert changed_by(lambda: forget(model, "u3"))
        assert changed_by(lambda: nextplace.fit(model).save(model))


def untyped(schema):
    """The parts of a schema that would allow anything."""
    if not schema.keys() & {"type", "$ref", "anyOf", "oneOf"} or (schema.get("type") == "object") > (
        "properties" in schema
    ):
        return [schema]
    parts = [*schema.get("anyOf", ()), *schema.get("properties", {}).values(), *schema.get("prefixItems", ())]
    parts += [schema["items"]] if "items" in schema else []
    return [each for part in parts for each in untyped(part)]


def test_every_reply_is_typed(client):
    described = client.get("/openapi.json").json()
    replies = [
        reply
        for path in described["paths"].values()
        for each in path.values()
        for reply in each["responses"].values()
    ]
    bodies = [body["schema"] for reply in replies for body in reply["content"].values()]
    assert [
        part for each in [*bodies, *described["components"]["schemas"].values()] for part in untyped(each)
    ] == []
    for path, question, reply in [
        ("/predict", {"user": "u1"}, schemas.PredictionFeatures),
        ("/footfall", {"horizon": "1d"}, schemas.FootfallFeatures),
    ]:
        assert reply.model_validate(client.post(path, json=question | {"format": "geojson"}).json()).features


def test_the_example_checkin_is_undone_as_the_docs_say(client, model):
    described, before = client.get("/openapi.json").json(), (held(model), client.get("/health").json())
    routes = described["paths"]["/checkins"]
    assert "DELETE /checkins" in routes["post"]["description"]
    client.post("/checkins", json=described["components"]["schemas"]["Checkin"]["examples"])
    assert held(model) > before[0]
    undo = routes["delete"]["requestBody"]["content"]["application/json"]["schema"]["examples"][0]
    client.request("DELETE", "/checkins", json=undo)
    assert (held(model), client.get("/health").json()) == before
