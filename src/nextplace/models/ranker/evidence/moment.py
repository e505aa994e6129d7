"""When a query is asked, by the user's clock and by the log's."""

from typing import NamedTuple

import numpy as np

from nextplace.log import NO_TIME, Log, Queries
from nextplace.log.outages import in_outage
from nextplace.log.stamps import END, ROW_BITS, latest_times, stamps
from nextplace.models.ranker.evidence.similarity import fading, span_match
from nextplace.models.ranker.evidence.workspace import DETAILED_STEPS
from nextplace.util.arrays import UNKNOWN
from nextplace.util.compiled import subroutine
from nextplace.util.units import DAY, HOUR, MINUTE, WEEK


class Moment(NamedTuple):
    """One query, as a record of `moments`. Times and spans are in seconds."""

    user: int
    start: int  # the history's run
    stop: int
    steps: int  # how many of those are weighed in detail
    as_of: int  # others' check-ins count only below this stamp
    outages: int  # how many of the log's are over
    clock: float  # the time of the latest check-in that it sees
    log_age: float  # from the first to that
    last_time: float
    focus: float  # the target's time if there is one, else the time of asking
    offset: float
    gap: float  # from the last check-in to the target; negative if unknown
    silence: float  # from the last check-in to the time of asking, less `skipped`; 0 with a target time
    skipped: float  # the whole weeks of each outage since the last check-in
    lost: float  # to an outage that still goes on
    left: float  # the end of the last stay if it is known to be over, else its start
    has_left: bool


_RECORD = np.dtype(list(Moment.__annotations__.items()), align=True)


def moments(log: Log, queries: Queries) -> np.ndarray:
    timeline, history, now = log.timeline[0], queries.history, queries.now
    found = np.zeros(queries.size, _RECORD)
    # Rows dated after the question cannot be aged, and one user's wrong dates must not sway the others.
    as_of = np.minimum(queries.as_of, stamps(now + 1))
    seen, clock = np.searchsorted(timeline, as_of), latest_times(timeline, as_of, np.zeros_like(now))
    as_of[seen == len(timeline)] = END  # which spares every search of a list
    found["log_age"][seen > 0] = clock[seen > 0] - (timeline[:1] >> ROW_BITS)
    known, last_time, stay = queries.stop > queries.start, clock.copy(), np.full(queries.size, UNKNOWN)
    last = queries.stop[known] - 1
    last_time[known], stay[known] = history.time[last], history.duration[last]
    timed, has_left = queries.at != NO_TIME, (stay > 0) & (last_time + stay <= now)
    focus = np.maximum(np.where(timed, queries.at, now), last_time)

    found["user"], found["start"], found["stop"] = queries.user, queries.start, queries.stop
    found["steps"] = np.minimum(queries.stop - queries.start, DETAILED_STEPS)
    found["as_of"], found["clock"], found["last_time"], found["focus"] = as_of, clock, last_time, focus
    found["outages"] = np.searchsorted(log.outages.stop, clock, "right")
    found["offset"] = queries.offset * float(MINUTE)
    found["gap"], found["silence"] = np.where(timed, focus - last_time, -1), ~timed * (focus - last_time)
    found["lost"] = in_outage(timeline, log.user, as_of, now) * (now - np.maximum(clock, last_time)).clip(0)
    weeks, over = np.append(0, np.cumsum((log.outages.stop - log.outages.start) // WEEK)), found["outages"]
    since = weeks[over] - weeks[np.minimum(np.searchsorted(log.outages.start, last_time), over)]
    # Whole weeks leave the hour and the weekday alone. A day stays, since nobody is still where they were.
    found["skipped"] = WEEK * np.minimum(
        since + found["lost"] // WEEK, (found["silence"] - DAY).clip(0) // WEEK
    )
    found["silence"] -= found["skipped"]
    found["left"], found["has_left"] = last_time + has_left * stay, has_left
    return found


@subroutine
def gap_match(gap: float, wanted: float, silence: float) -> float:
    """How like the coming gap this one is. If that is unknown, it is best just longer than the silence."""
    alike = span_match(gap, wanted if wanted > silence else silence)
    longer = fading(gap - silence, 4 * HOUR + 3 * silence)
    return alike if (wanted >= 0) | (gap < silence) else longer
