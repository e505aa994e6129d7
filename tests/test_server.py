import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import httpx
import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families
from saved import EARLY, LATE, LOG, as_json, csv, held, run, saved, serving

import nextplace
from nextplace import NextplaceError
from nextplace.server import create_app, owner, running, schemas, serve, service

JSON = {"content-type": "application/json"}
ROW = {"user": "new", "place": "p1", "time": "2024-06-01T12:00:00Z"}
TOKEN = "a-token-only-for-tests"


@pytest.fixture
def model(tmp_path):
    return saved(tmp_path)


@pytest.fixture
def client(model):
    with TestClient(create_app(model), base_url="http://localhost:8000") as client:
        yield client


@pytest.fixture(scope="module")
def unchanging(tmp_path_factory):
    """A client for requests that must leave the model as it is."""
    model = saved(tmp_path_factory.mktemp("server"))
    with TestClient(create_app(model), base_url="http://localhost:8000") as client:
        yield client
        assert held(model) == held(EARLY)


def test_answers_are_the_librarys(client, model):
    questions = [
        {"user": "u1", "k": 3, "at": "2024-04-01 09:00", "explain": True},
        {"user": ["u1", "u2"], "new_only": True},
        {"history": as_json(LATE[:9].drop(columns="user")), "among": ["p1", "p2"]},
        {"user": "u2", "near": [48.23, 16.37], "radius_km": 1},
        {},
    ]
    expected = [nextplace.load(model).predict(**each).to_dict("records") for each in questions]
    assert [client.post("/predict", json=each).json()["predictions"] for each in questions] == expected
    assert [each["predictions"] for each in client.post("/predict", json=questions).json()] == expected
    assert "'7'" in client.post("/predict", json={"user": 7}).json()["notices"][0]
    nobody = client.post("/predict", json={"user": "u1", "history": []}).json()["predictions"]
    assert [each["place"] for each in nobody] == [each["place"] for each in expected[-1]]
    point = client.post("/predict", json=questions[0] | {"format": "geojson"}).json()["features"][0]
    assert point["geometry"]["coordinates"] == [expected[0][0]["lon"], expected[0][0]["lat"]]


def test_checkins_count_at_once_and_only_once(client, model):
    rows = [{**ROW, "place": 7, "name": "Seven", "time": f"2024-06-01T1{hour}:00Z"} for hour in range(3)]
    assert client.post("/checkins", json=rows).json() == {"added": 3, "duplicates": 0}
    assert client.post("/checkins", json=rows).json() == {"added": 0, "duplicates": 3}
    assert client.post("/checkins", json=[]).json() == {"added": 0, "duplicates": 0}
    assert client.post("/predict", json={"user": "new"}).json()["predictions"][0]["name"] == "Seven"
    assert nextplace.load(model).predict("new").place[0] == "7"


def test_the_end_of_a_stay_is_stored(client, model):
    rows = [{**ROW, "end": "2024-06-01T12:30:00Z"}, {**ROW, "time": "2024-06-01T14:00:00Z"}]
    assert client.post("/checkins", json=rows).json()["added"] == 2
    assert nextplace.load(model).checkins.duration[-2:].tolist() == [1800, -1]


def test_a_model_of_positions_takes_rows_with_no_place(tmp_path):
    model = saved(tmp_path, EARLY.drop(columns="place"))
    with TestClient(create_app(model), base_url="http://localhost") as client:
        client.post("/checkins", json=[{"user": "new", "time": ROW["time"], "lat": 48.20271, "lon": 16.37}])
    assert nextplace.load(model).predict("new").place[0] == "geo:48.2027_16.3700"


def test_the_server_follows_commands_run_beside_it(client, model, tmp_path):
    run("update", model, csv(LATE, tmp_path / "late.csv"))
    assert client.get("/health").json()["checkins"] == len(LOG)
    run("forget", model, "--user", "u1")
    client.post("/checkins", json=[ROW])
    assert client.get("/history", params={"user": "u1"}).json() == {"checkins": 0, "visits": []}
    assert len(held(model)) == (LOG.user != "u1").sum() + 1
    model.unlink()
    assert client.post("/checkins", json=[ROW]).status_code == 503


def test_delete_forgets_any_id(client, model):
    client.post("/checkins", json=[{**ROW, "user": "team/é ?", "place": "hideout"}])
    gone = client.delete("/users/team%2F%C3%A9%20%3F").json()
    assert (gone["checkins"], gone["places"]) == (1, 1) and b"hideout" not in model.read_bytes()
    assert client.delete("/users/nobody").status_code == 404


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("/predict", {"k": 1001}, "k:"),
        ("/predict", {"k": True}, "k:"),
        ("/predict", {"usr": "u1"}, "usr:"),
        ("/predict", {"user": {"id": 1}}, "user:"),
        ("/predict", {"user": "\ud800"}, "user:"),
        ("/predict", {"\ud800": 1}, "body:"),
        ("/predict", {"at": "soon"}, "at:"),
        ("/predict", {"at": 1e300}, "at:"),
        ("/predict", {"near": [91, 0], "radius_km": 1}, "near[0]:"),
        ("/predict", [{}, {"near": [48, 16]}], "[1]: near"),
        ("/predict", [{}, {"history": [{"place": "p1"}]}], "[1].history[0].time:"),
        ("/predict", [{}] * 1001, "at most 1000"),
        ("/predict", {"user": ["u1"] * 1001}, "user:"),
        ("/predict", {"user": ["u1"] * 101, "k": 1000}, "k:"),
        ("/predict", "u1", "body:"),
        ("/checkins", ROW, "body:"),
        ("/checkins", [ROW, {**ROW, "time": "noon"}], "[1].time:"),
        ("/checkins", [ROW, {**ROW, "end": "noon"}], "[1].end:"),
        ("/checkins", [ROW, {**ROW, "time": 5}], "[1].time:"),
        ("/checkins", [ROW, {**ROW, "time": "\ud800"}], "[1].time:"),
        ("/checkins", [*[ROW] * 99, {**ROW, "time": ""}], "[99].time:"),
        ("/predict", {"history": [{"place": "p1", "time": "noon"}]}, "history[0].time:"),
        ("/checkins", [ROW, {**ROW, "user": " "}], "[1].user:"),
        ("/checkins", [ROW, {**ROW, "place": None}], "[1]: place"),
        ("/checkins", [{**ROW, "lat": True, "lon": 1}], "[0].lat:"),
        ("/checkins", [{**ROW, "lat": float("nan"), "lon": 1}], "[0].lat:"),
        ("/checkins", [{**ROW, "lat": 48}], "[0]: lat and lon"),
        ("/checkins", [{**ROW, "latitude": 48}], "[0].latitude:"),
        ("/checkins", [{**ROW, "name": "x" * 1001}], "[0].name:"),
        ("/checkins", [{**ROW, "utc_offset_minutes": 5000}], "[0].utc_offset_minutes:"),
        ("/checkins", [ROW] * 10_001, "at most 10000"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_bad_input_is_refused_by_field(unchanging, path, body, field):
    reply = unchanging.post(path, content=json.dumps(body), headers=JSON)
    assert reply.status_code == 422 and field in reply.json()["detail"]


@pytest.mark.parametrize(
    "request_",
    [
        {},
        {"json": {}},
        {"json": ROW},
        {"json": [{"user": "u1"}]},
        {"params": {"older_than": "400"}},
        {"json": [ROW], "params": {"before": "now"}},
    ],
    ids=str,
)
def test_an_unclear_removal_is_refused(unchanging, request_):
    assert unchanging.request("DELETE", "/checkins", **request_).status_code == 422


def test_a_posted_id_does_not_make_place_optional(client):
    client.post("/checkins", json=[{**ROW, "place": "geo:1_2"}])
    reply = client.post("/checkins", json=[{"user": "new", "time": ROW["time"], "lat": 48.2, "lon": 16.37}])
    assert reply.status_code == 422 and "[0].place" in reply.json()["detail"]


def test_a_long_question_gives_others_their_turns_and_the_librarys_answer(client, model, monkeypatch, caplog):
    users, asked = ["nobody", *[f"u{number % 7}" for number in range(60)], "zed"], []

    def slow(fitted, options, users=None, history=None, answer=service.answer):
        asked.append(users)
        time.sleep(0.005 * len(() if users is None else users))
        return answer(fitted, options, users, history)

    monkeypatch.setattr(service, "answer", slow)
    with ThreadPoolExecutor(1) as pool:
        long = pool.submit(client.post, "/predict", json={"user": users})
        while not asked:
            time.sleep(0.001)
        client.post("/predict", json={})
    assert len(asked) > 3 and asked[-1] is not None
    expected = nextplace.load(model).predict(users).to_dict("records")
    assert long.result().json() == {"predictions": expected, "notices": caplog.messages}
    by_history = client.post("/predict", json={"history": as_json(LATE)}).json()["predictions"]
    assert by_history == nextplace.load(model).predict(history=LATE).to_dict("records")


def test_many_times_are_read_together(client, monkeypatch):
    monkeypatch.setattr("nextplace.server.rows.parse_time", lambda *_: pytest.fail("one at a time"))
    rows = [{**ROW, "time": 1_717_000_000 + second} for second in range(schemas.MAX_ROWS)]
    assert client.post("/checkins", json=rows).json()["added"] == schemas.MAX_ROWS


def test_bodies_that_are_not_json_or_too_large_are_refused(unchanging):
    large = b" " * (schemas.MAX_BODY_BYTES + 1)
    for body, status in [
        (b"{", 400),
        (b"\xff", 400),
        (b"[" * 100_000, 400),
        (large, 413),
        (iter([large]), 413),
    ]:
        assert unchanging.post("/checkins", content=body, headers=JSON).status_code == status


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "other.example:8000"}, 403),
        ({"host": "localhost.other.example"}, 403),
        ({"origin": "http://other.example"}, 403),
        ({"origin": "http://localhost:3000"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"content-type": "text/plain"}, 415),
        ({"content-type": ""}, 415),
    ],
)
def test_another_sites_page_can_neither_read_nor_write(unchanging, headers, status):
    replies = [unchanging.post("/checkins", content=json.dumps([ROW]), headers=JSON | headers)]
    if status == 403:
        replies += [
            unchanging.get("/users", headers=headers),
            unchanging.delete("/users/u1", headers=headers),
        ]
    for reply in replies:
        assert reply.status_code == status and "access-control-allow-origin" not in reply.headers


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1:9", "[::1]:8000"])
def test_its_own_page_is_let_in(unchanging, host):
    headers = {"host": host, "origin": f"http://{host}", "sec-fetch-site": "same-origin"}
    assert unchanging.post("/predict", json={}, headers=headers).status_code == 200


def test_a_token_guards_all_data(model):
    with TestClient(create_app(model, TOKEN), base_url="http://service.example") as client:
        paths = client.get("/openapi.json").json()["paths"]
        assert {"/predict", "/checkins", "/users/{id}", "/health", "/metrics"} <= set(paths)
        for path, methods in paths.items():
            for method, headers in product(methods, ({}, {"authorization": "Bearer wrong"})):
                assert client.request(method, path, headers=JSON | headers).status_code == 401
        assert client.get("/").status_code == 200
        assert client.get("/health", headers={"authorization": f"Bearer {TOKEN}"}).status_code == 200


def test_any_address_but_loopback_needs_a_token(model, monkeypatch):
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("it listened"))
    for host, token in [("0.0.0.0", None), ("::", None), ("", None), ("0.0.0.0", "")]:
        with pytest.raises(NextplaceError, match="NEXTPLACE_TOKEN"):
            serve(model, host, 0, token)


OTHER_ACCOUNT = """
import http.client, os, sys
import encodings.idna
os.setuid(54321)
for method, path in (("GET", "/users"), ("DELETE", "/users/u1"), ("GET", "/metrics")):
    connection = http.client.HTTPConnection(sys.argv[1])
    connection.request(method, path)
    print(connection.getresponse().status)
"""


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="it needs a second account")
def test_with_no_token_only_its_own_account_may_use_it(model):
    with serving(model) as (address, _), httpx.Client(base_url=address, trust_env=False) as client:
        assert [client.get("/users").status_code for _ in range(2)] == [200, 200]
        assert client.get("/users", headers={"x-forwarded-for": "127.0.0.1"}).status_code == 403
        command = [sys.executable, "-c", OTHER_ACCOUNT, address.removeprefix("http://")]
        assert subprocess.check_output(command, text=True).split() == ["403"] * 3
    assert held(model) == held(EARLY)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists sockets' owners")
@pytest.mark.parametrize(
    ("host", "dialled"), [("127.0.0.1",) * 2, ("::1",) * 2, ("127.0.0.1", "::ffff:127.0.0.1")]
)
def test_a_connection_is_ones_own_only_while_it_is_open(host, dialled, monkeypatch):
    try:
        listener = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        client = socket.create_connection((dialled, listener.getsockname()[1]))
    except OSError:
        pytest.skip("there is no IPv6")
    accepted, peer = listener.accept()
    with listener, client, accepted:
        ends = peer[:2], listener.getsockname()[:2]
        assert owner.is_own(*ends)
        with monkeypatch.context() as patch:
            patch.setattr(os, "geteuid", lambda: 54321)
            assert not owner.is_own(*ends)
        client.close()
        assert not owner.is_own(*ends)


def test_a_system_that_cannot_name_the_caller_gets_a_token(model, monkeypatch, caplog, tmp_path):
    apps = []
    monkeypatch.setattr(owner, "_TABLES", {4: tmp_path / "missing"})
    monkeypatch.setattr(running.gc, "freeze", lambda: None)
    monkeypatch.setattr(running.uvicorn.Server, "run", lambda self, _: apps.append(self.config.app))
    serve(model, port=0)
    token = caplog.text.partition("/#token=")[2].split()[0]
    with TestClient(apps[0], base_url="http://localhost") as client:
        assert client.get("/users").status_code == 401
        assert client.get("/users", headers={"authorization": f"Bearer {token}"}).status_code == 200


def test_metrics_count_by_route_and_name_nobody(client):
    client.post("/checkins", json=[ROW])
    client.delete("/users/private-id")
    text = client.get("/metrics").text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    values = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
    assert values["nextplace_requests_total", "DELETE", "/users/{id}", "404"] == 1
    assert values["nextplace_model_size", "checkins"] == len(EARLY) + 1 and "private-id" not in text


def test_acknowledged_rows_survive_a_kill_and_nothing_is_logged(model):
    with serving(model) as (address, process), httpx.Client(base_url=address, trust_env=False) as client:
        rows = [each for row in as_json(LATE) for each in (row, {**row, "place": None})]
        with ThreadPoolExecutor(8) as pool:
            replies = list(pool.map(lambda row: client.post("/checkins", json=[row]), rows))
        client.get("/history", params={"user": "u1"})
        client.post("/checkins", json=[{**ROW, "lat": 148.25, "lon": 16.5}])
        process.kill()
        assert process.communicate() == ("", "")
    assert [reply.status_code for reply in replies] == [200, 422] * len(LATE) and held(model) == held(LOG)
