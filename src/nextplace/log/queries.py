"""What a model is asked."""

from typing import NamedTuple

from nextplace.arrays import Floats, Ints
from nextplace.places import ALWAYS

NO_TIME = ALWAYS
"""The target time of a query that has none."""


class Visits(NamedTuple):
    """Histories end to end, each oldest first.

    A raw history may hold places and categories that the log lacks. Their codes follow the log's own.
    """

    place: Ints  # int32
    time: Ints  # int64
    offset: Ints  # int16
    lat: Floats  # float64, like lon
    lon: Floats
    category: Ints  # int32


class Queries(NamedTuple):
    """A batch of queries. Those of one user share one run of `history`, so a batch is linear in size."""

    user: Ints  # int32; UNKNOWN for a stranger or a raw history
    start: Ints  # int64; the query's history is history[start:stop]
    stop: Ints
    as_of: Ints  # int64; of the log, the query may see the stamps below this
    at: Ints  # int64; the target's time, or NO_TIME
    offset: Ints  # int16; the last known minutes from UTC, which give the target's local time
    history: Visits

    @property
    def size(self) -> int:
        return len(self.user)

    def take(self, which: slice | Ints) -> "Queries":
        user, start, stop, as_of, at, offset = (column[which] for column in self[:-1])
        return Queries(user, start, stop, as_of, at, offset, self.history)
