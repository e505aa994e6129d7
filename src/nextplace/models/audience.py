"""The people likeliest to visit some places within a window.

On a large log the model scores only a shortlist, which is drawn from the index in several ways at once.
"""

from typing import Any, NamedTuple

import numpy as np

from nextplace.data.places import NEVER
from nextplace.log import NO_TIME, Log
from nextplace.log.postings import Postings
from nextplace.log.stamps import ROW_BITS, ROW_MASK, stamps
from nextplace.models.forecasts import Forecaster
from nextplace.util.arrays import UNKNOWN, Floats, Ints, spans
from nextplace.util.units import DAY, WEEK

SHORTLIST, SHORTLIST_PER_LISTED = 4000, 3
"""How many users are scored: the first, or the second for each one asked for if that is more."""
SHARES = {"visitors": 0.5, "neighbours": 0.2, "co-visitors": 0.2, "friends": 0.05, "active": 0.05}
"""Of the shortlist, the least that each source gets. What one cannot fill goes to the others."""
QUARTER_WEIGHT_AGE, QUARTER_WEIGHT_KM = 2 * WEEK, 1.0
ACTIVITY_WINDOWS = (7 * DAY, 30 * DAY, 120 * DAY)
SOURCE_ROWS = 100_000
"""About how many check-ins are read for neighbours, and as many for co-visitors."""
LEADING_VISITORS, LEADING_VISITS = 500, 50
"""How many visitors have their friends followed, and how many of their latest visits."""
_BATCH_USERS = 1 << 13


class Audience(NamedTuple):
    """Likeliest first. Of two who are as likely, the one seen later comes first."""

    user: Ints
    probability: Floats


def audience(
    log: Log,
    model: Forecaster[Any],
    places: Ints,
    now: int,
    horizon: int,
    n: int,
    new_only: bool = False,
) -> Audience:
    """The `n` users likeliest to visit any of these distinct places, of those with a check-in before `now`.

    `now` is a time or, for the log's end, NO_TIME. `new_only` leaves out whoever has been to any of them.
    """
    past = _Before(log, now)
    visits, _ = past.latest(log.by_place, places, len(log))
    users = np.flatnonzero(past.checkins > 0)
    if new_only:
        users = np.setdiff1d(users, log.user[visits & ROW_MASK])
    if not len(users) or not len(places):
        return Audience(users[:0], np.zeros(0))
    users = users[np.argsort(-past.latest(log.by_user, users, 1)[0])]
    if len(users) > (size := max(SHORTLIST, SHORTLIST_PER_LISTED * n)):
        users = _shortlist(users, past.sources(places, visits), size)
    batches = np.array_split(users, -(-len(users) // _BATCH_USERS))
    chance = np.concatenate(
        [
            model.visit_chance(log, log.ask(some, now=now)._replace(horizon=horizon), places)
            for some in batches
        ]
    )
    best = np.argsort(-chance, kind="stable")[:n]
    return Audience(users[best], chance[best].astype(np.float64))


def _shortlist(users: Ints, sources: dict[str, Floats], size: int) -> Ints:
    """The sources take turns to name their next best user. The users keep their order."""
    turn = np.full(len(users), np.inf)
    for name, by_user in sources.items():
        score = by_user[users]
        named = np.flatnonzero(score)
        named = named[np.argsort(-score[named], kind="stable")]
        turn[named] = np.minimum(turn[named], np.arange(1, len(named) + 1) / SHARES[name])
    return users[np.sort(np.argsort(turn, kind="stable")[:size])]


class _Before:
    """What the index holds from before a time."""

    def __init__(self, log: Log, now: int) -> None:
        self.log, self.as_of = log, int(stamps(NEVER if now == NO_TIME else now))
        self.checkins = self._checkins_before(self.as_of)
        seen = log.timeline[0][: np.searchsorted(log.timeline[0], self.as_of)]
        # Ages count from the latest check-in, so that a stale log still tells who was lately active.
        self.end = int(seen[-1] >> ROW_BITS) if now != NO_TIME and len(seen) else log.end

    def latest(self, postings: Postings, keys: Ints, most: Ints | int) -> tuple[Ints, Ints]:
        """Each key's latest stamps end to end, and how many each has."""
        earlier = postings.count_before(keys, np.full(len(keys), self.as_of))
        sizes, (pool, start, _) = np.minimum(earlier, most), postings.lists
        return pool[spans(start[keys] + earlier - sizes, sizes)], sizes

    def sources(self, places: Ints, visits: Ints) -> dict[str, Floats]:
        """For each source, a score for every user, which is 0 if it has no word for them."""
        visitors = self._by_user(visits)
        leading = np.flatnonzero(visitors)
        latest = self.latest(self.log.by_user, leading, 1)[0]
        leading = leading[np.lexsort((-latest, -visitors[leading]))[:LEADING_VISITORS]]
        active = sum(
            (self.checkins - self._checkins_before(min(int(stamps(self.end - window)), self.as_of))) / window
            for window in ACTIVITY_WINDOWS
        )
        friends = np.bincount(self.log.friends.gather(leading), minlength=len(visitors))
        return {
            "visitors": visitors,
            "neighbours": self._neighbours(places),
            "co-visitors": self._co_visitors(leading),
            "friends": friends * np.sqrt(active),
            "active": np.asarray(active),
        }

    def _neighbours(self, places: Ints) -> Floats:
        """The latest check-ins in the places' regions, each weighed by how close it was to one of them."""
        from scipy.spatial import KDTree

        log, cells = self.log, self.log.index.cells
        located = places[cells.region[places] != UNKNOWN]
        if not len(located):
            return np.zeros(len(log.users))
        regions, counts = np.unique(cells.region[located], return_counts=True)
        rows, _ = self.latest(log.by_region, regions, 1 + SOURCE_ROWS * counts // len(located))
        visited, which = np.unique(log.place[rows & ROW_MASK], return_inverse=True)
        km, _ = KDTree(cells.point[located]).query(cells.point[visited])
        return self._by_user(rows, 1 / (1 + km[which] / QUARTER_WEIGHT_KM) ** 2)

    def _co_visitors(self, visitors: Ints) -> Floats:
        """The latest check-ins at these visitors' latest places. A busy place says less about each."""
        log = self.log
        theirs, _ = self.latest(log.by_user, visitors, LEADING_VISITS)
        related, counts = np.unique(log.place[theirs & ROW_MASK], return_counts=True)
        rows, sizes = self.latest(log.by_place, related, 1 + SOURCE_ROWS * counts // max(len(theirs), 1))
        return self._by_user(rows, np.repeat(counts / sizes, sizes))

    def _by_user(self, rows: Ints, weight: Floats | float = 1) -> Floats:
        age = (self.end - (rows >> ROW_BITS)).clip(0)
        faded = weight / (1 + age / QUARTER_WEIGHT_AGE) ** 2
        return np.bincount(self.log.user[rows & ROW_MASK], faded, len(self.log.users)).astype(np.float64)

    def _checkins_before(self, as_of: int) -> Ints:
        users = len(self.log.users)
        return self.log.by_user.count_before(np.arange(users), np.full(users, as_of))
