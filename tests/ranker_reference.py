"""The ranker's evidence, written out slowly and plainly: one definition for each column, by name.

It shares no code and no constant with the ranker. It holds for a tiny log: up to 20 users, 40 places within
100 km of each other, and 250 check-ins. Past that, the ranker's other caps bind.

In the definitions, `q` is the query, `p` a candidate place, `s` a step of the user's history, `v` a check-in
of the log and `m` someone else's move.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import pairwise
from math import cos, dist, exp, floor, inf, log, pi, prod, radians, sin, sqrt
from typing import NamedTuple

MINUTE, HOUR, DAY, WEEK, YEAR = 60, 3600, 86_400, 7 * 86_400, 365 * 86_400
FRIDAY, SATURDAY = 4, 5


@dataclass(frozen=True, eq=False)
class Place:
    id: str
    position: tuple[float, float] | None  # latitude and longitude
    category: str | None


class Checkin(NamedTuple):
    user: str | None
    place: Place
    time: int  # seconds since 1970, UTC
    offset: int  # seconds from UTC to the local clock
    duration: int = -1  # of the stay, if it is known


class Move(NamedTuple):
    """Two check-ins of one person."""

    start: Checkin
    end: Checkin

    @property
    def gap(self):
        return self.end.time - self.start.time

    @property
    def unbroken(self):
        """Check-ins that are days apart say little about a path between them."""
        return 0.05 + fading(self.gap, 12 * HOUR)


# Likeness, from 0 to 1


def fading(age, scale):
    return 1 / (1 + abs(age) / scale) ** 2


def bell(difference, width):
    return 1 / (1 + (difference / width) ** 2) ** 2


def closeness(km, radius):
    return 1 / (1 + (km / radius) ** 2)


def ratio(one, other):
    """Of two spans, the shorter over the longer. Differences of a minute or two hardly count."""
    return (min(one, other) + 2 * MINUTE) / (max(one, other) + 2 * MINUTE)


def paused(gap):
    return 1 - 1 / (1 + (gap / (5 * HOUR)) ** 2)


def smoothed(pairs, prior, strength=1):
    """The mean of (value, weight) pairs and of a prior that has the weight `strength`."""
    pairs = [*pairs, (prior, strength)]
    return sum(value * weight for value, weight in pairs) / sum(weight for _, weight in pairs)


# Time and space


def apart(one, other, period):
    return min((one - other) % period, (other - one) % period)


def until(later, earlier, period):
    """The seconds that lie strictly between one point of a cycle and the next coming of another."""
    return (later - earlier - 1) % period


def date(clock):
    """A night out belongs to its evening: the date turns at 4 in the morning."""
    return (datetime(1970, 1, 1) + timedelta(seconds=clock - 4 * HOUR)).date()


def hour(clock):
    return clock // HOUR % 24


def weekday(clock):
    return date(clock).weekday()


def weekend(clock):
    return weekday(clock) >= SATURDAY


def angle(clock, period=DAY):
    return 2 * pi * (clock % period) / period


def covered(start, end, moment, period, width):
    """How much of the windows around a moment, one in every period, a span holds. One whole is the most."""
    first = moment + (start - moment) // period * period
    middles = range(first, min(end, start + 2 * period) + period + 1, period)
    return min(
        sum(max(min(end, at + width / 2) - max(start, at - width / 2), 0) for at in middles) / width, 1
    )


def hours(span):
    return min(span, YEAR) / HOUR


def days(span):
    return min(span, YEAR) / DAY


def km(one, other):
    """The straight line between two places, or infinity if either is missing or has no position."""
    if not (one and other and one.position and other.position):
        return inf
    angles = (map(radians, place.position) for place in (one, other))
    return 6371.0088 * dist(*((cos(lat) * cos(lon), cos(lat) * sin(lon), sin(lat)) for lat, lon in angles))


def known_km(one, other):
    return km(one, other) if km(one, other) < inf else 0


def region(place):
    """A cell of a grid that has 1,024 columns around the globe."""
    if not place.position:
        return None
    lat, lon = place.position
    return floor((lat + 90) * 1024 / 360), floor((lon + 180) * 1024 / 360)


def grouped(items, key):
    groups = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


class Step:
    """One of the user's own check-ins, and how like the query's its situation was."""

    def __init__(self, q, checkin, earlier):
        self.place, self.time, self.earlier = checkin.place, checkin.time, earlier
        self.clock, self.duration = checkin.time + checkin.offset, checkin.duration
        self.age, self.back = q.last_time - self.time, len(q.history) - 1 - len(earlier)
        self.recent = (1 / (1 + self.age / WEEK) + 1 / (1 + self.back / 20)) / 2
        self.focus_age = q.focus - self.time - sum(q.outages_since(self.time))
        self.is_new = all(s.place != self.place for s in earlier)

        self.off_hour = apart(self.clock, q.focus_clock, DAY)
        self.hour, self.part_of_day = bell(self.off_hour, 80 * MINUTE), bell(self.off_hour, 4 * HOUR)
        self.today = date(self.clock) == date(q.focus_clock)
        self.same_weekday = date(self.clock).weekday() == date(q.focus_clock).weekday()
        self.same_day_type = weekend(self.clock) == weekend(q.focus_clock)
        self.day_weight = 1 if self.same_day_type else 0.3

        self.gap = self.time - earlier[-1].time if earlier else WEEK
        self.like_gap, self.pause = q.like_gap(self.gap), paused(self.gap)
        self.first_after_hour = covered(self.clock - self.gap, self.clock, q.focus_clock, DAY, 3 * HOUR)

        if earlier:  # the move that ended in it
            before = earlier[-1]
            self.origin = before.place
            self.unbroken = 0.2 + 0.8 * fading(self.gap, 3 * DAY)
            self.from_nearby = 1 if self.origin == q.last else closeness(km(self.origin, q.last), 0.5)
            left_then = before.clock + min(max(before.duration, 0), self.gap) * q.has_left
            left_now = q.last_clock + q.history[-1].duration * q.has_left
            self.from_hour = bell(apart(left_then, left_now, DAY), 2 * HOUR)
            self.from_hour *= 1 if weekend(before.clock) == weekend(left_now) else 0.3


@dataclass
class Query:
    user: str | None  # None for a stranger or a raw history
    history: list[Checkin]  # oldest first, like `log`
    asked: int  # the time of asking
    at: int | None  # the target's time
    log: list[Checkin]  # everybody's check-ins that the query may see
    places: list[Place]  # all that the log knows of; a raw history may hold others
    listed: list[Place]  # those that exist even with no check-in
    friends: set[str]  # the user's
    candidates: list[Place]
    outages: list[tuple[int, int]]  # the log's, from the check-in before each to the one after it

    def __post_init__(self):
        latest = (self.history or self.log or [Checkin(None, None, 0, 0)])[-1]
        self.log_end = self.log[-1].time if self.log else 0
        self.last_time = latest.time
        self.focus = max(self.asked if self.at is None else self.at, self.last_time)
        self.silence = self.focus - self.last_time if self.at is None else 0
        self.gap = self.focus - self.last_time - self.silence
        weeks = sum(length // WEEK for length in self.outages_since(self.last_time))
        self.skipped = WEEK * min(weeks, max(self.silence - DAY, 0) // WEEK)
        self.silence -= self.skipped
        self.has_left = bool(self.history) and 0 < latest.duration <= self.asked - latest.time
        self.offset = latest.offset
        self.last_clock, self.focus_clock = self.last_time + latest.offset, self.focus + latest.offset
        self.last, self.previous, self.third = [*(v.place for v in self.history[::-1]), None, None, None][:3]
        self.steps = []
        for checkin in self.history:
            self.steps.append(Step(self, checkin, self.steps.copy()))
        self.moves = self.steps[1:]
        self.moves_from_last = [s for s in self.moves if s.origin == self.last]
        self.own = list(grouped(self.steps, lambda s: s.place))  # in order of first visit
        self.by_place, self.by_user = (
            grouped(self.log, lambda v: v.place),
            grouped(self.log, lambda v: v.user),
        )
        self.after = {one: other for path in self.by_user.values() for one, other in pairwise(path)}
        self.before = {other: one for one, other in self.after.items()}

    def outages_since(self, time):
        """Their lengths. One that still goes on is known after a day."""
        over = [(start, stop) for start, stop in self.outages if stop <= self.log_end]
        lengths = [stop - start for start, stop in over if start >= time]
        if any(start == self.log_end <= self.asked - DAY for start, _ in self.outages):
            lengths.append(max(self.asked - max(self.log_end, self.last_time), 0))
        return lengths

    def pace(self, ahead):
        """How apt the user is to check in, against their mean, in the hour that starts so many hours on."""
        start = self.focus_clock + ahead * HOUR

        def near(s):
            """A visit counts for its hour by half, and for each neighbouring hour by a quarter."""
            return sum(
                share * covered(start, start + HOUR, (hour(s.clock) + away) * HOUR + HOUR // 2, DAY, HOUR)
                for away, share in [(-1, 0.25), (0, 0.5), (1, 0.25)]
            )

        by_hour = smoothed([(24 * near(s), s.recent) for s in self.steps], 1, 1.5)
        by_day = smoothed([(7 * (weekday(s.clock) == weekday(start)), s.recent) for s in self.steps], 1, 20)
        return by_hour * by_day

    def like_gap(self, gap):
        """How like the target's gap this one is or, without one, how soon after the silence it ends."""
        if self.at is not None:
            return ratio(gap, self.gap)
        if gap < self.silence:
            return ratio(gap, self.silence)
        return fading(gap - self.silence, 4 * HOUR + 3 * self.silence)

    @cached_property
    def coming_hours(self):
        """For a week from the focus: (clock, the user's share of check-ins at that hour, its weight)."""
        hours_ahead, waiting = [], 1
        for ahead in range(7 * 24):
            clock, length = self.focus_clock + ahead * HOUR, 1 if ahead else 0.5
            share = smoothed([(hour(s.clock) == hour(clock), s.recent) for s in self.steps], 1 / 24)
            hours_ahead.append((clock, share, waiting * length))
            waiting /= 1 + length * 24 * share / self.fact("WAIT_HOURS")
        return hours_ahead

    def expected(self, clock):
        """How much a visit at this time of the week says of the next one."""
        return sum(
            weight
            * (3 if weekday(coming) == weekday(clock) else 1 if weekend(coming) == weekend(clock) else 0.3)
            for coming, _, weight in self.coming_hours[(hour(clock) - hour(self.focus_clock)) % 24 :: 24]
        ) / (24 * sum(share * weight for _, share, weight in self.coming_hours))

    # The user

    def visits(self, p):
        return [s for s in self.steps if s.place == p]

    def moves_to(self, p):
        return [s for s in self.moves if s.place == p]

    def moves_from_last_to(self, p):
        return [s for s in self.moves_from_last if s.place == p]

    @cached_property
    def usual(self):
        """The user's most visited place of late, among those with a position."""
        return max(
            (p for p in self.own if p.position),
            key=lambda p: self.column("VISITS_MONTH", p) + self.column("VISITS_MANY_STEPS", p),
            default=None,
        )

    # Others

    def others(self, checkins):
        return [v for v in checkins if v.user != self.user]

    def visitors(self, p, latest=None):
        """Others' check-ins at a place. The user's own use up some of the `latest` that are looked at."""
        return self.others(self.by_place.get(p, [])[-latest if latest else 0 :])

    def departures(self, p, latest):
        return [Move(v, self.after[v]) for v in self.visitors(p, latest) if v in self.after]

    def arrivals(self, p, latest):
        return [Move(self.before[v], v) for v in self.visitors(p, latest) if v in self.before]

    @cached_property
    def crowd_moves(self):
        return self.departures(self.last, 160)

    def crowd_moves_to(self, p):
        return [m for m in self.crowd_moves if m.end.place == p]

    @cached_property
    def neighbours(self):
        """The places that exist, nearest to the last place first."""
        existing = [p for p in self.places if p in self.by_place or p in self.listed]
        return sorted((p for p in existing if km(p, self.last) < inf), key=lambda p: km(p, self.last))

    @cached_property
    def around_here(self):
        """Others' check-ins in the region and then, since that gives too few candidates, in the whole log."""
        here = [v for v in self.log if self.neighbours and region(v.place) == region(self.neighbours[0])]
        return self.others(here + self.log)

    @cached_property
    def meetings(self):
        """(step, check-in, weight): the 4 check-ins at each step's place before it, and the 4 from it on."""
        found = []
        for s in self.steps[-64:]:
            there = self.by_place.get(s.place, [])
            close = [v for v in there if v.time < s.time][-4:] + [v for v in there if v.time >= s.time][:4]
            found += [(s, v, 0.15 + fading(s.back, 5)) for v in self.others(close)]
        return found

    @cached_property
    def companion(self):
        """By user: how much they check in together with this one."""
        weights = dict.fromkeys(self.by_user, 0)
        for s, v, recent in self.meetings:
            weights[v.user] += recent * bell(v.time - s.time, 30 * MINUTE)
        return weights

    @cached_property
    def similar(self):
        """By user: how much they share this one's places, the rarely visited ones above all."""
        weights = dict.fromkeys(self.by_user, 0)
        for s, v, recent in self.meetings:
            weights[v.user] += recent / sqrt(len(self.visits(s.place)) * (len(self.by_place[s.place]) + 4))
        return weights

    def followed(self, p):
        """The check-ins at a place that are among somebody else's latest 24."""
        return [v for v in self.visitors(p) if v in self.by_user[v.user][-24:]]

    def friends_at(self, p):
        return [v for v in self.followed(p) if v.user in self.friends]

    def still_there(self, v):
        return fading(self.focus - v.time, HOUR) * (0.4 if v in self.after else 1)

    def column(self, name, p):
        return CANDIDATE[name](self, p)

    def fact(self, name):
        return QUERY[name](self)

    def total(self, name):
        return sum(self.column(name, p) for p in dict.fromkeys(self.places + self.own))


# Visits


def if_visited(definition):
    """A column that is 0 for a place new to the user. Its definition gets the visits in place of `p`."""
    return lambda q, p: definition(q, q.visits(p)) if p in q.own else 0


def first_of_the_day(visits):
    return visits[:1] + [s for before, s in pairwise(visits) if s.time - before.time > 12 * HOUR]


VISITS = {
    "VISITS": lambda q, p: len(q.visits(p)),
    "VISITS_DAY": lambda q, p: sum(fading(s.focus_age, DAY) for s in q.visits(p)),
    "VISITS_WEEK": lambda q, p: sum(fading(s.focus_age, 8 * DAY) for s in q.visits(p)),
    "VISITS_MONTH": lambda q, p: sum(fading(s.age, 50 * DAY) for s in q.visits(p)),
    "VISITS_FEW_STEPS": lambda q, p: sum(fading(s.back, 6) for s in q.visits(p)),
    "VISITS_MANY_STEPS": lambda q, p: sum(fading(s.back, 50) for s in q.visits(p)),
    "VISIT_DAYS_WEEKS": lambda q, p: sum(
        fading(s.focus_age, 25 * DAY) for s in first_of_the_day(q.visits(p))
    ),
    "VISIT_DAYS_MONTH": lambda q, p: sum(
        fading(s.age, 100 * DAY) ** 2 for s in first_of_the_day(q.visits(p))
    ),
    "VISITS_TODAY": lambda q, p: sum(s.today for s in q.visits(p)),
    "HOURS_SINCE": if_visited(lambda q, visits: hours(q.focus - q.skipped - visits[-1].time)),
    "HOURS_BETWEEN": if_visited(lambda q, visits: hours(visits[-1].time - visits[-2:][0].time)),
    "DAYS_KNOWN": if_visited(lambda q, visits: days(visits[0].age)),
    "IS_LAST": lambda q, p: p == q.last,
}


# Moves


def moves_up_to(s):
    """The user's moves from this one backwards."""
    return [*s.earlier[1:], s][::-1]


def soon_after_last(q, s):
    """Fades with each move, and each gap, since the user had last left the present place."""
    moves = moves_up_to(s)
    for between, move in enumerate(moves):
        if move.origin == q.last:
            return 0.7**between * prod(fading(since.gap, DAY) for since in moves[: between + 1])
    return 0


def on_recent_path(q, s):
    """How much the way to a step led through the three latest places."""
    return sum(
        0.5**back * weight
        for back, move in enumerate(moves_up_to(s))
        for place, weight in [(q.last, 1), (q.previous, 0.6), (q.third, 0.4)]
        if move.origin == place
    )


def same_category(one, other):
    return bool(one and other and one.category and one.category == other.category)


MOVES = {
    "MOVES": lambda q, p: len(q.moves_from_last_to(p)),
    "MOVES_SECOND_ORDER": lambda q, p: sum(
        s.recent for s in q.moves_from_last_to(p) if len(s.earlier) > 1 and s.earlier[-2].place == q.previous
    ),
    "MOVES_BACK": lambda q, p: sum(s.recent * s.unbroken for s in q.moves_to(q.last) if s.origin == p),
    "MOVES_SOON_AFTER": lambda q, p: sum(soon_after_last(q, s) * s.recent for s in q.moves_to(p)),
    "MOVES_FROM_CATEGORY": lambda q, p: sum(
        s.recent * s.unbroken for s in q.moves_to(p) if same_category(s.origin, q.last)
    ),
    "MOVES_FROM_NEARBY": lambda q, p: sum(s.from_nearby * s.recent * s.unbroken for s in q.moves_to(p)),
    "MOVES_FROM_RECENT_PLACES": lambda q, p: sum(
        on_recent_path(q, s) ** 2 * s.recent for s in q.moves_to(p) if s.back >= 3
    ),
    "MOVES_FROM_PLACE_AND_HOUR": lambda q, p: sum(
        s.from_hour * s.recent * s.unbroken for s in q.moves_from_last_to(p)
    ),
}


# Hours


def due(q, visits):
    """Returns after as long an absence as the present one. With no target time, the target is an hour on."""
    absence = q.focus - q.skipped - visits[-1].time + (HOUR if q.at is None else 0)
    return sum(ratio(s.time - before.time, absence) ** 4 * s.recent for before, s in pairwise(visits))


HOURS = {
    "AT_MINUTE": lambda q, p: sum(
        bell(s.off_hour, 20 * MINUTE) * s.day_weight * s.recent for s in q.visits(p)
    ),
    "AT_HOUR": lambda q, p: sum(s.hour for s in q.visits(p)),
    "AT_HOUR_RECENT": lambda q, p: sum(s.hour * s.recent**2 for s in q.visits(p)),
    "AT_HOUR_AND_DAY_TYPE": lambda q, p: sum(s.hour * s.recent for s in q.visits(p) if s.same_day_type),
    "AT_HOUR_AND_WEEKDAY": lambda q, p: sum(
        bell(s.off_hour, 2.5 * HOUR) * s.recent for s in q.visits(p) if s.same_weekday
    ),
    "ON_DAY_TYPE": lambda q, p: sum(s.recent for s in q.visits(p) if s.same_day_type),
    "LATER_IN_THE_DAY": lambda q, p: sum(
        fading(until(s.clock, q.last_clock + q.silence, DAY), 8 * HOUR) * s.day_weight * s.recent
        for s in q.visits(p)
    ),
    "LATER_IN_THE_WEEK": lambda q, p: sum(
        fading(until(s.clock, q.last_clock + q.silence, WEEK), DAY) * s.recent for s in q.visits(p)
    ),
    "WHEN_EXPECTED": lambda q, p: sum(q.expected(s.clock) * s.recent for s in q.visits(p)),
    "DUE": if_visited(due),
    "AFTER_GAP": lambda q, p: sum(s.like_gap**2 * s.recent for s in q.moves_to(p)),
    "AFTER_GAP_FROM_PLACE": lambda q, p: sum(s.like_gap**2 * s.recent for s in q.moves_from_last_to(p)),
    "AFTER_GAP_FROM_NEARBY_AT_HOUR": lambda q, p: sum(
        s.like_gap * s.from_nearby * s.part_of_day * s.day_weight * s.recent for s in q.moves_to(p)
    ),
}


# Rhythm


def first_after_hour_from_nearby(q, p):
    return sum(
        s.first_after_hour * s.recent * (1 if s.origin == q.last else closeness(km(s.origin, q.last), 2) / 2)
        for s in q.moves_to(p)
    )


RHYTHM = {
    "WHEN_EXPECTED_AFTER_PAUSE": lambda q, p: sum(
        q.expected(s.clock) * s.pause * s.recent for s in q.visits(p)
    ),
    "AFTER_PAUSE": lambda q, p: sum(s.pause * s.recent for s in q.visits(p)),
    "AFTER_PAUSE_LATELY": lambda q, p: sum(s.pause * s.recent**3 for s in q.visits(p)),
    "FIRST_AFTER_HOUR_AND_GAP": lambda q, p: sum(
        s.first_after_hour * s.like_gap * s.recent for s in q.visits(p)
    ),
    "FIRST_AFTER_HOUR_FROM_NEARBY": first_after_hour_from_nearby,
    "FIRST_AFTER_HOUR_OF_WEEK": lambda q, p: sum(
        covered(s.clock - s.gap, s.clock, q.focus_clock, WEEK, 12 * HOUR) * s.recent for s in q.visits(p)
    ),
}


# The crowd's paths


def crowd_moves_later(q, p):
    """Arrivals within a day of leaving the last place: two steps on, and at half the weight three."""
    total = 0
    for m in q.crowd_moves:
        second = q.after.get(m.end)
        for v, weight in [(second, 1), (q.after.get(second), 0.5)]:
            if v and v.place == p and v.time - m.start.time <= DAY:
                total += weight * Move(m.start, v).unbroken
    return total


def flow(q, origin, p, latest):
    return sum(m.unbroken for m in q.departures(origin, latest) if m.end.place == p)


CROWD = {
    "CROWD_MOVES": lambda q, p: len(q.crowd_moves_to(p)),
    "CROWD_MOVES_GAP": lambda q, p: sum(q.like_gap(m.gap) for m in q.crowd_moves_to(p)),
    "CROWD_MOVES_SECOND_ORDER": lambda q, p: sum(
        m.unbroken
        for m in q.crowd_moves_to(p)
        if m.start in q.before and q.before[m.start].place == q.previous
    ),
    "CROWD_MOVES_LATER": crowd_moves_later,
    "CROWD_MOVES_BACK": lambda q, p: sum(m.unbroken for m in q.arrivals(q.last, 160) if m.start.place == p),
    "CROWD_MOVES_FROM_EARLIER": lambda q, p: sum(
        (0.2 + fading(s.age, 12 * HOUR)) * flow(q, s.place, p, 24) for s in q.steps[-4:-1]
    ),
    "CROWD_MOVES_FROM_NEARBY": lambda q, p: sum(
        flow(q, near, p, 12) / (1 + km(near, q.last) / 0.3) for near in q.neighbours[:12] if near != q.last
    ),
    "ARRIVALS_FROM_NEARBY": lambda q, p: sum(
        q.like_gap(m.gap) * closeness(km(m.start.place, q.last), 1) for m in q.arrivals(p, 24)
    ),
}


# Popularity


def busy(q, p, period, width, prior, strength):
    """The share of a place's latest visits that fall near the focus, in a day or a week of UTC."""
    pairs = [(bell(apart(v.time, q.focus, period), width), 1) for v in q.visitors(p, 24)]
    return smoothed(pairs, prior, strength)


def arrivals_after_pause(q, p):
    pauses = {m.end: paused(m.gap) for m in q.arrivals(p, 24)}
    return smoothed([(pauses.get(v, 0), 1) for v in q.visitors(p, 24)], 0.5, 2)


POPULARITY = {
    "REGION_SHARE": lambda q, p: sum(v.place == p for v in q.around_here),
    "POPULARITY": lambda q, p: len(q.visitors(p)),
    "POPULARITY_DAY": lambda q, p: sum(fading(q.log_end - v.time, 2 * DAY) for v in q.visitors(p, 24)),
    "POPULARITY_MONTH": lambda q, p: sum(fading(q.log_end - v.time, 40 * DAY) for v in q.visitors(p, 24)),
    "VISITORS": lambda q, p: len({v.user for v in q.visitors(p, 24)}),
    "DAYS_OPEN": lambda q, p: max((days(q.log_end - v.time) for v in q.by_place.get(p, [])), default=0),
    "BUSY_AT_HOUR": lambda q, p: busy(q, p, DAY, 2.5 * HOUR, prior=0.15, strength=2),
    "BUSY_ON_WEEKDAY": lambda q, p: busy(q, p, WEEK, 8 * HOUR, prior=0.075, strength=4),
    "ARRIVALS_AFTER_PAUSE": arrivals_after_pause,
    "BUSY_WHEN_EXPECTED": lambda q, p: smoothed(
        [(q.expected(v.time + q.offset), 1) for v in q.visitors(p, 24)], 1, 2
    ),
}


# Friends and companions


FRIENDS = {
    "FRIENDS": lambda q, p: len(q.friends_at(p)),
    "FRIENDS_NOW": lambda q, p: sum(q.still_there(v) for v in q.friends_at(p)),
    "VISITED_BY_FRIENDS": lambda q, p: sum(v.user in q.friends for v in q.visitors(p, 24)),
}

COMPANIONS = {
    "COMPANIONS": lambda q, p: sum(q.companion[v.user] for v in q.followed(p)),
    "COMPANIONS_NOW": lambda q, p: sum(4 * q.companion[v.user] * q.still_there(v) for v in q.followed(p)),
    "COMPANIONS_AHEAD": lambda q, p: sum(
        (q.companion[v.user] + 0.1 * (v.user in q.friends)) * q.still_there(v)
        for v in q.followed(p)
        if v.time > q.last_time
    ),
    "SIMILAR": lambda q, p: sum(q.similar[v.user] for v in q.followed(p)),
    "VISITED_BY_SIMILAR": lambda q, p: sum(q.similar[v.user] for v in q.visitors(p, 24)),
}


# Geography


def nearest_new(q, p):
    new = [place for place in q.neighbours if place not in q.own]
    return 1 / (new.index(p) + 1) if p in new else 0


def own_elsewhere(q, p):
    return [own for own in q.own if 0 < km(own, p) < inf]


def own_around(name, radius):
    """A column of the user's places at other positions, summed by how close they are."""
    return lambda q, p: sum(
        q.column(name, own) * closeness(km(own, p), radius) for own in own_elsewhere(q, p)
    )


def onward(q, p):
    """e to the cosine of the turn from the last move. 1 if either leg is unknown or has no length."""
    if km(p, q.usual) == inf:
        return 0
    came, goes, across = known_km(q.previous, q.last), known_km(q.last, p), known_km(q.previous, p)
    if not came or not goes:
        return 1
    cosine = (across**2 - came**2 - goes**2) / (2 * came * goes + 0.001)
    return exp(min(max(cosine, -1), 1))


GEOGRAPHY = {
    "NEAREST_NEW": nearest_new,
    "LOCATED": lambda q, p: km(p, q.last) < inf,
    "KM_FROM_LAST": lambda q, p: known_km(p, q.last),
    "KM_FROM_PREVIOUS": lambda q, p: known_km(p, q.previous),
    "KM_FROM_USUAL": lambda q, p: known_km(p, q.usual),
    "KM_FROM_OWN": lambda q, p: min((km(p, own) for own in own_elsewhere(q, p)), default=0),
    "OWN_ON_BLOCK": own_around("VISITS_MANY_STEPS", 0.2),
    "OWN_IN_DISTRICT": own_around("VISITS_MANY_STEPS", 2),
    "OWN_NEARBY_AT_HOUR": own_around("AT_HOUR_AND_DAY_TYPE", sqrt(0.5)),
    "OWN_NEARBY_WHEN_EXPECTED": own_around("WHEN_EXPECTED_AFTER_PAUSE", sqrt(0.5)),
    "CLOSER_CANDIDATES": lambda q, p: sum(km(other, q.last) < known_km(p, q.last) for other in q.candidates),
    "ONWARD": onward,
}


# Categories


def in_category(name):
    """A column of the user's places, summed over those of the candidate's category."""
    return lambda q, p: sum(q.column(name, own) for own in q.own if same_category(own, p))


CATEGORIES = {
    "CATEGORY_PLACES": lambda q, p: sum(same_category(own, p) for own in q.own),
    "CATEGORY_AT_HOUR": in_category("AT_HOUR"),
    "CATEGORY_MOVES": in_category("MOVES_FROM_CATEGORY"),
    "CATEGORY_TODAY": in_category("VISITS_TODAY"),
}


# The query

QUERY_TIME = {
    "TIME_KNOWN": lambda q: q.at is not None,
    "GAP_HOURS": lambda q: 10 * hours(q.gap),
    "SILENCE_HOURS": lambda q: 10 * hours(q.silence),
    "HAS_LEFT": lambda q: q.has_left,
    "LOG_DAYS": lambda q: min((q.log_end - q.log[0].time) / DAY, 90) if q.log else 0,
    "WEEK_SINE": lambda q: exp(sin(angle(q.focus_clock, WEEK))),
    "WEEK_COSINE": lambda q: exp(cos(angle(q.focus_clock, WEEK))),
    "DAYS_AHEAD": lambda q: min((date(q.focus_clock) - date(q.last_clock)).days, 3),
    "HOUR_SINE": lambda q: exp(sin(angle(q.focus_clock))),
    "HOUR_COSINE": lambda q: exp(cos(angle(q.focus_clock))),
    "LAST_HOUR_SINE": lambda q: exp(sin(angle(q.last_clock))),
    "LAST_HOUR_COSINE": lambda q: exp(cos(angle(q.last_clock))),
    "WEEKEND": lambda q: weekend(q.focus_clock),
    "FRIDAY_OR_SATURDAY": lambda q: date(q.focus_clock).weekday() in (FRIDAY, SATURDAY),
}


def share(event, weight, prior):
    """The weighted share of the user's moves that were such an event. The prior is a number or a column."""

    def definition(q):
        pairs = [(event(s), weight(q, s)) for s in q.moves]
        return smoothed(pairs, q.fact(prior) if isinstance(prior, str) else prior)

    return definition


def exploring(s):
    return s.is_new


def repeating(s):
    return s.place == s.origin


def hurrying(s):
    return s.gap < HOUR


def usual_km(q):
    """A geometric mean of the last 100 moves' lengths, each taken as at least 100 m or so."""
    moves = [(km(s.origin, s.place), s.like_gap) for s in q.moves[-100:]]
    pairs = [(log(sqrt(length**2 + 0.1**2)), weight) for length, weight in moves if length < inf]
    return exp(smoothed(pairs, 0, 0.5))


def wait_hours(q):
    """A geometric mean of how long the gaps that outlasted such a silence went on."""
    pairs = [(log(s.gap - q.silence + 10 * MINUTE), s.recent) for s in q.moves if s.gap >= q.silence]
    return hours(exp(smoothed(pairs, log(q.silence + 6 * HOUR))))


def activity(scale):
    return lambda q: sum(fading(s.focus_age, scale) for s in q.steps)


def outings(scale):
    return lambda q: sum(s.pause * fading(s.focus_age, scale) for s in q.steps)


QUERY_HABITS = {
    "LONGER_GAPS": lambda q: 10 * smoothed([(s.gap >= q.silence, s.recent) for s in q.moves], 0.5),
    "WAIT_HOURS": wait_hours,
    "PAUSING": lambda q: smoothed([(s.pause, s.recent) for s in q.moves], 0.5),
    "ACTIVITY_HOURS": activity(3 * HOUR),
    "ACTIVITY_WEEKS": activity(20 * DAY),
    "ACTIVITY_MONTHS": activity(100 * DAY),
    "OUTINGS_DAYS": outings(4 * DAY),
    "OUTINGS_WEEKS": outings(20 * DAY),
    "OUTINGS_MONTHS": outings(100 * DAY),
    "IDLE_DAYS": lambda q: days(q.steps[-1].focus_age) if q.steps else 0,
    "DAYS_KNOWN": lambda q: days(q.steps[0].focus_age) if q.steps else 0,
    "PLACES": lambda q: len(q.own),
    "EXPLORING": share(exploring, lambda q, s: s.recent, 0.5),
    "EXPLORING_FROM_HERE": share(exploring, lambda q, s: (s.origin == q.last) * s.recent, "EXPLORING"),
    "EXPLORING_AT_HOUR": share(exploring, lambda q, s: s.part_of_day * s.day_weight * s.recent, "EXPLORING"),
    "EXPLORING_AFTER_GAP": share(exploring, lambda q, s: s.like_gap * s.recent, "EXPLORING"),
    "REPEATING": share(repeating, lambda q, s: s.recent, 0.05),
    "REPEATING_AFTER_GAP": share(repeating, lambda q, s: s.like_gap * s.recent, "REPEATING"),
    "HURRYING": share(hurrying, lambda q, s: s.recent, 0.3),
    "HURRYING_FROM_HERE": share(hurrying, lambda q, s: (s.origin == q.last) * s.recent, "HURRYING"),
    "USUAL_KM": usual_km,
    "USUAL_POPULARITY": lambda q: exp(smoothed([(log(len(q.visitors(p)) + 1), 1) for p in q.own[-30:]], 0)),
    "FRIEND_COUNT": lambda q: len(q.friends),
}

QUERY_LAST_PLACE = {
    "PREVIOUS_GAP_HOURS": lambda q: hours(q.moves[-1].gap) if q.moves else 0,
    "PREVIOUS_KM": lambda q: known_km(q.previous, q.last),
    "LAST_POPULARITY": lambda q: len(q.by_place.get(q.last, [])),
    "LAST_KM_FROM_USUAL": lambda q: known_km(q.last, q.usual),
    "LOCATED": lambda q: bool(q.last and q.last.position),
    "CATEGORISED": lambda q: bool(q.last and q.last.category),
}

CANDIDATE = (
    VISITS | MOVES | HOURS | RHYTHM | CROWD | POPULARITY | FRIENDS | COMPANIONS | GEOGRAPHY | CATEGORIES
)
QUERY = QUERY_TIME | QUERY_HABITS | QUERY_LAST_PLACE
