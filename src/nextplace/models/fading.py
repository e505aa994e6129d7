"""`fading`: counts that fade with age. It is also the baseline for whether and when a visit comes."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from nextplace.log import Log, Queries
from nextplace.log.outages import in_outage
from nextplace.log.stamps import ROW_BITS, latest_times
from nextplace.models.contract import EVERYWHERE, Ranking, Scope, Settings
from nextplace.models.counting import Favourites, crowd_share, steps
from nextplace.models.forecasts import EDGES, WEEK_HOURS, Forecaster, Waits
from nextplace.util.arrays import Floats, Ints
from nextplace.util.units import DAY

MOST_SCALES = 500
"""Visits fade no further than this, which keeps their weights within a float."""
SHORTEST_RECORD = DAY
"""A rate is taken over at least this long, however young the log."""
PRIOR_GAP = DAY
"""Each interval of a wait counts one made-up gap, which outlasts t with the chance 1 / (1 + t / this)."""


class FadingSettings(Settings):
    SEARCH: ClassVar[dict[str, Any]] = {"fade_days": (1.0, 500.0)}

    fade_days: float = Field(50, ge=0.001, le=1e6)
    """A visit this old counts 1/e as much as a new one."""


class Ages(NamedTuple):
    """Seconds before each question, on a clock that stops during the log's outages."""

    query: Ints  # of each step of the histories
    visit: Ints
    record: Ints  # by query: of the first check-in that it can see


class Fading(Favourites[FadingSettings], Forecaster[FadingSettings]):
    """The user's own places by visits, each of which weighs exp(-age / scale).

    All visits fade by the same factor as time passes, so the moment of the question changes no share.
    It changes the user's rate of visits, which in a window come as a Poisson process and follow the shares.
    """

    settings_type = FadingSettings

    def rank(self, log: Log, queries: Queries, k: int, scope: Scope = EVERYWHERE) -> Ranking:
        if not queries.horizon:
            return super().rank(log, queries, k, scope)
        place, share = super().rank(log, _without_outages(log, queries), k, scope)
        return Ranking(place, -np.expm1(-share * self._expected_visits(log, queries)[:, None]))

    def visit_chance(self, log: Log, queries: Queries, places: Ints) -> Floats:
        own, _ = self._count(log, _without_outages(log, queries), np.empty((1, 0), np.int32))
        moments, moment = np.unique(queries.as_of, return_inverse=True)
        everyones = np.array([_crowd_shares(log, places, as_of).sum() for as_of in moments])[moment]
        # A user's own place has their weight in place of its share of the visit that is held back.
        gain = (own.weight - crowd_share(own.crowd, own.all_crowd)) * np.isin(own.place, places)
        weight, total = (np.bincount(own.query, values, queries.size) for values in (gain, own.weight))
        chance: Floats = -np.expm1(-(everyones + weight) / (total + 1) * self._expected_visits(log, queries))
        return chance

    def waits(self, log: Log, queries: Queries) -> Waits:
        """A life table of the user's past gaps, from the length of the present silence on."""
        ages, intervals = _ages(log, queries), len(EDGES) - 1
        silence, seen = np.zeros(queries.size, np.int64), queries.stop > queries.start
        silence[seen] = ages.visit[np.cumsum(queries.stop - queries.start)[seen] - 1]
        query, gap = ages.query[1:], -np.diff(ages.visit)
        outlasted = (query == ages.query[:-1]) & (gap >= silence[query])
        interval = np.searchsorted(EDGES, (gap - silence[query])[outlasted], "right") - 1
        ended = np.zeros((queries.size, intervals + 1))
        np.add.at(ended, (query[outlasted], interval), 1)
        longer = np.cumsum(ended[:, ::-1], axis=1)[:, ::-1]
        prior = PRIOR_GAP + silence[:, None] + EDGES
        outlasts = (longer[:, 1:] + prior[:, :-1] / prior[:, 1:]) / (longer[:, :-1] + 1)
        return Waits(-np.log(outlasts), np.ones((queries.size, WEEK_HOURS), np.float32))

    def _weights(self, queries: Queries, query: Ints, step: Ints) -> Floats:
        """In units of the user's oldest visit, so that no own place falls behind the popular ones."""
        time, scale = queries.history.time, self.settings.fade_days * DAY
        oldest = np.maximum(time[queries.start[query]], time[queries.stop[query] - 1] - MOST_SCALES * scale)
        weights: Floats = np.exp((time[step] - oldest).clip(0) / scale)
        return weights

    def _expected_visits(self, log: Log, queries: Queries) -> Floats:
        """Each user's visits within the horizon, to any place. One more is as faded as their oldest."""
        ages, scale = _ages(log, queries), self.settings.fade_days * DAY
        oldest = np.where(queries.stop > queries.start, 0, ages.record)
        np.maximum.at(oldest, ages.query, ages.visit)
        visits = np.bincount(ages.query, np.exp(-ages.visit / scale), queries.size) + np.exp(-oldest / scale)
        seconds = -scale * np.expm1(-ages.record.clip(SHORTEST_RECORD) / scale)
        expected: Floats = visits / seconds * queries.horizon
        return expected


def _crowd_shares(log: Log, places: Ints, as_of: int) -> Floats:
    visits = log.by_place.count_before(places, np.full(len(places), as_of))
    return crowd_share(visits, np.searchsorted(log.timeline[0], [as_of]))


def _without_outages(log: Log, queries: Queries) -> Queries:
    """The queries, with the visits on either side of each outage moved together."""
    time = log.outages.recorded(queries.history.time)
    return queries._replace(history=queries.history._replace(time=time))


def _ages(log: Log, queries: Queries) -> Ages:
    """Outages that are over count as the log lists them. One that goes on is judged by its length so far."""
    (query, step), timeline = steps(queries), log.timeline[0]
    latest = latest_times(timeline, queries.as_of, queries.now)
    first = queries.now.copy()
    first[np.searchsorted(timeline, queries.as_of) > 0] = timeline[:1] >> ROW_BITS
    time, heard = queries.history.time[step], latest.copy()
    np.minimum.at(first, query, time)
    np.maximum.at(heard, query, time)
    now = np.where(in_outage(timeline, log.user, queries.as_of, queries.now), heard, queries.now)

    def clock(times: Ints, known_until: Ints) -> Ints:
        return times - log.outages.seconds_before(np.minimum(times, known_until))

    now = clock(now, latest)
    return Ages(query, (now[query] - clock(time, latest[query])).clip(0), now - clock(first, latest))
