"""A folder of shards is asked and changed as one model is."""

import io
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from logs import world
from saved import csv, held, run

import nextplace
from nextplace import NextplaceError
from nextplace.models.footfall import Counts
from nextplace.predictor import batching, footfalls
from nextplace.predictor.shards import index
from nextplace.predictor.store import Replica
from nextplace.server import create_app

WORLD = world()
LATER = "2024-03-19 12:00"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    WORLD.assign(name=np.where(WORLD.place == "c2p1", "Only name", "")).to_parquet(folder / "log.parquet")
    nextplace.fit_shards(folder / "log.parquet", folder / "m", 3, "fading")
    return folder / "m"


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "m")


@pytest.fixture
def opened(monkeypatch):
    """The shards that are read from disk."""
    files, open_file = [], Replica.open
    monkeypatch.setattr(Replica, "open", lambda path: files.append(path.name) or open_file(path))
    return files


def shard_of(folder, user):
    (found,) = [each for each in map(nextplace.load, folder.glob("*.model")) if user in each.checkins.users]
    return found


def test_one_user_opens_one_shard(folder, tmp_path, opened):
    row = csv(pd.DataFrame([{"user": "c1u2", "place": "c1p1", "time": LATER}]), tmp_path / "row.csv")
    for command in (
        ["predict", folder, "--user", "c1u2"],
        ["predict", folder, "--user", "c1u2", "--history", row],
        ["when", folder, "--user", "c1u2"],
        ["score", folder, row],
        ["update", folder, row],
        ["remove", folder, row],
        ["forget", folder, "--user", "c1u2"],
    ):
        opened.clear()
        run(*command)
        assert len(opened) == 1, command


def test_answers_come_from_each_users_shard_in_the_order_asked(original, monkeypatch, caplog):
    model, users = nextplace.load(original), ["c2u1", "c0u3", "c1u0", "c0u3", "c2u7"]
    found = model.predict(users, k=3, exclude=["c0p0", "c1p0"])
    assert found.user.tolist() == np.repeat(users, 3).tolist() and not caplog.text
    for user in users[:3]:
        own = shard_of(original, user).predict(user, k=3, exclude=["c0p0", "c1p0"])
        pd.testing.assert_frame_equal(found[found.user == user][list(own)][:3].reset_index(drop=True), own)
    asked = model.predict({"user": users, "as_of": ["2024-03-10", None, None, "2024-03-06", None]}, k=2)
    assert asked.row.tolist() == np.arange(5).repeat(2).tolist()
    assert (
        asked.probability[6:8].tolist() == model.predict("c0u3", k=2, as_of="2024-03-06").probability.tolist()
    )
    everyone = model.predict(sorted(set(WORLD.user)), k=3)
    monkeypatch.setattr(batching, "JOB_ROWS", 10)
    pd.testing.assert_frame_equal(model.predict_all(k=3), everyone)
    assert model.when().user.tolist() == sorted(set(WORLD.user))
    assert len(pd.read_csv(io.StringIO(run("predict", original, "--all", "-k", 3)))) == len(everyone)


def test_a_stranger_goes_by_their_position(original):
    model = nextplace.load(original)
    assert model.predict("nobody", here=(48.2, 36.4)).place[1].startswith("c2")
    history = [{"user": user, "place": f"{user}p1", "time": LATER} for user in ("c2", "c0", "c1")]
    found = model.predict(history=history, k=4)
    assert found.user.tolist() == np.repeat(["c0", "c1", "c2"], 4).tolist()
    assert (found.place.str[:2] == found.user).groupby(found.user).sum().min() >= 3  # or a traveller's place


def test_an_audience_is_the_best_of_every_shard_that_knows_the_place(original, opened, caplog):
    found = nextplace.load(original).audience(["c1p0", "nowhere"], horizon="7d", n=100)
    assert len(opened) == 2 and caplog.messages == ["place: passed over 'nowhere', not in the model."]
    assert set(found.user.str[:2]) == {"c0", "c1"} and found.probability.is_monotonic_decreasing
    assert found["rank"].tolist() == list(range(1, 17))
    caplog.clear()
    near = nextplace.load(original).audience(
        near=(48.21, 26.37), radius_km=0.5, horizon="7d", n=3, as_of=LATER
    )
    assert near.user.str.startswith("c1").all() and len(near) == 3 and not caplog.text
    with pytest.raises(NextplaceError, match="no place 'nowhere'"):
        nextplace.load(original).audience("nowhere", horizon="7d")


def test_footfall_adds_up_over_the_shards(original, monkeypatch):
    model, whole = nextplace.load(original), nextplace.fit(WORLD, "fading")
    found, expected = model.footfall("2d"), whole.footfall("2d")
    assert found[["place", "start"]].equals(expected[["place", "start"]])
    assert found.visits.sum() == pytest.approx(expected.visits.sum(), rel=0.1)
    parts = [shard_of(original, user).footfall("2d", place="c1p0", as_of=LATER) for user in ("c0u0", "c1u0")]
    shared = model.footfall("2d", place="c1p0", as_of=LATER)
    assert shared.visits.tolist() == pytest.approx((parts[0].visits + parts[1].visits).tolist(), rel=0.1)
    assert (shared.visits > parts[1].visits).all()
    by_category = model.footfall("2d", by="category")
    assert by_category.category.tolist() == np.repeat(["c0", "c1", "c2", "c3"], 2).tolist()
    monkeypatch.setattr(footfalls, "JOB_ROWS", 20)
    pd.testing.assert_frame_equal(model.footfall("2d"), found)


def test_the_interval_of_a_sum_covers_rates_that_move_together():
    random, visits = np.random.default_rng(0), np.array([[30.0], [20.0], [10.0]])
    parts = Counts(np.zeros((3, 1), int), np.zeros(3, int), visits, np.full((3, 1), 0.2))
    low, high = parts.summed(np.zeros(3, int)).interval()
    counts = random.poisson(visits * random.gamma(5, 0.2, 5000)).sum(axis=0)
    assert ((low <= counts) & (counts <= high)).mean() == pytest.approx(0.81, abs=0.02)


def test_changes_stay_in_memory_until_saved(folder, tmp_path):
    model, other = nextplace.load(folder), nextplace.load(folder)
    rows = [
        {"user": "new", "place": "elsewhere", "time": LATER, "lat": 48.3, "lon": 36.5},
        {"user": "by-id", "place": "c1p0", "time": LATER},
        {"user": "c0u0", "place": "c0p1", "time": LATER},
    ]
    assert model.update(rows) == 3 and model.update(rows) == 0 and model.forget("c2u2").users == 1
    assert model.predict("new").place[0] == "elsewhere" and held(folder) == held(WORLD)
    assert pickle.loads(pickle.dumps(model)).predict("new").equals(model.predict("new"))
    other.forget("c2u3")
    other.save(folder)
    model.save(folder)
    assert held(folder) == held(model) and {"c2u2", "c2u3"}.isdisjoint(user for user, *_ in held(folder))
    assert (
        "c2u0" in shard_of(folder, "new").checkins.users
        and "c1u0" in shard_of(folder, "by-id").checkins.users
    )
    model.save(tmp_path / "backup")
    assert nextplace.load(tmp_path / "backup").predict_all().equals(nextplace.load(folder).predict_all())


def test_a_mere_friend_goes_by_their_first_position_and_is_forgotten_everywhere(folder):
    model = nextplace.load(folder)
    model.update(friends=[{"user": "c0u0", "friend": "shy"}])
    model.update([{"user": "shy", "place": "c2p1", "time": LATER}])
    assert model.predict("shy", k=2).place.str.startswith("c2").all()
    assert model.forget("shy")[:2] == (1, 1) and "shy" not in model.checkins.users


def test_a_closed_place_is_closed_in_every_shard_even_one_that_meets_it_later(folder, tmp_path):
    closed = csv(pd.DataFrame({"place": ["c1p0", "c2p1"], "closed": True}), tmp_path / "closed.csv")
    assert "changed or added 2 places" in run("update", folder, "--places", closed)
    run(
        "update",
        folder,
        csv(pd.DataFrame([{"user": "c0u0", "place": "c2p1", "time": LATER}]), tmp_path / "a.csv"),
    )
    assert {"c1p0", "c2p1"}.isdisjoint(nextplace.load(folder).predict_all(k=100).place)
    last = shard_of(folder, "c0u0").checkins.to_frame().iloc[-1]
    assert (last["name"], last.lon) == ("Only name", pytest.approx(36.37))


def test_a_refused_batch_changes_no_shard(folder, tmp_path):
    for late in range(3):
        times = ["2199-01-01 10:00" if city == late else LATER for city in range(3)]
        rows = pd.DataFrame({"user": ["c0u0", "c1u0", "c2u0"], "place": "new", "time": times})
        with pytest.raises(NextplaceError, match="Nothing was added"):
            run("update", folder, csv(rows, tmp_path / "rows.csv"))
    assert held(folder) == held(WORLD)


def test_forgetting_leaves_no_trace_even_after_a_crash(folder, monkeypatch):
    def traces():
        shards = nextplace.load(folder)._shards
        key = index.keys_for("user", np.array(["c1u7"], object), shards.manifest.salt).tobytes()
        return [
            file.suffix
            for file in folder.iterdir()
            if key in file.read_bytes() or b"c1u7" in file.read_bytes()
        ]

    assert sorted(traces()) == [".keys", ".model"]
    with monkeypatch.context() as crash, pytest.raises(TypeError):
        crash.setattr(index, "write_index", None)
        run("forget", folder, "--user", "c1u7")
    assert traces() == [".keys"]
    (work := folder.with_name("m-shard-work")).mkdir()
    with pytest.raises(NextplaceError, match="no user 'c1u7'"):
        run("forget", folder, "--user", "c1u7")
    assert not traces() and not work.exists()


def test_expiry_and_scores_cover_every_shard(folder, tmp_path):
    old = WORLD.time < "2024-03-10"
    assert f"Expired {old.sum()} check-ins" in run("expire", folder, "--before", "2024-03-10T00:00Z")
    assert held(folder) == held(WORLD[~old])
    with pytest.raises(NextplaceError, match="would remove them all"):
        run("expire", folder, "--older-than", "1d")
    later = nextplace.read(WORLD.assign(time=WORLD.time + pd.Timedelta("30D")))
    assert nextplace.load(folder).score(later).to_frame().query("model == 'fading'").cases.tolist() == [
        24,
        702,
    ]


def test_emptied_shards_answer_nobody_and_take_a_refit(folder, tmp_path, caplog):
    first = nextplace.load(folder / "shard-0000.model").checkins.to_frame()
    run("remove", folder, csv(first, tmp_path / "first.csv"))
    model, here = nextplace.load(folder), (first.lat[0], first.lon.median())
    assert model.predict_all(k=1).user.nunique() == 16 and not caplog.text
    history = first[:1].assign(user="nobody", time=pd.Timestamp(LATER, tz="UTC"))
    for options in ({}, {"here": here}, {"history": history}):
        assert len(model.predict("nobody", k=3, **options)) == 3
    for name, settings in (("markov", {}), ("ranker", {"epochs": 0})):
        refitted = nextplace.fit_shards(folder, tmp_path / name, model=name, settings=settings)
        assert {nextplace.load(file)._shards.name for file in (tmp_path / name).glob("*.model")} == {name}
        assert refitted.update(first) == len(first) and refitted.predict_all(k=1).user.nunique() == 24
    run("expire", folder, "--before", LATER)
    assert nextplace.load(folder).predict_all().empty and "holds no check-ins" in caplog.text


def test_the_service_takes_the_folder_and_holds_only_what_memory_allows(folder, monkeypatch, opened):
    monkeypatch.setattr("nextplace.predictor.shards.folder.KEPT_SHARE", 0)
    with TestClient(create_app(folder), base_url="http://localhost") as client:

        def post(path, body):
            reply = client.post(path, json=body)
            assert reply.status_code == 200, reply.text
            return reply.json()

        rows = [{"user": user, "place": "c1p0", "time": LATER} for user in ("c0u0", "c2u0", "new")]
        assert post("/checkins", rows) == {"added": 3, "duplicates": 0}
        assert client.get("/health").json()["checkins"] == len(WORLD) + 3
        users = [f"c{number % 3}u{number // 3}" for number in range(9)]
        assert [row["user"] for row in post("/predict", {"user": users, "k": 1})["predictions"]] == users
        assert "new" in str(post("/audience", {"place": "c1p0", "horizon": "7d"}))
        assert "c1p0" in str(post("/footfall", {"place": "c1p0", "horizon": "1d"}))
        assert client.put("/places/c1p0", json={"closed": True}).json()["closed"]
        assert "c1p0" not in str(post("/predict", {"user": users, "k": 100}))
        assert "[1].time" in client.post("/checkins", json=[rows[0], rows[1] | {"time": "soon"}]).text
        assert client.request("DELETE", "/checkins", json=rows).json()["checkins"] == 3
        for user in ("c0u1", "c1u1", "c2u1"):
            assert client.get("/users", params={"containing": user}).json()[0]["user"] == user
            assert client.get("/history", params={"user": user}).json()["checkins"] == 30
        run("forget", folder, "--user", "c2u1")
        assert client.get("/history", params={"user": "c2u1"}).json()["checkins"] == 0
    assert len(opened) > 10


def test_a_loaded_folder_follows_a_new_fit(folder, tmp_path):
    model, changed = nextplace.load(folder), nextplace.load(folder)
    model.predict("c0u0")
    changed.forget("c0u0")
    world(2, first=5).to_parquet(tmp_path / "new.parquet")
    nextplace.fit_shards(tmp_path / "new.parquet", folder, 2, "markov")
    assert model.predict("c6u0").place[0].startswith("c6")
    with pytest.raises(NextplaceError, match="fitted anew"):
        changed.save(folder)
