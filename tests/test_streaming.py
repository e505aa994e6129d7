"""A model keeps each user's unfinished stay, so any batching of fixes gives the log of one batch."""

import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
from fastapi.testclient import TestClient
from pandas.testing import assert_frame_equal
from saved import add, csv, fitted, forget, held, run
from test_read_streams import KINDS, assert_same_state, track

import nextplace
from nextplace import NextplaceError
from nextplace.server import create_app, service

FIRST = 30


def model_of(rows, **options):
    return nextplace.fit(nextplace.read(rows, **options or {"positions": "track"}), "markov")


def assert_same(one, other):
    frames = (
        each.checkins.to_frame().sort_values(["time", "user"], ignore_index=True) for each in (one, other)
    )
    assert_frame_equal(*frames)
    assert_same_state(one.fitted.pending, other.fitted.pending)


def send(through, path, parts):
    """Each part in a call of its own, with the model opened afresh from time to time."""
    for some in np.array_split(np.arange(len(parts)), min(3, len(parts))):
        if through == "http":
            with TestClient(create_app(path), base_url="http://localhost") as client:
                for each in some:
                    client.post("/checkins", json=parts[each].to_dict("records")).raise_for_status()
        elif through == "command":
            for each in some:
                run("update", path, csv(parts[each], path.with_name("batch.csv")))
        else:
            predictor = nextplace.load(path)
            for each in some:
                predictor.update(parts[each])
            predictor.save(path)


@pytest.mark.parametrize(("through", "size"), [("library", 1), ("command", 11), ("http", 1)])
@pytest.mark.parametrize("kind", KINDS)
def test_any_batching_gives_the_log_of_one_and_resending_changes_no_byte(tmp_path, kind, through, size):
    make, options = KINDS[kind]
    rows, path = make(1)[:100].rename(columns={"spot": "place"}).round(6), tmp_path / "m"
    model_of(rows[:FIRST], **options).save(path)
    send(through, path, [rows[start : start + size] for start in range(FIRST, len(rows), size)])
    whole = model_of(rows, **options)
    assert_same(nextplace.load(path), whole)
    assert_same(nextplace.fit(path), whole)
    assert len(whole.log) > len(model_of(rows[:FIRST], **options).log)
    before = path.read_bytes()
    send(through, path, [rows])
    assert path.read_bytes() == before


def test_batches_that_wait_together_continue_each_other(tmp_path, monkeypatch):
    rows, path, go, queues = track(1)[:90], tmp_path / "m", Event(), []
    model_of(rows[:FIRST]).save(path)

    def held_back(self, store=service.Service._store_waiting):
        queues.append(self._waiting)
        go.wait()
        store(self)

    monkeypatch.setattr(service.Service, "_store_waiting", held_back)
    with TestClient(create_app(path), base_url="http://localhost") as client, ThreadPoolExecutor(20) as pool:
        for number, start in enumerate(range(FIRST, len(rows), 3), 1):
            pool.submit(client.post, "/checkins", json=rows[start : start + 3].to_dict("records"))
            while not queues or len(queues[0]) < number:
                time.sleep(0.001)
        go.set()
    assert_same(nextplace.load(path), model_of(rows))


@pytest.mark.parametrize("starts", [(30, 50, 75), (30, 40, 30)], ids=["in turn", "overlapping"])
@pytest.mark.parametrize("kind", KINDS)
def test_stale_predictors_continue_each_other(tmp_path, kind, starts):
    make, options = KINDS[kind]
    rows, path = make(1).rename(columns={"spot": "place"}).round(6), tmp_path / "m"
    rows = rows[~rows.duplicated(["user", "time"])]
    model_of(rows[:FIRST], **options).save(path)
    predictors = [nextplace.load(path) for _ in starts]
    for predictor, start, stop in zip(predictors, starts, (50, 75, len(rows)), strict=True):
        predictor.update(rows[start : stop - 4]), predictor.update(rows[stop - 4 : stop])
        if start < 40 < 50 < stop:
            predictor.expire("2000-01-01")
        pickle.loads(pickle.dumps(predictor)).save(path)
    assert_same(nextplace.load(path), model_of(rows, **options))


def test_a_predictor_whose_fixes_were_overtaken_keeps_its_visits(tmp_path):
    rows, path = track(1), tmp_path / "m"
    model_of(rows[:FIRST]).save(path)
    slow = nextplace.load(path)
    assert slow.update(rows[FIRST:80])
    found = held(slow)
    send("library", path, [rows[80:]])
    later = held(path)
    slow.save(path)
    assert held(path) == found | later


def test_positions_that_are_sent_again_are_known_though_a_nearer_place_has_come():
    rows = [
        {"user": "ann", "time": 1_700_000_000 + 9000 * step, "lat": 48.2 + north, "lon": 16.37}
        for step, north in enumerate([0, 0.0012, 0.0015])
    ]
    predictor = model_of(rows, positions="visits")
    assert predictor.update(rows) == 0 and predictor.remove(rows).checkins == 3


def test_a_stale_predictors_fixes_merge_unless_their_user_was_forgotten(tmp_path):
    rows, path = track(1), tmp_path / "m"
    model_of(rows[:FIRST]).save(path)
    stale, later = nextplace.load(path), rows[FIRST:]
    stale.update(later[later.user != "bo"])
    send("command", path, [later[later.user == "bo"]])
    forget(path, "cy")
    stale.save(path)
    pending = nextplace.load(path).fitted.pending
    assert dict(zip(pending.users, pending.last_times(), strict=True)) == dict(
        rows[rows.user != "cy"].groupby("user").time.max()
    )


@pytest.mark.parametrize("how", ["forget", "expire", "remove"])
def test_a_user_with_only_pending_fixes_can_be_removed(tmp_path, how):
    rows, path = track(1), tmp_path / "m"
    predictor = model_of(rows)
    predictor.save(path)
    predictor.update([{"user": "secret", "time": 1_600_000_000, "lat": 1.5, "lon": 2.5}])
    predictor.save(path)
    assert b"secret" in path.read_bytes()
    predictor.update(fix := [{"user": "secret", "time": 1_600_000_060, "lat": 1.5, "lon": 2.5}])
    given = {"forget": "secret", "expire": 1_650_000_000, "remove": fix}[how]
    assert getattr(predictor, how)(given).checkins == 0
    assert b"secret" not in pickle.dumps(predictor)
    predictor.save(path)
    assert b"secret" not in path.read_bytes()
    assert_same(nextplace.load(path), model_of(rows))


def test_a_removed_stay_leaves_no_position_behind():
    fixes = [
        {"user": "ann", "time": 1_700_000_000 + 120 * step, "lat": 48.2, "lon": 16.37} for step in range(8)
    ]
    fixes += [
        {"user": "ann", "time": 1_700_001_000 + 60 * step, "lat": 48.21 + step / 100, "lon": 16.37}
        for step in range(20)
    ]
    expired, corrected = model_of(fixes), model_of(fixes)
    assert not np.isnan(expired.fitted.pending.state["centre"]).any()
    assert (
        expired.expire(1_700_002_000).checkins == 1 and np.isnan(expired.fitted.pending.state["centre"]).all()
    )
    assert expired.fitted.pending.last_times() == [fixes[-1]["time"]]
    assert corrected.remove(corrected.checkins.to_frame()).checkins == 1 and not corrected.fitted.pending


def test_a_fix_from_the_future_is_refused_before_it_can_block_later_ones():
    with pytest.raises(NextplaceError, match="last position of 'new'"):
        model_of(track(1)).update([{"user": "new", "time": "2124-01-01T00:00Z", "lat": 1, "lon": 2}])


def test_one_user_cannot_push_the_limit_on_dates_forward(tmp_path):
    fitted().save(path := tmp_path / "m")
    rows = [{"user": user, "place": "p1", "time": int(time.time()) + 86_000} for user in ("u1", "u2")]
    assert add(path, rows) == 2
    with pytest.raises(NextplaceError, match="more than a day"):
        add(path, [rows[0] | {"time": rows[0]["time"] + 86_000}])
