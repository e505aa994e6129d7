"""Any batching of a track or a polled log in time order gives the log of one batch."""

import numpy as np
import pandas as pd
import pytest

import nextplace
from nextplace.data.pending import Pending
from nextplace.log import Log
from nextplace.readers import read_later

START = 1_700_000_000


def wandering(seed):
    """Three people's fixes at mixed rates among a few shared spots, with noise, silences and ties."""
    random = np.random.default_rng(seed)
    spots = random.normal((48.2, 16.37), 0.003, (6, 2))
    parts = []
    for user in ("ann", "bo", "cy"):
        spot = np.repeat(random.integers(len(spots), size=16), random.integers(1, 7, 16))
        lat, lon = (spots[spot] + random.normal(0, 0.0003, (len(spot), 2))).T
        gaps = random.choice([0, 60, 180, 300, 1800, 30_000], len(spot), p=[0.05, 0.2, 0.4, 0.2, 0.1, 0.05])
        accuracy = random.choice([10, 150, 3000], len(spot), p=[0.8, 0.1, 0.1])
        columns = {"time": START + np.cumsum(gaps), "lat": lat, "lon": lon, "accuracy": accuracy}
        parts.append(pd.DataFrame({"user": user, "spot": spot, **columns}))
    return pd.concat(parts).sort_values("time", kind="stable")


def track(seed):
    return wandering(seed).drop(columns="spot")


KINDS = {
    "track": (track, {"positions": "track"}),
    "polled places": (wandering, {"merge_minutes": 10}),
    "polled positions": (track, {"positions": "visits", "merge_minutes": 10}),
}


class Stream:
    """A log that takes batches as a model does, with its state saved and loaded between them."""

    def __init__(self, first):
        self.log, self.reading, self.pending = Log(first), first.reading, first.pending

    def add(self, rows):
        batch = read_later(rows, self.log, remembered=self.reading, pending=self.pending)
        self.pending = Pending.from_arrays(self.pending.updated(batch.pending).arrays())
        return self.log.append(batch)

    def frame(self):
        return self.log.checkins().to_frame().sort_values(["time", "user"], ignore_index=True)


def assert_same_state(one, other):
    for name, values in one.arrays().items():
        np.testing.assert_array_equal(values, other.arrays()[name])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("seed", "batches"), [(0, 2), (1, 10), (2, 30), (3, None)])
def test_batches_give_the_log_of_one_and_resending_adds_nothing(kind, seed, batches):
    make, options = KINDS[kind]
    rows = make(seed)
    random = np.random.default_rng(seed)
    cuts = np.sort(random.integers(30, len(rows), batches)) if batches else np.arange(30, len(rows))
    first, *later = np.split(np.arange(len(rows)), cuts)
    whole = Stream(nextplace.read(rows, **options))
    stream = Stream(nextplace.read(rows.iloc[first], **options))
    for batch in later:
        stream.add(rows.iloc[batch])
    assert 15 < len(whole.log) < len(rows) / 1.5
    pd.testing.assert_frame_equal(stream.frame(), whole.frame())

    for again in (rows, rows[:1], rows[50:90], rows[-7:]):
        assert stream.add(again) == 0
    assert_same_state(stream.pending.of(whole.pending.users), whole.pending)


@pytest.mark.parametrize("seed", range(3))
def test_no_later_fix_has_a_say_in_a_visit(seed):
    """Move all the fixes after a moment to another country: the visits up to it stay as they were."""
    rows = track(seed)
    whole = nextplace.read(rows, positions="track")
    for moment in whole.time[::3]:
        moved = nextplace.read(rows.assign(lat=rows.lat - 3 * (rows.time > moment)), positions="track")
        pd.testing.assert_frame_equal(
            *(each.select(each.time <= moment).to_frame() for each in (moved, whole))
        )


def test_reading_leaves_the_state_that_it_was_given_alone():
    rows = track(0)
    first = nextplace.read(rows[:60], positions="track")
    before = first.pending.of(first.pending.users)
    batch = read_later(
        rows[60:][lambda r: r.user == "bo"], Log(first), positions="track", pending=first.pending
    )
    assert_same_state(first.pending, before)
    assert batch.pending.users.tolist() == ["bo"]
    assert batch.pending.last_times().tolist() == [
        rows.time[(rows.user == "bo") & (rows.accuracy < 200)].max()
    ]
    assert first.pending.select(first.pending.users != "bo").users.tolist() == ["ann", "cy"]


def test_newer_entries_are_put_in_order():
    def pending(users, time):
        entries = Pending.empty().of(np.array(list(users), object))
        entries.state["fix_time"][:] = time
        return entries

    both = pending("bdf", 1).updated(pending("acdg", 2))
    assert ("".join(both.users), both.last_times().tolist()) == ("abcdfg", [2, 1, 2, 2, 1, 2])


def test_earlier_fixes_are_told_of(caplog):
    rows = track(0)
    stream = Stream(nextplace.read(rows[100:], positions="track"))
    assert stream.add(rows[:50]) == 0
    assert "fit again with all the rows" in caplog.text


def test_a_polled_log_is_merged_where_inspect_suggests_it():
    minutes = [0, 5, 10, 20, 25, 30, 35, 40, 300]
    rows = pd.DataFrame({"user": "u", "place": list("aaaabbbaa"), "time": START + 60 * np.array(minutes)})
    assert "merge_minutes=15" in str(nextplace.inspect(rows))
    merged = nextplace.inspect(rows, merge_minutes=15)
    assert ((merged.checkins.time - START) // 60).tolist() == [0, 25, 40, 300]
    assert merged.checkins.reading["merge_minutes"] == 15
    assert sum(merged.checkins.dropped.values()) == 5
    assert not nextplace.inspect(nextplace.simulate(5, 20, 200).to_frame()).notes
