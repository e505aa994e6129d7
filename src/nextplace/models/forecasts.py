"""The contract of models that also say whether and when a visit comes."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from nextplace.log import Log, Queries
from nextplace.models.contract import Model, SettingsType
from nextplace.util.arrays import Floats, Ints
from nextplace.util.units import DAY, HOUR, MINUTE, WEEK

SHORTEST_HORIZON, LONGEST_HORIZON = HOUR, 30 * DAY
EDGES = np.array(
    [0, 10 * MINUTE, HOUR, 3 * HOUR, 8 * HOUR, DAY, 3 * DAY, WEEK, 2 * WEEK, 30 * DAY, 90 * DAY, 365 * DAY]
)
"""Of the intervals that a wait can end in, from the question. A wait beyond the last counts as never."""
WEEK_HOURS = WEEK // HOUR


class Waits(NamedTuple):
    """For each query, the distribution of the time from the question to the user's next check-in.

    Each interval's hazard is spread over its hours by the user's pace, so that little falls in their nights.
    """

    hazard: Floats  # [queries, intervals]: -log of the chance to outlast an interval, once it is reached
    pace: Floats  # [queries, WEEK_HOURS]: above 0, for each hour from the question on; it repeats weekly

    def chance_within(self, seconds: Floats | Ints | int) -> Floats:
        """The chance of a check-in before this much time has passed. Give one span, or one for each query."""
        chance: Floats = -np.expm1(-(self.hazard * covered(self.pace, seconds)).sum(axis=1))
        return chance

    def quantile(self, share: float) -> Floats:
        """The wait in seconds by which a check-in has this chance, or infinity if it never has."""
        rows, wanted = np.arange(len(self.hazard)), -np.log1p(-share)
        reached = np.cumsum(self.hazard, axis=1, dtype=np.float64)
        interval, never = (reached >= wanted).argmax(axis=1), reached[:, -1] < wanted
        spare = (reached[rows, interval] - wanted) / np.where(never, 1, self.hazard[rows, interval])
        start, stop = exposure(self.pace, np.column_stack([EDGES[interval], EDGES[interval + 1]])).T
        by_hour = np.cumsum(self.pace, axis=1, dtype=np.float64)
        weeks, rest = np.divmod(stop - spare.clip(0, 1) * (stop - start), by_hour[:, -1])
        hour = (by_hour >= rest[:, None]).argmax(axis=1)
        hours = weeks * WEEK_HOURS + hour + 1 - (by_hour[rows, hour] - rest) / self.pace[rows, hour]
        return np.where(never, np.inf, hours * HOUR)


def exposure(pace: Floats, seconds: Floats | Ints) -> Floats:
    """The sum of the pace from the question up to each time, [1 or queries, times]."""
    weeks, rest = np.divmod(seconds, WEEK)
    rows, hour = np.arange(len(pace))[:, None], (rest // HOUR).astype(np.int64)
    by_hour = np.cumsum(pace, axis=1, dtype=np.float64)
    passed: Floats = (
        weeks * by_hour[:, -1:] + by_hour[rows, hour] - pace[rows, hour] * (1 - rest % HOUR / HOUR)
    )
    return passed


def covered(pace: Floats, seconds: Floats | Ints | int) -> Floats:
    """[queries, intervals]: the share of each interval's hazard that falls within this much time."""
    edges = exposure(pace, EDGES[None])
    shares: Floats = (exposure(pace, np.reshape(seconds, (-1, 1))) - edges[:, :-1]) / np.diff(edges)
    return shares.clip(0, 1)


class Forecaster(Model[SettingsType]):
    """Where queries have a `horizon`, `rank` and `explain` are of the chance of at least one visit within it.

    None of these questions has a target time.
    """

    @abstractmethod
    def waits(self, log: Log, queries: Queries) -> Waits:
        """When each user's next check-in comes."""

    @abstractmethod
    def visit_chance(self, log: Log, queries: Queries, places: Ints) -> Floats:
        """Each user's chance of visiting at least one of these distinct places within the `horizon`."""
