"""From files to a folder of shards."""

import stat
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from logs import world
from saved import held, run

import nextplace
from nextplace import NextplaceError
from nextplace.log import Log
from nextplace.predictor import memory
from nextplace.readers.formats import pieces
from nextplace.sharding import steps
from nextplace.sharding.homes import Homes, Trips
from nextplace.sharding.plan import make_plan
from nextplace.util import jobs

WORLD = world()


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_ROWS", 150)


@pytest.fixture
def log(tmp_path):
    (tmp_path / "log").mkdir()
    WORLD.to_parquet(tmp_path / "log" / "all.parquet", row_group_size=100)
    return tmp_path / "log"


def shards_in(folder):
    return [nextplace.load(file) for file in sorted(folder.glob("*.model"))]


def table(checkins):
    rows = checkins.to_frame()
    return rows.sort_values("user", kind="stable", ignore_index=True)


def test_cities_stay_whole_and_every_row_has_one_shard(log, tmp_path, caplog):
    said = run("fit", log, "-o", tmp_path / "m", "--shards", 3, "--model", "markov")
    assert f"726 check-ins, 24 users, {WORLD.place.nunique()} places" in said and "in 3 shards" in said
    shards = shards_in(tmp_path / "m")
    assert sorted({user[:2] for user in each.checkins.users}.pop() for each in shards) == ["c0", "c1", "c2"]
    assert [len(each.log) for each in shards] == [242] * 3
    assert set().union(*map(held, shards)) == held(WORLD)
    assert not caplog.text and sorted(each.name for each in tmp_path.iterdir()) == ["log", "m"]
    assert not any(
        stat.S_IMODE(each.stat().st_mode) & 0o077 for each in [tmp_path / "m", *(tmp_path / "m").iterdir()]
    )


def test_a_messy_log_is_cleaned_alike_whole_and_in_pieces(tmp_path):
    random, folder = np.random.default_rng(0), tmp_path / "log"
    rows = WORLD.drop(columns="utc_offset_minutes").assign(
        time=WORLD.time.dt.tz_localize(None).dt.floor("6h")
    )
    rows["name"] = [f'The "{n}",\nupstairs' for n in random.integers(1000, size=len(rows))]
    rows["lat"] += random.normal(0, 1e-4, len(rows)).round(6)
    rows.loc[random.random(len(rows)) < 0.6, ["lat", "lon", "category"]] = None
    rows.loc[rows.place.str.endswith("p3"), ["lat", "lon"]] = None  # their zones come from their visitors
    folder.mkdir()
    # The first pieces allow either order of day and month, and one of them has too many gaps on its own.
    dated = rows[:600].assign(time=rows.time.dt.strftime("%m/%d/%Y %H:%M"))
    dated.loc[10:60, "user"] = None
    dated.to_csv(folder / "a.csv.gz", index=False)
    rows[400:].drop(columns="name").sample(frac=1, random_state=0).to_parquet(folder / "b.parquet")
    rows[5:70].to_csv(folder / "c.csv", index=False, sep=";")
    pd.DataFrame({"place": ["c1p0", "c2p5"], "category": "Venue"}).to_csv(folder / "venues.csv", index=False)
    listed = pd.DataFrame(
        {"place": ["c1p0", "new"], "lat": 48.1, "lon": [26.3, 36.4], "closed": [True, False]}
    )
    listed.to_csv(tmp_path / "list.csv", index=False)
    pd.DataFrame({"user": ["c0u1", "c1u2"], "friend": ["c0u2", "shy"]}).to_csv(folder / "f.csv", index=False)

    for options in ({"places": tmp_path / "list.csv"}, {"timezone": "UTC"}):
        whole = nextplace.read(folder, **options)
        split = nextplace.fit_shards(folder, tmp_path / "m", 3, "markov", **options).checkins
        pd.testing.assert_frame_equal(table(split), table(whole))
        assert dict(split.reading) == dict(whole.reading) and len(split.friends) == 2
        closed = [dict(zip(each.places.ids, each.places.closed, strict=True)) for each in (split, whole)]
        assert closed[0] == closed[1]


def test_a_file_is_refused_in_pieces_as_it_is_whole(tmp_path):
    def refusals(rows):
        rows.to_csv(tmp_path / "log.csv", index=False)
        for fit in (nextplace.read, lambda file: nextplace.fit_shards(file, tmp_path / "m", 2, "markov")):
            with pytest.raises(NextplaceError) as refusal:
                fit(tmp_path / "log.csv")
            yield str(refusal.value)
        assert [each.name for each in tmp_path.iterdir()] == ["log.csv"]

    whole, in_pieces = refusals(WORLD.assign(time=WORLD.time.astype(str).where(WORLD.index < 700, "soon")))
    assert whole == in_pieces and "row 702" in whole
    dates = ["13/01/2024"] * 400 + ["01/13/2024"] * 326
    assert len(set(refusals(WORLD.assign(time=dates)))) == 1


def test_ids_keep_their_type_and_spelling(tmp_path):
    rows = WORLD.assign(user=pd.factorize(WORLD.user)[0], place=pd.factorize(WORLD.place)[0])
    rows.to_parquet(tmp_path / "a.parquet")
    model = nextplace.fit_shards(tmp_path / "a.parquet", tmp_path / "m", 3, "markov")
    assert model.predict_all(k=1).user.tolist() == list(range(24))
    model.update([{"user": "text", "place": 0, "time": "2024-03-20"}])
    assert {part.user.dtype.kind for part in model.predict_batches()} == {"O"}
    rows.assign(user=[*rows.user[:-1].astype(float), "x"]).to_csv(tmp_path / "b.csv", index=False)
    with pytest.raises(NextplaceError, match="Export them as text"):
        nextplace.fit_shards(tmp_path / "b.csv", tmp_path / "m", 3, "markov")


def test_the_shards_share_one_scorer_and_take_a_new_one_together(tmp_path):
    def scorers():
        found = [each.model.arrays() for each in shards_in(tmp_path / "m")]
        assert all((each[name] == found[0][name]).all() for each in found for name in each)
        return found[0]

    world(2, rows=1100).to_parquet(tmp_path / "log.parquet")
    model = nextplace.fit_shards(tmp_path / "log.parquet", tmp_path / "m", 2, settings={"max_cases": 128})
    adapted = scorers()
    model.forget("c1u1")
    model.save(tmp_path / "m")
    run("fit", tmp_path / "m", "-o", tmp_path / "m", "--set", "epochs=0")
    assert (scorers()["calibration"] != adapted["calibration"]).any()
    assert nextplace.load(tmp_path / "m").predict_all(k=1).user.nunique() == 15


def test_an_interrupted_fit_leaves_no_model_and_resumes(log, tmp_path, monkeypatch):
    done, write_index = [], steps.write_index

    def interrupted(file, *rest, **more):
        done.append(file.name[6:10])
        if len(done) == 3:
            raise KeyboardInterrupt
        write_index(file, *rest, **more)

    monkeypatch.setattr(steps, "write_index", interrupted)
    with pytest.raises(KeyboardInterrupt):
        nextplace.fit_shards(log, tmp_path / "m", 3, "markov")
    assert not (tmp_path / "m").exists() and stat.S_IMODE((tmp_path / "m-shard-work").stat().st_mode) == 0o700
    monkeypatch.setattr(steps, "typed_pieces", None)
    assert held(nextplace.fit_shards(log, tmp_path / "m", 3, "markov")) == held(WORLD)
    assert done == ["0000", "0001", "0002", "0002"] and not (tmp_path / "m-shard-work").exists()


def test_a_fit_into_the_folder_of_its_log_resumes_and_can_be_repeated(log, monkeypatch, caplog):
    with monkeypatch.context() as crash, pytest.raises(TypeError):
        crash.setattr(steps, "write_index", None)
        nextplace.fit_shards(log, log / "m", 3, "markov")
    for passed_over in ("m-shard-work/.", "m/."):
        assert held(nextplace.fit_shards(log, log / "m", 3, "markov")) == held(WORLD)
        assert f"Passed over {log}/{passed_over}" in caplog.text
    assert "Resuming" in caplog.text and len(nextplace.read(log)) == len(WORLD)
    (log / "m" / "shard-notes.txt").touch()
    with pytest.raises(NextplaceError, match="also holds shard-notes"):
        nextplace.fit_shards(log, log / "m", 3, "markov")


def test_work_that_was_half_deleted_is_not_resumed(log, tmp_path, monkeypatch):
    with monkeypatch.context() as crash:
        crash.setattr(
            "nextplace.predictor.shards.manifest.shutil", SimpleNamespace(rmtree=lambda *_, **__: 0)
        )
        nextplace.fit_shards(log, tmp_path / "m", 3, "markov")
    assert (tmp_path / "m-shard-work").exists()
    assert held(nextplace.fit_shards(log, tmp_path / "m", 3, "markov")) == held(WORLD)


def test_a_refit_under_a_new_name_appears_whole_or_not_at_all(log, tmp_path, monkeypatch):
    nextplace.fit_shards(log, tmp_path / "m", 3, "markov")
    monkeypatch.setattr(steps, "refit_shard", None)
    with pytest.raises(TypeError):
        nextplace.fit_shards(tmp_path / "m", tmp_path / "new", model="fading")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["log", "m"]


def test_notices_tell_of_a_cut_city_parted_friends_and_no_positions(tmp_path, caplog):
    world(1).to_parquet(tmp_path / "city.parquet")
    pd.DataFrame({"user": "c0u0", "friend": [f"c0u{n}" for n in range(1, 8)]}).to_csv(
        tmp_path / "f.csv", index=False
    )
    nextplace.fit_shards(tmp_path / "city.parquet", tmp_path / "a", 2, "markov", friends=tmp_path / "f.csv")
    assert "48.2,16.4 has 242 check-ins, and had to be cut across 2 shards" in caplog.text
    assert "friendships between people in different shards" in caplog.text
    WORLD.drop(columns=["lat", "lon"]).to_parquet(tmp_path / "bare.parquet")
    nextplace.fit_shards(tmp_path / "bare.parquet", tmp_path / "b", 4, "markov")
    assert "no positions, so it is split by user" in caplog.text
    assert [len(each.log.users) for each in shards_in(tmp_path / "b")] == [6] * 4


def test_what_cannot_be_sharded_is_refused(log, tmp_path):
    WORLD.drop(columns="place").to_parquet(tmp_path / "fixes.parquet")
    WORLD.to_json(tmp_path / "log.json", orient="records", date_format="iso")
    for arguments, cure in (
        ([log, "--model", "mactp"], "embedding for each id"),
        ([tmp_path / "fixes.parquet"], "Add a place column"),
        ([tmp_path / "log.json"], "Save it as Parquet"),
        ([tmp_path / "gone.csv"], "no such file"),
        ([log, "--box", "0,0,1,1"], "do not go with shards"),
    ):
        with pytest.raises(NextplaceError, match=cure):
            run("fit", *arguments, "-o", tmp_path / "m", "--shards", 2)
    with pytest.raises(NextplaceError, match="left alone"):
        run("fit", log, "-o", log, "--shards", 2)
    nextplace.fit_shards(log, tmp_path / "m", 2, "markov")
    run("forget", tmp_path / "m", "--user", "c0u0")
    with pytest.raises(NextplaceError, match="would undo"):
        run("fit", log, "-o", tmp_path / "m", "--shards", 2)


def test_a_fit_that_memory_cannot_hold_is_refused_with_shards_that_do(log, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "FIT_BYTES", 10**7)
    monkeypatch.setattr(jobs, "machine_memory", lambda: 3.4e9)
    fit = ["fit", log, "-o", tmp_path / "m", "--model", "markov"]
    with pytest.raises(
        NextplaceError, match=r"726 check-ins would take about 7\.7 GB.* 3\.4 GB.*--shards 5\."
    ):
        run(*fit)
    with pytest.raises(NextplaceError, match=r"4\.0 GB for each.*--shards 5\."):
        run(*fit, "--shards", 2)
    run(*fit, "--shards", 5)
    assert max(len(each.log) for each in shards_in(tmp_path / "m")) <= 300


@pytest.mark.parametrize("seed", range(10))
def test_a_plan_is_balanced_and_cuts_only_what_it_must(seed):
    random = np.random.default_rng(seed)
    shards, city = int(random.integers(2, 9)), random.zipf(1.6, 2000).clip(max=40)
    lat, lon = 2.0 * city + random.uniform(0.01, 0.2, 2000), random.uniform(0.01, 0.2, 2000)
    homes = Homes(
        np.arange(2000, dtype=np.uint64),
        random.integers(1, 20, 2000),
        city,
        lat,
        lon,
        Trips(*np.zeros((3, 0), int)),
    )
    mean, sizes = homes.checkins.sum() / shards, np.bincount(city, homes.checkins)
    plan = make_plan(homes, shards, int(1.5 * mean))
    assert min(plan.checkins) > 0 and plan.checkins == sorted(plan.checkins, reverse=True)
    assert plan.checkins[0] <= 1.5 * mean
    cut = [each for each in np.unique(city) if len(set(plan.shard[city == each])) > 1]
    assert cut == np.flatnonzero(sizes > 1.5 * mean).tolist() and len(plan.notices) == len(cut)


def test_cities_that_visit_each_other_share_a_shard(tmp_path):
    rows = world(4)
    rows.loc[rows.index[rows.place.str.startswith("c2")][:40], "user"] = "c0u0"
    rows.to_parquet(tmp_path / "log.parquet")
    nextplace.fit_shards(tmp_path / "log.parquet", tmp_path / "m", 3, "markov")
    assert {user[:2] for user in shards_in(tmp_path / "m")[0].checkins.users} == {"c0", "c2"}


def test_the_shards_agree_with_the_whole_log_on_its_end_and_outages(tmp_path):
    rows = world(2, users=30, rows=1300)
    day = (rows.time - rows.time.min()).dt.days
    first = rows.user.str.startswith("c0")
    rows = rows[~day.between(40, 42) & ~(first & (day.between(52, 54) | (day > 62)))]
    rows = pd.concat([rows, rows.assign(user=rows.user + "b", time=rows.time + pd.Timedelta("1s"))])
    rows.to_parquet(tmp_path / "log.parquet")
    shards = nextplace.fit_shards(tmp_path / "log.parquet", tmp_path / "m", 2, "fading")._shards
    whole, logs = Log(nextplace.read(rows)), [shards.fitted(number).log for number in range(2)]
    assert sorted(len(log.own_calendar.outages.start) for log in logs) == [1, 2]
    for log in logs:
        assert log.end == whole.end and np.array_equal(log.outages, whole.outages)
