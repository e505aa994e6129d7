"""The growing log agrees with one built whole, and queries see only what they may."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from logs import frame, friends, wandering

import nextplace
from nextplace.data.checkins import Checkins
from nextplace.log import NO_TIME, Log
from nextplace.log.stamps import END, ROW_MASK
from nextplace.models.popularity import most_visited


def described(log):
    """The log and its index in the caller's ids, so that codes and row numbers do not matter."""
    users, places, index = log.users.texts, log.places, log.index

    def named(stamp):
        row = stamp & ROW_MASK
        return None if stamp == END else (users[log.user[row]], places.ids[log.place[row]], log.time[row])

    regions = index.cells.region
    return {
        "rows": [
            (named(s), named(index.preceding[s & ROW_MASK]), named(index.following[s & ROW_MASK]))
            for s in log.timeline[0]
        ],
        "users": {name: [named(s) for s in log.by_user[code]] for code, name in enumerate(users)},
        "places": {name: [named(s) for s in log.by_place[code]] for code, name in enumerate(places.ids)},
        "regions": {
            name: [named(s) for s in log.by_region[regions[code]]] for code, name in enumerate(places.ids)
        },
        "facts": dict(
            zip(
                places.ids,
                zip(places.lat, places.category_names(np.arange(len(places))), strict=True),
                strict=True,
            )
        ),
        "grid": sorted(zip(index.cells.key, places.ids[index.cells.place], strict=True)),
    }


@pytest.mark.parametrize("seed", range(5))
def test_rows_in_any_order_give_the_log_built_whole(seed):
    random = np.random.default_rng(seed)
    rows = wandering(rows=150, seed=seed)
    first, *later = np.split(
        random.permutation(len(rows)), np.sort(random.choice(range(1, 150), 12, replace=False))
    )
    log = Log(nextplace.read(rows.iloc[first]))
    for part in later:
        assert log.append(nextplace.read(rows.iloc[part])) == len(part)
    assert log.append(nextplace.read(rows)) == 0
    assert described(log) == described(Log(nextplace.read(rows))) == described(Log(log.checkins()))


def test_a_list_moves_places_between_regions_and_an_earlier_checkin_does_not():
    rows = wandering(rows=150)
    listed = [{"place": "p1", "lat": 35.68, "lon": 139.76, "category": "Zoo"}]
    log, early = Log(nextplace.read(rows)), frame(0, [2], [-1000])
    log.append(nextplace.read(early.assign(lat=10.0, category="Aquarium"), places=listed))
    assert described(log) == described(Log(nextplace.read(pd.concat([early, rows]), places=listed)))


def test_rewinding_undoes_appends_and_keeps_the_rows_numbers():
    rows = wandering(rows=150)
    log = Log(nextplace.read(rows[50:100]))
    log.append(nextplace.read(rows[:50]))
    mark, before, times = log.mark(), described(log), log.time.tolist()
    log.append(nextplace.read(rows[100:], friends=friends(), places=[{"place": "p1", "lat": 1, "lon": 2}]))
    log.rewind(mark)
    assert described(log) == before and log.time.tolist() == times and not len(log.friendships)


def test_rows_that_share_a_second_are_told_apart():
    log = Log(nextplace.read(frame([0, 0, 1, 1, 0], [0, 1, 1, 2, 2], [0, 0, 0, 0, 1])))
    asked = nextplace.read(frame([0, 1, 0, 1, 0, 0, 2], [2, 0, 1, 2, 1, 2, 0], [0, 0, 0, 0, 1, 1, 1]))
    assert log.holds(asked).tolist() == [False, False, True, True, False, True, False]


def test_friendships_can_come_later():
    log = Log(nextplace.read(wandering()))
    log.append(nextplace.read(wandering()[:1], friends=friends(3)))
    (middle,) = log.users.find(["u1"])
    assert list(log.users.texts[log.friends[middle]]) == ["u0", "u2"]


@pytest.mark.parametrize(
    ("time_known", "visible", "own"),
    [(False, [0, 1, 1, 3, 3, 2], [0, 0, 1, 0, 2, 1]), (True, [0, 1, 2, 2, 2, 5], [0, 0, 1, 0, 2, 1])],
)
def test_a_query_sees_only_what_was_known(time_known, visible, own):
    log = Log(nextplace.read(frame([0, 1, 0, 2, 0, 1], range(6), [0, 1, 2, 2, 2, 3])))
    queries = log.ask_before(np.arange(6), time_known)
    assert list(np.searchsorted(log.timeline[0], queries.as_of)) == visible
    assert list(queries.stop - queries.start) == own
    assert list(queries.at) == (list(log.time) if time_known else [NO_TIME] * 6)


def test_the_target_is_read_on_the_users_last_clock():
    log = Log(nextplace.read(frame(0, [0, 1], [0, 9], utc_offset_minutes=[60, -300])))
    assert log.ask_before(np.array([1]), True).offset[0] == 60


@pytest.mark.parametrize("k", [1, 5, 40])
def test_most_visited_matches_a_plain_count(k):
    log = Log(nextplace.read(wandering()))
    rows = np.random.default_rng(k).integers(len(log), size=30)
    for row, top in zip(rows, most_visited(log, log.timeline[0][rows], k), strict=True):
        counts = pd.Series(log.place[:row]).value_counts()
        expected = sorted(counts.index, key=lambda place: (-counts[place], log.catalogue.tiebreak[place]))[:k]
        assert list(top[top >= 0]) == expected


def test_asking_whether_rows_are_held_takes_no_memory_for_each_place():
    places = 200_000
    ids = np.arange(places).astype(str).astype(object)
    checkins = Checkins.build({"user": ids[np.arange(places) % 10], "place": ids, "time": np.arange(places)})
    log, batch = Log(checkins), Checkins.build({"user": ids[[7, 7]], "place": ids[[7, 8]], "time": [7, 7]})
    assert log.holds(batch).tolist() == [True, False]
    tracemalloc.start()
    log.holds(batch)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < places


def test_logs_that_share_their_first_rows_grow_apart():
    def rows(*times):
        return Checkins.build(
            {
                "user": np.full(len(times), "a", object),
                "place": np.full(len(times), "p", object),
                "time": times,
            }
        )

    first = rows(10, 20)
    one, other = Log(first), Log(first)
    one.append(rows(5))
    other.append(rows(30))
    assert [each.time.tolist() for each in (first, one, other)] == [[10, 20], [10, 20, 5], [10, 20, 30]]
