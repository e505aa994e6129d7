"""When a query is asked, by the user's clock and by the log's."""

from typing import NamedTuple

from nextplace.log import NO_TIME, Queries
from nextplace.log.index import Index
from nextplace.log.postings import visible
from nextplace.log.stamps import ROW_BITS
from nextplace.models.ranker.evidence.similarity import fading, span_match
from nextplace.util.compiled import subroutine
from nextplace.util.units import HOUR


class Moment(NamedTuple):
    """One query, unpacked. Times and spans are in seconds."""

    user: int
    start: int
    stop: int
    steps: int  # in the history
    as_of: int  # others' check-ins count only below this stamp
    clock: int  # the time of the latest of those
    last_time: int
    focus: int  # the target's time if there is one, else the time of asking
    offset: int
    gap: float  # from the last check-in to the target; negative if unknown
    silence: float  # from the last check-in to the time of asking; 0 if the target's time is known
    has_left: bool  # the last stay is known to be over


@subroutine
def moment_of(index: Index, queries: Queries, q: int) -> Moment:
    start, stop, now, at = queries.start[q], queries.stop[q], queries.now[q], queries.at[q]
    # Rows dated after the question cannot be aged, and one user's wrong dates must not sway the others.
    as_of = min(queries.as_of[q], (now + 1) << ROW_BITS)
    first, seen = visible(index.timeline, 0, as_of)
    clock = index.timeline.stamps[seen - 1] >> ROW_BITS if seen > first else 0
    last_time = queries.history.time[stop - 1] if stop > start else clock
    duration = queries.history.duration[stop - 1] if stop > start else -1
    focus = max(now if at == NO_TIME else at, last_time)
    return Moment(
        int(queries.user[q]),
        start,
        stop,
        stop - start,
        as_of,
        clock,
        last_time,
        focus,
        60 * int(queries.offset[q]),
        -1.0 if at == NO_TIME else float(focus - last_time),
        float(focus - last_time) if at == NO_TIME else 0.0,
        duration > 0 and last_time + duration <= now,
    )


@subroutine
def gap_match(gap: float, wanted: float, silence: float) -> float:
    """How like the coming gap this one is. If that is unknown, it is best just longer than the silence."""
    if wanted >= 0 or gap < silence:
        return span_match(gap, max(wanted, silence))
    return fading(gap - silence, 4 * HOUR + 3 * silence)
