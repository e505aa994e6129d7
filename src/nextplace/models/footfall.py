"""How many visits a place, or a group of places, will have in each coming hour or day.

The forecast is a fading rate, times the log's weekly rhythm, times how the place departs from that rhythm.
It counts visits whoever makes them, so it needs no model of people and includes newcomers.
"""

from typing import NamedTuple

import numpy as np

from nextplace.errors import NextplaceError
from nextplace.log import Log
from nextplace.log.stamps import ROW_BITS, ROW_MASK, stamps
from nextplace.util.arrays import Floats, Ints, spans
from nextplace.util.units import DAY, HOUR, MINUTE, WEEK

LOW, HIGH = 0.1, 0.9
"""The quantiles that bound the interval."""
RATE_SCALES = {4 * DAY: 0.25, 16 * DAY: 0.5, 64 * DAY: 0.25}
"""The times over which a rate fades by a factor of e, and the weight of each in the mix."""
RHYTHM_SCALE = 64 * DAY
WEEKDAY_PRIOR, HOUR_PRIOR = 4.0, 0.5
"""Visits in each weekday or hour that it takes to weigh as much as the log's own rhythm."""
LOG_SAMPLE = 50_000
DISPERSION_WINDOW, USUAL_DISPERSION, DISPERSION_PRIOR, DRIFT = 4 * WEEK, 0.3, 10.0, 0.02


class Counts(NamedTuple):
    """Negative binomial forecasts, [places or groups, periods]."""

    start: Ints  # seconds since 1970, UTC
    offset: Ints  # [places or groups]: minutes from UTC to the clock that the periods follow
    visits: Floats  # expected
    dispersion: Floats  # the variance is visits + dispersion * visits ** 2

    def interval(self) -> tuple[Ints, Ints]:
        """The 80% interval, ends included. Counts are whole, so it holds at least that share."""
        from scipy.stats import nbinom

        size, chance = self._parameters()
        none, bounds = chance**size, np.zeros((2, *self.visits.shape), np.int64)
        for bound, share in zip(bounds, (LOW, HIGH), strict=True):
            busy = none < share
            bound[busy] = nbinom.ppf(share, size[busy], chance[busy])
        return bounds[0], bounds[1]

    def chance_of_at_most(self, visits: Ints) -> Floats:
        from scipy.stats import nbinom

        chance: Floats = nbinom.cdf(visits, *self._parameters())
        return chance

    def _parameters(self) -> tuple[Floats, Floats]:
        return 1 / self.dispersion, 1 / (1 + self.dispersion * self.visits)


class _Past(NamedTuple):
    """Visits, each with the place or group that it counts for."""

    series: Ints
    age: Ints  # seconds, less outages
    local: Ints  # seconds since 1970 on the visit's own clock


class Footfall:
    """Forecasts from the rows before the time `now`. One place's does not depend on which others are asked.

    The horizon is covered by whole periods of `every` seconds. The first starts at or after `now`: at local
    midnight for days, and else where a period of the local day starts.
    """

    def __init__(self, log: Log, now: int, horizon: int, every: int = DAY) -> None:
        if every <= 0 or every % HOUR or (every % DAY and DAY % every):
            raise NextplaceError("A period must be whole days, or 1, 2, 3, 4, 6, 8 or 12 hours.")
        self.log, self.now, self.every, self.periods = log, now, every, -(-horizon // every)
        self._step = HOUR if every % DAY else DAY
        seen = log.timeline[0][: np.searchsorted(log.timeline[0], stamps(now))]
        # The record stops at its latest row, so a log that has gone stale does not read as a quiet one.
        first, self._latest = seen[[0, -1]] >> ROW_BITS if len(seen) else (now, now)
        self._offset = int(log.offset[seen[-1] & ROW_MASK]) if len(seen) else 0
        self._span = max(int(self._age(first)), DAY)
        self._shares, self._rhythm = self._log_rhythm(seen, first)

    def of(self, places: Ints, groups: Ints | None = None) -> Counts:
        """A row for each place or, given each place's group from 0 up, for each group."""
        log = self.log
        series = np.arange(len(places)) if groups is None else groups.astype(np.int64)
        size = int(series.max(initial=-1)) + 1
        visits, earlier = self._visits(places)
        past = self._past(visits, np.repeat(series, earlier))

        offset = np.full(size, self._offset, np.int16)
        busiest_last = np.argsort(earlier, kind="stable")[np.count_nonzero(earlier == 0) :]
        offset[series[busiest_last]] = log.offset[visits[np.cumsum(earlier)[busiest_last] - 1] & ROW_MASK]
        ahead, align = MINUTE * offset[:, None].astype(np.int64), min(self.every, DAY)
        first = -(-(self.now + ahead) // align) * align

        rate, evidence = self._rate(past, size)
        week = self._week(past, size)
        steps = self.every // self._step
        slots = (first // self._step + np.arange(self.periods * steps)) % week.shape[1]
        shares = np.take_along_axis(week, slots, axis=1).reshape(size, self.periods, steps).sum(axis=2)
        dispersion = self._dispersion(past, week) / steps + 1 / (1 + evidence) + DRIFT
        return Counts(
            start=first - ahead + self.every * np.arange(self.periods),
            offset=offset,
            visits=WEEK * rate[:, None] * shares,
            dispersion=np.broadcast_to(dispersion[:, None], shares.shape),
        )

    def fading_rate(self, places: Ints, scale: int) -> Floats:
        """Each place's visits a second, where a visit weighs exp(-age / scale)."""
        visits, earlier = self._visits(places)
        past = self._past(visits, np.repeat(np.arange(len(places)), earlier))
        return np.bincount(past.series, np.exp(past.age / -scale), len(places)) / self._exposure(scale)

    def _visits(self, places: Ints) -> tuple[Ints, Ints]:
        """The stamps of these places' visits so far, end to end, and how many each has."""
        pool, start, _ = self.log.by_place.lists
        earlier = self.log.by_place.count_before(places, np.full(len(places), stamps(self.now)))
        return pool[spans(start[places], earlier)], earlier

    def _exposure(self, scale: int) -> float:
        return float(scale * -np.expm1(-self._span / scale))

    def _age(self, time: Ints) -> Ints:
        lost = self.log.outages.seconds_before
        return self._latest - lost(self._latest) - (time - lost(time))

    def _past(self, visits: Ints, series: Ints) -> _Past:
        time, offset = visits >> ROW_BITS, self.log.offset[visits & ROW_MASK].astype(np.int64)
        return _Past(series, self._age(time), time + MINUTE * offset)

    def _log_rhythm(self, seen: Ints, first: int) -> tuple[Floats, Floats]:
        """[7, 24]: where in the week the log's visits fell, and where they would had all hours been seen."""
        first = max(first, self._latest - 5 * RHYTHM_SCALE)
        seen = seen[np.searchsorted(seen, stamps(first)) :]
        seen = seen[:: 1 + len(seen) // LOG_SAMPLE]
        past = self._past(seen, np.zeros(len(seen), np.int64))
        visits = _tally(past, 1, HOUR, WEEK).reshape(7, 24)
        hours = np.arange(min(first, self._latest - DAY + HOUR), self._latest + 1, HOUR)
        hours = hours[self._age(hours) != self._age(hours + 1)]
        record = _Past(np.zeros(len(hours), np.int64), self._age(hours), hours + MINUTE * self._offset)
        exposure = _tally(record, 1, HOUR, WEEK).reshape(7, 24) + 1e-9
        flat = (visits.sum() + 1) / exposure.sum()
        daily = (visits.sum(axis=0) + HOUR_PRIOR) / (exposure.sum(axis=0) + HOUR_PRIOR / flat)
        rhythm = daily * (visits + WEEKDAY_PRIOR) / (daily * exposure + WEEKDAY_PRIOR)
        return visits / max(visits.sum(), 1e-9), rhythm / rhythm.sum()

    def _rate(self, past: _Past, size: int) -> tuple[Floats, Floats]:
        """Visits a second, and how many visits that rests on."""
        rate, evidence = np.zeros((2, size))
        for scale, weight in RATE_SCALES.items():
            visits = np.bincount(past.series, np.exp(past.age / -scale), size)
            rate += weight * visits / self._exposure(scale)
            evidence += weight * visits
        return rate, evidence

    def _week(self, past: _Past, size: int) -> Floats:
        """The share of a week's visits that falls in each of its days or hours."""
        days = self._rhythm.sum(axis=1) * _lift(
            _tally(past, size, DAY, WEEK), self._shares.sum(axis=1), WEEKDAY_PRIOR
        )
        days /= days.sum(axis=1, keepdims=True)
        if self._step == DAY:
            return days
        lift = _lift(_tally(past, size, HOUR, DAY), self._shares.sum(axis=0), HOUR_PRIOR)
        hours: Floats = (days / (lift @ self._rhythm.T))[:, :, None] * self._rhythm * lift[:, None]
        return hours.reshape(size, WEEK // HOUR)

    def _dispersion(self, past: _Past, week: Floats) -> Floats:
        """How much more often two recent visits shared a day or an hour than independent ones would."""
        size, recent = len(week), past.age < DISPERSION_WINDOW
        cells, visits = np.unique(
            past.series[recent] << 32 | past.local[recent] // self._step % (1 << 32), return_counts=True
        )
        pairs = np.bincount(cells >> 32, visits * (visits - 1), size)
        total = np.bincount(cells >> 32, visits, size)
        by_chance = total * (total - 1) * (week**2).sum(axis=1) * WEEK / min(self._span, DISPERSION_WINDOW)
        excess: Floats = (pairs - by_chance).clip(0) + DISPERSION_PRIOR * USUAL_DISPERSION
        return excess / (by_chance + DISPERSION_PRIOR)


def _tally(past: _Past, size: int, slot: int, cycle: int) -> Floats:
    """[size, slots]: faded visits in each slot of a repeating cycle."""
    slots = cycle // slot
    cell = past.series * slots + past.local // slot % slots
    return np.bincount(cell, np.exp(past.age / -RHYTHM_SCALE), size * slots).reshape(size, slots)


def _lift(visits: Floats, usual: Floats, prior: float) -> Floats:
    """Visits against those that the log's shares would give, shrunk towards 1."""
    lift: Floats = (visits + prior) / (visits.sum(axis=1, keepdims=True) * usual + prior)
    return lift
