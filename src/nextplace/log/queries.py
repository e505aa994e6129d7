"""What a model is asked."""

from typing import NamedTuple

import numpy as np

from nextplace.data.places import ALWAYS
from nextplace.util.arrays import Floats, Ints

NO_TIME = ALWAYS
"""Stands for a time that a question does not give."""


class Visits(NamedTuple):
    """Histories end to end, each oldest first.

    A raw history may hold places and categories that the log lacks. Their codes follow the log's own.
    """

    place: Ints  # int32
    time: Ints  # int64
    offset: Ints  # int16
    duration: Ints  # int32 seconds, or UNKNOWN; a query knows it only once the stay has ended
    lat: Floats  # float64, like lon
    lon: Floats
    category: Ints  # int32


class Queries(NamedTuple):
    """A batch of queries. Those of one user share one run of `history`, so a batch is linear in size."""

    user: Ints  # int32; UNKNOWN for a stranger or a raw history
    start: Ints  # int64; the query's history is history[start:stop]
    stop: Ints
    as_of: Ints  # int64; of the log, the query may see the stamps below this
    now: Ints  # int64; the time at which it is asked, never after the target's
    at: Ints  # int64; the target's time, or NO_TIME
    offset: Ints  # int16; the last known minutes from UTC, which give the target's local time
    history: Visits
    horizon: int = 0  # if not 0, the target is the window of this many seconds from `now`

    @property
    def size(self) -> int:
        return len(self.user)

    def last_seen(self) -> Ints:
        """When each history ends: at its last check-in or the end of that stay, else at NO_TIME."""
        seen, time = self.stop > self.start, np.full(self.size, NO_TIME)
        last = self.stop[seen] - 1
        time[seen] = self.history.time[last] + self.history.duration[last].clip(0)
        return time

    def take(self, which: slice | Ints) -> "Queries":
        user, start, stop, as_of, now, at, offset = (column[which] for column in self[:-2])
        return Queries(user, start, stop, as_of, now, at, offset, self.history, self.horizon)
