"""How many visits a place, or a group of places, will have in each coming hour or day.

The forecast is the log's present rate, times the place's fading share of it, times a weekly rhythm.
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
LEVEL_SCALE, LEVEL_PRIOR = 6 * DAY, 30.0
"""The log's rate fades by a factor of e in this time. Its longer-run rate counts as this many visits."""
SHARE_SCALES, MIX_POWER = {8 * DAY: 0.4, 32 * DAY: 0.25, 128 * DAY: 0.35}, 0.25
"""The times over which a place's share fades, and their weights in a power mean, which discounts a burst."""
UNSEEN_LIFE = 500 * DAY
"""A place is taken to have opened this long before its first visit, divided by its number of visits."""
RHYTHM_SCALE = 64 * DAY
WEEKDAY_PRIOR, HOUR_PRIOR = 3.0, 0.5
"""The visits in each weekday or hour that it takes to weigh as much as the log's own rhythm."""
CHI_SQUARED_BY_CHANCE, USUAL_EXCESS, USUAL_VISITS = 5.0, 1.5, 10.0
"""How far chance takes a place's weekdays from the log's, and how much further so many visits usually go."""
LOG_SAMPLE = 50_000
"""What is true of the whole log is taken from about this many rows, evenly spread."""
DISPERSION_WINDOW, USUAL_DISPERSION, DISPERSION_PRIOR = 4 * WEEK, 0.3, 10.0
"""A place's own dispersion is shrunk towards the usual one, which counts as this many pairs of visits."""
DRIFT = 0.03
"""The relative variance of a rate's change, which no amount of history removes."""
TINY = 1e-9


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

    def summed(self, series: Ints) -> "Counts":
        """The rows of each series, from 0 up, as one, on the clock of its busiest.

        What moves one's rate is taken to move the others' too, so their spreads add and not their variances.
        """
        busiest = np.zeros(series.max(initial=-1) + 1, np.int64)
        order = np.argsort(self.visits.sum(axis=1), kind="stable")
        busiest[series[order]] = order
        visits, spread = np.zeros((2, len(busiest), self.visits.shape[1]))
        np.add.at(visits, series, self.visits)
        np.add.at(spread, series, np.sqrt(self.dispersion) * self.visits)
        dispersion = np.where(visits > TINY, (spread / visits.clip(TINY)) ** 2, self.dispersion[busiest])
        return Counts(self.start[busiest], self.offset[busiest], visits, dispersion)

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

    def faded(self, scale: int, cell: Ints, cells: int) -> Floats:
        """The visits in each cell, where one weighs exp(-age / scale)."""
        return np.bincount(cell, np.exp(self.age / -scale), cells).astype(np.float64)

    def by_slot(self, size: int, slot: int, cycle: int, scale: int = RHYTHM_SCALE) -> Floats:
        """[series, slots]: faded visits in each slot of a repeating cycle."""
        slots = cycle // slot
        cell = self.series * slots + self.local // slot % slots
        return self.faded(scale, cell, size * slots).reshape(size, slots)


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
        first, self._latest = (int(seen[at] >> ROW_BITS) if len(seen) else now for at in (0, -1))
        if log.calendar:  # other shards' rows may be later
            self._latest = max(self._latest, min(log.end, now - 1))
        self._offset = int(log.offset[seen[-1] & ROW_MASK]) if len(seen) else 0
        forgotten = (
            self._latest - 6 * max(SHARE_SCALES) - int(log.outages.seconds_before(np.array(self._latest)))
        )
        first = min(max(first, forgotten), self._latest - DAY + HOUR)
        self._span = max(int(self._age(np.array(first))), DAY)
        self._study(seen[np.searchsorted(seen, stamps(first)) :], np.arange(self._latest, first - 1, -HOUR))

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

        days = self._days(past, size)
        weekly, evidence = self._weekly(past, days)
        week = days if self._step == DAY else self._hours(past, days)
        steps = self.every // self._step
        slots = (first // self._step + np.arange(self.periods * steps)) % week.shape[1]
        shares = np.take_along_axis(week, slots, axis=1).reshape(size, self.periods, steps).sum(axis=2)
        dispersion = self._dispersion(past, week) / steps + 1 / (1 + evidence) + DRIFT
        return Counts(
            start=first - ahead + self.every * np.arange(self.periods),
            offset=offset,
            visits=weekly[:, None] * shares,
            dispersion=np.broadcast_to(dispersion[:, None], shares.shape),
        )

    def fading_rate(self, places: Ints, scale: int) -> Floats:
        """Each place's visits a second, where a visit weighs exp(-age / scale)."""
        visits, earlier = self._visits(places)
        past = self._past(visits, np.repeat(np.arange(len(places)), earlier))
        rate: Floats = past.faded(scale, past.series, len(places)) / (scale * -np.expm1(-self._span / scale))
        return rate

    def _visits(self, places: Ints) -> tuple[Ints, Ints]:
        """The stamps of these places' visits so far, end to end, and how many each has."""
        pool, start, _ = self.log.by_place.lists
        earlier = self.log.by_place.count_before(places, np.full(len(places), stamps(self.now)))
        return pool[spans(start[places], earlier)], earlier

    def _age(self, time: Ints) -> Ints:
        return self.log.outages.recorded(np.array(self._latest)) - self.log.outages.recorded(time)

    def _past(self, visits: Ints, series: Ints) -> _Past:
        time, offset = visits >> ROW_BITS, self.log.offset[visits & ROW_MASK].astype(np.int64)
        return _Past(series, self._age(time), time + MINUTE * offset)

    def _study(self, rows: Ints, hours: Ints) -> None:
        """Learn the rhythm and the present rate of the whole log, from its rows and the hours they span."""
        stride = 1 + len(rows) // LOG_SAMPLE
        rows, hours = rows[::-1][stride // 2 :: stride], hours[self._age(hours) != self._age(hours - 1)]
        past = self._past(rows, np.zeros(len(rows), np.int64))
        record = _Past(np.zeros(len(hours), np.int64), self._age(hours), hours + MINUTE * self._offset)

        def tally(scale: int) -> tuple[Floats, Floats]:
            """[7, 24]: the visits at each hour of the week, and how often that hour was on record."""
            visits, exposure = (each.by_slot(1, HOUR, WEEK, scale).reshape(7, 24) for each in (past, record))
            return stride * visits + TINY, exposure + TINY

        visits, exposure = tally(RHYTHM_SCALE)
        daily = (visits.sum(axis=0) + HOUR_PRIOR) / exposure.sum(axis=0)
        # A weekday is judged whole before its hours are, or each hour of a closed day would keep its prior.
        usual = (daily * exposure).sum(axis=1, keepdims=True)
        rhythm = daily * (visits.sum(axis=1, keepdims=True) + WEEKDAY_PRIOR) / (usual + WEEKDAY_PRIOR)
        rhythm *= (visits + WEEKDAY_PRIOR) / (rhythm * exposure + WEEKDAY_PRIOR)
        self._shares, self._rhythm = visits / visits.sum(), rhythm / rhythm.sum()

        # Exposure is in weeks and follows the rhythm, so that a weekend just past does not read as a trend.
        lately, recent_exposure = tally(LEVEL_SCALE)
        weeks, recent_weeks = ((each * self._rhythm).sum() for each in (exposure, recent_exposure))
        self._level = (lately.sum() + LEVEL_PRIOR) / (recent_weeks + LEVEL_PRIOR * weeks / visits.sum())
        self._by_weekday = {scale: tally(scale)[0].sum(axis=1) for scale in SHARE_SCALES}

    def _weekly(self, past: _Past, days: Floats) -> tuple[Floats, Floats]:
        """Expected visits a week, and how many visits that rests on. A share dates from a place's opening."""
        size, affinity = len(days), days / self._rhythm.sum(axis=1)
        oldest, (mixed, evidence) = np.zeros(size, np.int64), np.zeros((2, size))
        np.maximum.at(oldest, past.series, past.age)
        life = np.minimum(oldest + UNSEEN_LIFE / np.bincount(past.series, minlength=size).clip(1), self._span)
        for scale, weight in SHARE_SCALES.items():
            visits = past.faded(scale, past.series, size)
            open_for = np.expm1(life.clip(DAY) / -scale) / np.expm1(self._span / -scale)
            # Weekdays weigh as they do for the place, or a bar's share would swell after each Saturday.
            mixed += weight * (visits / (affinity @ self._by_weekday[scale] * open_for)) ** MIX_POWER
            evidence += weight * visits
        return self._level * mixed ** (1 / MIX_POWER), evidence

    def _days(self, past: _Past, size: int) -> Floats:
        """The share of a week's visits that falls on each day."""
        visits, usual = past.by_slot(size, DAY, WEEK), self._shares.sum(axis=1)
        total = visits.sum(axis=1, keepdims=True)
        chi_squared = ((visits - total * usual) ** 2 / (total * usual + TINY)).sum(axis=1, keepdims=True)
        # The more clearly a place departs from the log's weekdays, the less it is shrunk towards them.
        departure = ((chi_squared - CHI_SQUARED_BY_CHANCE).clip(0) + USUAL_EXCESS) / (total + USUAL_VISITS)
        lift = _lift(visits, usual, WEEKDAY_PRIOR * USUAL_EXCESS / USUAL_VISITS / departure)
        days: Floats = self._rhythm.sum(axis=1) * lift / (lift @ self._rhythm.sum(axis=1))[:, None]
        return days

    def _hours(self, past: _Past, days: Floats) -> Floats:
        """The share that falls in each hour of the week."""
        size = len(days)
        lift = _lift(past.by_slot(size, HOUR, DAY), self._shares.sum(axis=0), HOUR_PRIOR)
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
        excess = pairs - by_chance + DISPERSION_PRIOR * USUAL_DISPERSION
        # The weekdays' shares come from the same visits. That hides some of the excess, and adds an error.
        fitted = 1 + 3 / np.clip(self._span / WEEK, 1, 2 * RHYTHM_SCALE / WEEK)
        dispersion: Floats = fitted * excess.clip(0) / (by_chance + DISPERSION_PRIOR)
        return dispersion


def _lift(visits: Floats, usual: Floats, prior: Floats | float) -> Floats:
    """Visits against those that the log's shares would give, shrunk towards 1."""
    lift: Floats = (visits + prior) / (visits.sum(axis=1, keepdims=True) * usual + prior)
    return lift
