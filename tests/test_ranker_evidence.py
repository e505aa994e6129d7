"""Every column of the ranker's evidence, against its plain definition in ranker_reference.py."""

from collections import defaultdict
from functools import cache
from itertools import pairwise
from math import inf
from random import Random

import numpy as np
import pandas as pd
import pytest
import ranker_reference as reference
from ranker_reference import DAY, HOUR, MINUTE, WEEK, YEAR, Checkin, Place

from nextplace.data.checkins import Checkins
from nextplace.log import NO_TIME, Log
from nextplace.models.ranker.columns import C, Q
from nextplace.models.ranker.evidence import gather
from nextplace.util.arrays import UNKNOWN

START = 1_709_539_200  # a Monday in March 2024
BORDER = (48.2, 16.5234375)  # between two regions
ROUNDING = 2e-5


def totals(row):
    """The query's total of each tally, by the tally's name."""
    return {C(column).name: total for column, total in enumerate(row[len(Q) :])}


class Town:
    """A tiny simulated log, both as plain records and as a `Log`. Shares of its places lack each fact."""

    def __init__(
        self, seed, users, places, rows, unlocated=0.0, uncategorised=0.0, zones=(1,), friends=0, stays=0
    ):
        self.random = Random(seed)
        self.unlocated, self.uncategorised, self.zones, self.stays = unlocated, uncategorised, zones, stays
        self.users = [f"u{number}" for number in range(users)]
        places = [self.new_place(f"p{number}") for number in range(places)]
        self.listed = places[-2:]
        self.rows, self.outages = self.live(places[:-1], rows)
        self.places = list(dict.fromkeys([row.place for row in self.rows] + self.listed))
        self.friendships = [self.random.sample([*self.users, "absent"], 2) for _ in range(friends)]

        columns = pd.DataFrame(self.rows).assign(**describe([row.place for row in self.rows]))
        columns["utc_offset_minutes"] = columns.offset // MINUTE
        pairs = pd.DataFrame(self.friendships, columns=["user", "friend"]) if friends else None
        self.log = Log(Checkins.build(columns, pairs, pd.DataFrame(describe(self.listed))))

    def new_place(self, name):
        random = self.random
        position = tuple(degrees + random.gauss(0, 0.006) for degrees in BORDER)
        return Place(
            name,
            None if random.random() < self.unlocated else position,
            None if random.random() < self.uncategorised else random.choice("abcd"),
        )

    def live(self, places, count):
        """The check-ins, and the outages among them."""
        return self.wander(self.users, places, count, START), []

    def wander(self, users, places, count, time):
        """Some users and places are far busier than others, and people often follow each other in."""
        random, rows = self.random, []
        for _ in range(count):
            [user] = random.choices(users, [1 / rank for rank in range(1, len(users) + 1)])
            [place] = random.choices(places, [1 / rank for rank in range(1, len(places) + 1)])
            if rows and random.random() < 0.2:
                place = rows[-1].place
            time += random.randint(1, random.choice([10 * MINUTE, HOUR, 12 * HOUR]))
            duration = random.randint(0, 3 * HOUR) if random.random() < self.stays else UNKNOWN
            rows.append(Checkin(user, place, time, int(random.choice(self.zones) * HOUR), duration))
        return rows

    def cases(self):
        """Pairs of a query as `gather` takes it and what the reference needs of it."""
        for row in [0, 1, self.second_checkin(), 9, *self.random.sample(range(10, len(self.rows)), 6)]:
            yield self.before(row, time_known=True)
            yield self.before(row, time_known=False)
            yield self.at_a_moment(row)
        end = self.rows[-1].time
        for at in (None, end + self.random.randint(1, HOUR)):
            yield self.at_the_end(self.random.choice(self.rows).user, at)
            yield self.at_the_end(None, at)
            yield self.raw_history(end - 3 * DAY, at)
        yield self.at_the_end(self.users[0], end + 2 * YEAR)

    def second_checkin(self):
        return [row for row, v in enumerate(self.rows) if v.user == self.users[0]][1]

    def at_a_moment(self, row):
        """Asked about anybody, a while after some check-in, and sometimes about a time still further on."""
        return self.asked_at(self.rows[row].time + self.random.randint(1, DAY))

    def asked_at(self, now):
        user = self.random.choice(self.rows).user
        at = self.random.choice([None, None, now + 5 * HOUR])
        seen = [v for v in self.rows if v.time < now]
        asked = self.log.ask(self.log.users.find([user]), at or NO_TIME, now)
        return asked, (user, [v for v in seen if v.user == user], now, at, seen)

    def before(self, row, time_known):
        """With no target time, a query sees the log only up to the user's last check-in."""
        user, _, time, *_ = self.rows[row]
        seen = self.rows[:row]
        history = [v for v in seen if v.user == user]
        if history and not time_known:
            seen = seen[: seen.index(history[-1]) + 1]
        asked = self.log.ask_before(np.array([row]), time_known)
        return asked, (
            user,
            history,
            *((time, time) if time_known else (seen[-1].time if seen else 0, None)),
            seen,
        )

    def at_the_end(self, user, at):
        code = self.log.users.find([user]) if user else np.array([UNKNOWN])
        history = [v for v in self.rows if v.user == user]
        now = min(max([self.rows[-1].time] + [v.time + v.duration for v in history[-1:]]), at or inf)
        return self.log.ask(code, at or NO_TIME), (user, history, now, at, self.rows)

    def raw_history(self, start, at):
        """A history that the log does not hold, through a place and a category that it does not know."""
        foreign = Place("foreign", self.new_place("").position, "foreign")
        history = self.wander([None], [self.places[0], foreign, *self.places[1:5]], 12, start)
        history = [v for v in history if at is None or v.time < at]
        facts, table = describe([v.place for v in history]), self.log.places
        categories = [*table.categories, "foreign"]
        visits = self.log.visits(np.arange(len(history)))._replace(
            place=np.array([self.ids().index(place) for place in facts["place"]], np.int32),
            time=np.array([v.time for v in history]),
            offset=np.array([v.offset // MINUTE for v in history], np.int16),
            duration=np.array([v.duration for v in history], np.int32),
            lat=np.array(facts["lat"]),
            lon=np.array(facts["lon"]),
            category=np.array([categories.index(c) if c else UNKNOWN for c in facts["category"]], np.int32),
        )
        stranger, _ = self.at_the_end(None, at)
        asked = stranger._replace(history=visits, stop=np.array([len(history)]), offset=visits.offset[-1:])
        now = min(max(self.rows[-1].time, history[-1].time), at or inf)
        return asked._replace(now=np.array([now])), (None, history, now, at, self.rows)

    def ids(self):
        return [*self.log.places.ids, "foreign"]

    def plain_query(self, user, history, now, at, seen, codes):
        by_id = {place.id: place for place in self.places + [v.place for v in history]}
        friends = {other for pair in self.friendships if user in pair for other in pair} - {user}
        candidates = [by_id[self.ids()[code]] for code in codes if code != UNKNOWN]
        return reference.Query(
            user, history, now, at, seen, self.places, self.listed, friends, candidates, self.outages
        )


class TownWithOutages(Town):
    """Everybody comes out from Monday to Wednesday. One week goes unrecorded, like all after the end."""

    def live(self, places, count):
        random, weeks = self.random, [0, 1, 2, 4, 5]
        times = [
            (START + week * WEEK + random.randint(0, 3 * DAY), user) for week in weeks for user in self.users
        ]
        times += [(START + random.randint(0, 6 * WEEK), self.users[0]) for _ in range(count - len(times))]
        times += [(START + day * DAY + hour * HOUR, self.users[1]) for day in range(42) for hour in (0, 12)]
        rows = [
            Checkin(user, random.choice(places), time, HOUR)
            for time, user in sorted(times)
            if (time - START) // WEEK in weeks
        ]
        [hole] = [(one.time, other.time) for one, other in pairwise(rows) if other.time - one.time > DAY]
        return rows, [hole, (rows[-1].time, inf)]

    def cases(self):
        yield from super().cases()
        (start, stop), (end, _) = self.outages
        after = [v.time for v in self.rows].index(stop)
        yield self.before(after, time_known=True)
        yield self.before(after + 1, time_known=True)
        for now in (
            start + HOUR,
            start + 5 * DAY,
            stop,
            stop + 1,
            stop + DAY,
            stop + 2 * DAY,
            end + 5 * DAY,
            end + YEAR,
        ):
            yield self.asked_at(now)
            yield self.asked_at(now)


def describe(places):
    lat, lon = zip(*(place.position or (np.nan, np.nan) for place in places), strict=True)
    ids, categories = [place.id for place in places], [place.category or "" for place in places]
    return {"place": ids, "lat": lat, "lon": lon, "category": categories}


TOWNS = {
    "complete": {"seed": 1, "users": 6, "places": 20, "rows": 200, "friends": 7, "stays": 0.8},
    "patchy": {
        "seed": 2,
        "users": 8,
        "places": 24,
        "rows": 150,
        "friends": 9,
        "unlocated": 0.3,
        "uncategorised": 0.3,
        "zones": (-8, 0, 5.5, 12),
    },
    "bare": {"seed": 3, "users": 4, "places": 8, "rows": 60, "unlocated": 1, "uncategorised": 1},
    "long histories": {"seed": 4, "users": 2, "places": 10, "rows": 240, "friends": 2, "zones": (-5, -4)},
}


@cache
def answers():
    """For every case: where it is, the reference's query and the ranker's evidence."""
    found = []
    towns = {name: Town(**settings) for name, settings in TOWNS.items()}
    for name, town in (towns | {"outages": TownWithOutages(seed=5, users=19, places=12, rows=130)}).items():
        for number, (asked, plain) in enumerate(town.cases()):
            evidence = gather(town.log, asked)
            found.append((f"{name}, case {number}", town.plain_query(*plain, evidence.place[0]), evidence))
    return found


def assert_agree(values):
    """`values` are (where, the ranker's, the reference's). The ranker works in single precision."""
    wrong = [
        (where, float(actual), expected)
        for where, actual, expected in values
        if not abs(actual - expected) <= 1e-6 + ROUNDING * abs(expected)
    ]
    assert not wrong, f"{len(wrong)} of {len(values)} differ, such as {wrong[:3]}"
    assert max(expected for _, _, expected in values) > 0.01, "no case brings this column into play"


def test_the_reference_defines_the_rankers_columns_and_no_others():
    assert set(reference.CANDIDATE) == {column.name for column in C}
    assert set(reference.QUERY) == {column.name for column in Q}


@pytest.mark.parametrize("name", [column.name for column in C])
def test_a_candidates_column_is_as_defined(name):
    assert_agree(
        [
            (f"{where}, {place.id}", row[C[name]], query.column(name, place))
            for where, query, evidence in answers()
            for place, row in zip(query.candidates, evidence.candidate[0], strict=False)
        ],
    )


@pytest.mark.parametrize("name", [column.name for column in Q])
def test_a_querys_column_is_as_defined(name):
    assert_agree(
        [(where, evidence.query[0, Q[name]], query.fact(name)) for where, query, evidence in answers()]
    )


def test_the_pace_is_as_defined():
    assert_agree(
        [
            (f"{where}, {ahead} hours on", evidence.pace[0, ahead], query.pace(ahead))
            for where, query, evidence in answers()
            for ahead in (0, 1, 23, 24, 59, 110, 167)
        ]
    )


def test_a_querys_totals_are_over_all_places():
    values = defaultdict(list)
    for where, query, evidence in answers():
        for name, total in totals(evidence.query[0]).items():
            values[name].append((f"{name}, {where}", total, query.total(name)))
    assert "VISITS" in values
    for of_one_tally in values.values():
        assert_agree(of_one_tally)


def test_in_a_tiny_log_every_visited_place_is_a_candidate_and_no_future_one():
    for where, query, _ in answers():
        visited = {v.place for v in query.log + query.history}
        assert visited <= set(query.candidates) <= visited | set(query.listed), where
