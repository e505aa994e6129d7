"""When a query is asked, by the user's clock and by the log's."""

from typing import NamedTuple

from nextplace.log import NO_TIME, Queries
from nextplace.log.index import Index
from nextplace.log.postings import PostingLists, visible
from nextplace.log.stamps import ROW_BITS
from nextplace.models.ranker.evidence.similarity import WEEK
from nextplace.util.compiled import subroutine

STRAYS, PACE_ROWS = 8, 100


class Moment(NamedTuple):
    """One query, unpacked."""

    user: int
    start: int
    stop: int
    steps: int  # in the history
    as_of: int
    clock: int  # the time of the latest check-in that may be seen
    now: int  # the target's time, else `clock`
    last_time: int
    focus: int  # the target's time, else `last_time`
    offset: int  # in seconds
    gap: float  # from the last check-in to the target; negative if unknown


@subroutine
def moment_of(index: Index, queries: Queries, q: int) -> Moment:
    start, stop, at = queries.start[q], queries.stop[q], queries.at[q]
    clock = _clock(index.timeline, queries.as_of[q])
    last_time = queries.history.time[stop - 1] if stop > start else clock
    known = at != NO_TIME
    return Moment(
        int(queries.user[q]),
        start,
        stop,
        stop - start,
        queries.as_of[q],
        clock,
        max(clock, at if known else last_time),
        last_time,
        max(at, last_time) if known else last_time,
        60 * int(queries.offset[q]),
        float(max(at - last_time, 0)) if known else -1.0,
    )


@subroutine
def _clock(timeline: PostingLists, as_of: int) -> int:
    """The time of the latest visible check-in, passing over a few that are far ahead of all the others.

    Otherwise one mistyped year would make everybody else's evidence look stale.
    """
    first, seen = visible(timeline, 0, as_of)
    stamps = timeline.stamps
    for at in range(max(seen - STRAYS, first + PACE_ROWS), seen):
        before = stamps[at - 1] >> ROW_BITS
        if (stamps[at] >> ROW_BITS) - before > max(4 * WEEK, before - (stamps[at - PACE_ROWS] >> ROW_BITS)):
            return int(before)
    return int(stamps[seen - 1] >> ROW_BITS) if seen > first else 0
