"""Target times. One that has no zone is a reading of each user's own clock."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta, tzinfo

import numpy as np

from nextplace.log import NO_TIME, Queries, Visits
from nextplace.log.stamps import ROW_MASK
from nextplace.predictor.fitted import Fitted
from nextplace.readers import zone_named, zones_at
from nextplace.util.arrays import Ints

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def ask_at(fitted: Fitted, ask: Callable[[Ints], Queries], count: int, at: datetime | None) -> Queries:
    """The queries that `ask` makes from target times in seconds, one for each of `count` people."""
    if at is None:
        return ask(np.full(count, NO_TIME))
    if at.tzinfo is not None:
        return ask(np.full(count, _seconds(at)))

    reading = _seconds(at.replace(tzinfo=UTC))
    latest = ask(np.full(count, NO_TIME))
    offset = _offsets(fitted, latest, at)
    queries = ask(reading - 60 * offset.astype(np.int64))
    if (queries.stop != latest.stop).any():
        # The time lies in the past, when the user may have been in another zone.
        offset = _offsets(fitted, queries, at)
        queries = ask(reading - 60 * offset.astype(np.int64))
    return queries._replace(offset=offset)


def _seconds(time: datetime) -> int:
    return (time - _EPOCH) // timedelta(seconds=1)


def _offsets(fitted: Fitted, queries: Queries, clock: datetime) -> Ints:
    """Each user's minutes from UTC when their clock shows this, going by their last check-in."""
    offset, seen, log = queries.offset.copy(), queries.stop > queries.start, fitted.log
    offset[seen] = _offsets_after(fitted, queries.history, queries.stop[seen] - 1, clock)
    if not seen.all() and len(log):
        latest = log.visits(log.timeline[0][-1:] & ROW_MASK)
        offset[~seen] = _offsets_after(fitted, latest, np.array([0]), clock)
    return offset


def _offsets_after(fitted: Fitted, visits: Visits, rows: Ints, clock: datetime) -> list[int]:
    """A zone's daylight saving applies only if the zone agrees with the offset that the check-in has."""
    candidates: list[list[tzinfo]] = [[] for _ in rows]
    located = np.flatnonzero(~np.isnan(visits.lat[rows]))
    codes, zones = zones_at(visits.lat[rows[located]], visits.lon[rows[located]])
    for user, code in zip(located, codes, strict=True):
        candidates[user].append(zones[code])
    named = [zone_named(name)] if (name := fitted.reading.get("timezone")) else []

    offsets = []
    for own, time, offset in zip(
        candidates, visits.time[rows].tolist(), visits.offset[rows].tolist(), strict=True
    ):
        then = _EPOCH + timedelta(seconds=time)
        zone = next((each for each in own + named if _minutes(then.astimezone(each)) == offset), None)
        offsets.append(offset if zone is None else _minutes(clock.replace(tzinfo=zone)))
    return offsets


def _minutes(time: datetime) -> int:
    return (time.utcoffset() or timedelta()) // timedelta(minutes=1)
