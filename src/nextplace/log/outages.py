"""Spells in which a whole log falls quiet. They are holes in the record, and say nothing of anyone."""

from typing import NamedTuple

import numpy as np

from nextplace.data.places import NEVER
from nextplace.log.stamps import ROW_BITS, ROW_MASK, latest_times, stamps
from nextplace.util.arrays import Bools, Ints
from nextplace.util.units import DAY, WEEK

SHORTEST = DAY
LEAST_USERS = 15
COMPARED, LEAST_BUSY = 4, 2
"""A gap is an outage if, in LEAST_BUSY of COMPARED earlier weeks, LEAST_USERS checked in at those hours.

So a shop's Sundays are none, and nor is the holiday of a log's only user.
"""


class Outages(NamedTuple):
    """In order. Each runs from the check-in before it to the one after it."""

    start: Ints
    stop: Ints

    def clear_until(self, times: Ints, end: int) -> Ints:
        """How far the record runs on unbroken from each time: to the next outage, or else to `end`."""
        following = np.append(self.start, end)[np.searchsorted(self.stop, times, "right")]
        until: Ints = np.maximum(np.minimum(following, end), times)
        return until

    def seconds_before(self, times: Ints) -> Ints:
        """How much time had been lost to outages by each time."""
        ended = np.searchsorted(self.stop, times, "right")
        lost = np.append(0, np.cumsum(self.stop - self.start))[ended]
        seconds: Ints = lost + (times - np.append(self.start, NEVER)[ended]).clip(0)
        return seconds

    def recorded(self, times: Ints) -> Ints:
        """These times on a clock that stops during outages."""
        clock: Ints = times - self.seconds_before(times)
        return clock


def find_outages(timeline: Ints, user: Ints) -> Outages:
    """Each is judged by what came before it."""
    start, stop = gaps(timeline)
    found = are_outages(timeline, user, start, stop)
    return Outages(start[found], stop[found])


def gaps(timeline: Ints) -> tuple[Ints, Ints]:
    """The spells of a day or more with no check-in. It takes a search for each day, and no pass over rows."""
    first, last = (timeline[[0, -1]] >> ROW_BITS) if len(timeline) else (0, 0)
    after = np.unique(np.searchsorted(timeline, stamps(np.arange(first + 1, last + 1, SHORTEST))))
    start, stop = timeline[after - 1] >> ROW_BITS, timeline[after] >> ROW_BITS
    return start[stop - start >= SHORTEST], stop[stop - start >= SHORTEST]


def common_outages(quiet: Outages, own: Outages, shards: int) -> Outages:
    """Of a log in shards, from all their gaps and outages: when all are quiet, and one misses a crowd."""
    start, stops = np.sort(quiet.start), np.sort(quiet.stop)
    ended = np.searchsorted(stops, start, "right")
    in_all = np.arange(1, len(start) + 1) - ended == shards
    start, stop = start[in_all], stops[ended[in_all]]
    missed = np.searchsorted(np.sort(own.start), start, "right") > np.searchsorted(
        np.sort(own.stop), start, "right"
    )
    found = missed & (stop - start >= SHORTEST)
    return Outages(start[found], stop[found])


def are_outages(timeline: Ints, user: Ints, start: Ints, stop: Ints) -> Bools:
    """Which of these spells with no check-in are outages. A long one is judged by its first week."""
    found, long = np.zeros(len(start), bool), np.flatnonzero(stop - start >= SHORTEST)
    earlier = start[long, None] - WEEK * np.arange(1, COMPARED + 1)
    spans = np.minimum(stop - start, WEEK)[long, None]
    # Both ends are left out, as the spell's own are. In a log of dates, a whole day's rows lie on each.
    first, last = (np.searchsorted(timeline, stamps(time)) for time in (earlier + 1, earlier + spans))
    for at in np.flatnonzero((last - first >= LEAST_USERS).sum(axis=1) >= LEAST_BUSY):
        weeks = (timeline[low:high] for low, high in zip(first[at], last[at], strict=True))
        found[long[at]] = sum(_has_crowd(week, user) for week in weeks) >= LEAST_BUSY
    return found


def _has_crowd(rows: Ints, user: Ints) -> bool:
    sample = rows[:: 1 + len(rows) // (100 * LEAST_USERS)]
    return len(np.unique(user[sample & ROW_MASK])) >= LEAST_USERS


def in_outage(timeline: Ints, user: Ints, as_of: Ints, now: Ints) -> Bools:
    """Which questions are asked in an outage that, for all that they can see, still goes on."""
    latest, found = latest_times(timeline, as_of, now), np.zeros(len(now), bool)
    if (quiet := now - latest >= SHORTEST).any():
        spells, spell = np.unique([latest[quiet], now[quiet]], axis=1, return_inverse=True)
        found[quiet] = are_outages(timeline, user, *spells)[spell.ravel()]
    return found
