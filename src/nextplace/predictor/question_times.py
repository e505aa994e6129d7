"""A question's two times, `as_of` and `at`. One that has no zone is a reading of each user's own clock."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from nextplace.errors import NextplaceError
from nextplace.log import NO_TIME, Queries, Visits
from nextplace.log.outages import in_outage
from nextplace.log.stamps import ROW_MASK, stamps
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.given_dates import given_time, given_times
from nextplace.readers import as_id, zone_named, zones_at
from nextplace.util.arrays import Bools, Ints

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class GivenTimes(NamedTuple):
    """One time for everybody, or one for each query."""

    seconds: Ints  # since 1970, or NO_TIME
    local: Bools  # on the user's own clock, and not in UTC

    @classmethod
    def of(cls, value: Any, now: int) -> Self:
        """One time, or None. `now` is the wall clock, read once for the whole question."""
        if value is None or is_now(value):
            return cls(np.array([NO_TIME if value is None else now]), np.array([False]))
        time = given_time(value)
        seconds = (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // timedelta(seconds=1)
        return cls(np.array([seconds]), np.array([time.tzinfo is None]))

    @classmethod
    def of_column(cls, column: "pd.Series[Any]", now: int) -> Self:
        """A table's column of times. An empty cell gives none."""
        code, distinct = pd.factorize(column)
        texts = np.array([*map(as_id, distinct), ""], object)  # the last serves the code of a missing value
        is_wall_clock = np.array(list(map(is_now, texts)))
        spelled_out = ~is_wall_clock & (texts != "")
        parsed = given_times(texts[spelled_out].tolist())
        seconds, local = np.where(is_wall_clock, now, NO_TIME).astype(float), np.zeros(len(texts), bool)
        seconds[spelled_out], local[spelled_out] = parsed.seconds, ~parsed.zoned
        if len(unread := np.flatnonzero(np.isnan(seconds[code]))):
            raise NextplaceError(
                f"Cannot read the time {texts[code[unread[0]]][:80]!r} in row {unread[0]} of the column "
                f"{column.name!r}. Write it as in 2024-05-03 18:30."
            )
        return cls(np.floor(seconds).astype(np.int64)[code], local[code])

    def take(self, which: slice | Ints) -> Self:
        return self if len(self.seconds) == 1 else type(self)(self.seconds[which], self.local[which])

    def each(self, count: int) -> Self:
        if len(self.seconds) == count:
            return self
        return type(self)(self.seconds.repeat(count), self.local.repeat(count))


NOT_GIVEN = GivenTimes(np.array([NO_TIME]), np.array([False]))


def is_now(value: Any) -> bool:
    return isinstance(value, str) and value.strip().lower() == "now"


def ask_when(
    fitted: Fitted, ask: Callable[[Ints, Ints], Queries], count: int, at: GivenTimes, as_of: GivenTimes
) -> tuple[Queries, Bools]:
    """The queries that `ask` makes from both times in UTC, and which have an `at` before their `as_of`."""
    at, as_of = at.each(count), as_of.each(count)
    target, now = (np.where(times.local, NO_TIME, times.seconds) for times in (at, as_of))
    queries = ask(target, now)
    if at.local.any() or as_of.local.any():
        # A time may lie in the past, when the user was in another zone. The second pass goes by that one.
        for _ in range(2):
            at_offset, now_offset = (_offsets(fitted, queries, times) for times in (at, as_of))
            target, now = at.seconds - 60 * at_offset, as_of.seconds - 60 * now_offset
            guess, queries = queries, ask(target, now)
            if (queries.stop == guess.stop).all():
                break
        offset = np.select([at.local, as_of.local], [at_offset, now_offset], queries.offset)
        queries = queries._replace(offset=offset.astype(np.int16))
    # Two readings of one clock are in order whatever its offset.
    too_early = np.where(at.local & as_of.local, at.seconds < as_of.seconds, target < now)
    return queries, too_early & (target != NO_TIME)


def stale_notices(fitted: Fitted, now: Ints) -> list[str]:
    """For forecasts asked so long after the log's end that the gap counts as an outage."""
    log = fitted.log
    late = now[now > log.end]
    if not len(late) or not in_outage(log.timeline[0], log.user, stamps(late), late).any():
        return []
    return [
        f"The log ends on {np.datetime64(log.end, 's').astype('datetime64[D]')} (UTC), and this forecast "
        "takes people to be as active as they were then. Update the model with newer check-ins."
    ]


def stale_notices_of(fitted: Fitted, queries: Queries) -> list[str]:
    """A question at the end of a user's own history is up to date, however far ahead of the log they are."""
    return stale_notices(fitted, queries.now[queries.now > queries.last_seen()])


def instant_at(fitted: Fitted, time: GivenTimes, places: Ints) -> int:
    """One time in UTC. A reading is on the clock of the check-in before it at these places, else at any."""
    log, instant = fitted.log, int(time.seconds[0])
    if not time.local[0] or not len(log):
        return instant
    for _ in range(2):  # which check-ins are earlier depends on the offset
        as_of = stamps(instant)
        latest = log.timeline[0][(np.searchsorted(log.timeline[0], as_of) - 1).clip(0)]
        if (earlier := log.by_place.count_before(places, as_of.repeat(len(places)))).any():
            pool, start, _ = log.by_place.lists
            latest = pool[(start[places] + earlier - 1)[earlier > 0]].max()
        visit = log.visits(np.array([latest & ROW_MASK]))
        instant = int(time.seconds[0]) - 60 * _offsets_after(fitted, visit, np.array([0]), time.seconds)[0]
    return instant


def _offsets(fitted: Fitted, queries: Queries, times: GivenTimes) -> Ints:
    """Minutes from UTC when each user's clock shows their time, going by their last check-in; else 0."""
    offset, seen, log = np.zeros(queries.size, np.int64), queries.stop > queries.start, fitted.log
    if (own := times.local & seen).any():
        offset[own] = _offsets_after(fitted, queries.history, queries.stop[own] - 1, times.seconds[own])
    if (strangers := times.local & ~seen).any() and len(log):
        latest = (np.searchsorted(log.timeline[0], queries.as_of[strangers]) - 1).clip(0)
        visits = log.visits(log.timeline[0][latest] & ROW_MASK)
        offset[strangers] = _offsets_after(fitted, visits, np.arange(len(latest)), times.seconds[strangers])
    return offset


def _offsets_after(fitted: Fitted, visits: Visits, rows: Ints, readings: Ints) -> list[int]:
    """A zone's daylight saving applies only if the zone agrees with the offset that the check-in has."""
    candidates: list[list[tzinfo]] = [[] for _ in rows]
    located = np.flatnonzero(~np.isnan(visits.lat[rows]))
    codes, zones = zones_at(visits.lat[rows[located]], visits.lon[rows[located]])
    for user, code in zip(located, codes, strict=True):
        candidates[user].append(zones[code])
    named = [zone_named(name)] if (name := fitted.reading.get("timezone")) else []

    offsets = []
    for own, time, offset, reading in zip(
        candidates, visits.time[rows].tolist(), visits.offset[rows].tolist(), readings.tolist(), strict=True
    ):
        clock = _EPOCH + timedelta(seconds=reading)
        zone = next((each for each in own + named if offset_in(each, time) == offset), None)
        offsets.append(offset if zone is None else _minutes(clock.replace(tzinfo=zone)))
    return offsets


def offset_in(zone: tzinfo, time: int) -> int:
    """A zone's minutes from UTC at an instant."""
    return _minutes((_EPOCH + timedelta(seconds=time)).astimezone(zone))


def _minutes(time: datetime) -> int:
    return (time.utcoffset() or timedelta()) // timedelta(minutes=1)
