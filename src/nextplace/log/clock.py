"""Where a log ends. Everybody's answer depends on it, so a mistyped date must not move it."""

import numpy as np

from nextplace.log.stamps import ROW_BITS, ROW_MASK
from nextplace.util.arrays import Ints
from nextplace.util.units import HOUR, WEEK

CROWD = 100
"""Each this many users allow for one more whose dates are wrong."""
MOST_OUTLIERS = 8
PACE_USERS = 20
"""A user is an outlier if they lead the next by more than it took this many users to check in."""


def log_end(timeline: Ints, user: Ints, users: int) -> int:
    """The time of the latest check-in, passing over a few users who are far ahead of all the others."""
    outliers = min(1 + users // CROWD, MOST_OUTLIERS)
    latest = _latest_times(timeline, user, min(outliers + 1 + PACE_USERS, users))
    # Among a few people, weeks can pass in which only one checks in.
    least = HOUR if users >= CROWD else 4 * WEEK
    for ahead in range(min(outliers, len(latest) - 2), 0, -1):
        pace = latest[ahead] - latest[: ahead + PACE_USERS + 1][-1]
        # Several at once are more likely the first to return after an outage than mistakes.
        if latest[ahead - 1] - latest[ahead] > max(pace, least if ahead == 1 else 4 * WEEK):
            return int(latest[ahead])
    return int(latest[0]) if len(latest) else 0


def _latest_times(timeline: Ints, user: Ints, count: int) -> Ints:
    """When each of the last `count` users to check in last did so, latest first."""
    rows = 4 * count + 1
    while True:
        tail = timeline[-rows:][::-1]
        first = np.sort(np.unique(user[tail & ROW_MASK], return_index=True)[1])
        if len(first) >= count or rows >= len(timeline):
            return tail[first[:count]] >> ROW_BITS
        rows *= 8
