"""How many visits each place has on each day of the horizon."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from nextplace.evaluation.intervals import Ratio
from nextplace.evaluation.protocols.anytime import AnytimeRules
from nextplace.evaluation.tasks.task import Task, by_equal_mass
from nextplace.log import Log
from nextplace.log.stamps import stamps
from nextplace.models.footfall import HIGH, LOW, Counts, Footfall
from nextplace.util.arrays import Floats, Ints
from nextplace.util.units import DAY, HOUR

LEAST_VISITS = 30
BASELINE_SCALE, POISSON = 14 * DAY, 1e-6
LEAST_EXPECTED = 1e-6
"""Keeps the deviance finite where a forecast rules out a visit that comes."""

Method = Callable[[Footfall, Ints], Counts]


def fading_rate(footfall: Footfall, places: Ints) -> Counts:
    """Poisson counts at one fading rate, the same at all hours of the week."""
    counts = footfall.of(places)
    visits = footfall.fading_rate(places, BASELINE_SCALE)[:, None] * np.full(footfall.periods, footfall.every)
    return counts._replace(visits=visits, dispersion=np.full(visits.shape, POISSON))


class FootfallTask(Task):
    """A case is a place and one of its days after a moment, or an hour if the horizon is under a day.

    A forecast is `Counts`, with one entry for each case.
    """

    name, unit, baseline = "footfall", "place", "fading-rate"
    methods: ClassVar[dict[str, Method]] = {name: Footfall.of, baseline: fading_rate}
    labels: ClassVar = {
        "deviance": "Poisson deviance",
        "weighted_error": "weighted abs. error",
        "coverage": "coverage",
        "adjusted_coverage": "adjusted coverage",
        "expected_over_seen": "expected / seen",
    }
    headline = "deviance"

    def _pose(self, times: Ints, rules: AnytimeRules) -> None:
        log, self.every = self.log, DAY if self.horizon >= DAY else HOUR
        places = np.flatnonzero(log.places.closed != 1)
        self._asked = {time: places[_before(log, places, time) >= LEAST_VISITS] for time in times.tolist()}
        forecasts = self._forecasts(Footfall.of)
        start, offset, *_ = _cells(forecasts)
        periods, sizes = forecasts[0].start.shape[1], [len(each) for each in self._asked.values()]
        rare = len(places) * len(times) - sum(sizes)
        self.left_out[f"the place has under {LEAST_VISITS} earlier visits"] = rare * periods
        moment, place = np.repeat(times, sizes), np.concatenate(list(self._asked.values()))
        self._kept = kept = self._recorded(start, self.every)
        self.moment, self.subject = np.repeat(moment, periods)[kept], np.repeat(place, periods)[kept]
        self.start, self.offset = start[kept], offset[kept]
        before, after = (_before(log, self.subject, self.start + later) for later in (0, self.every))
        self.visits = after - before

    def _outcomes(self) -> list[Any]:
        return [self.start, self.visits]

    def _forecasts(self, method: Method) -> list[Counts]:
        return [
            method(Footfall(self.log, time, self.horizon, self.every), places)
            for time, places in self._asked.items()
        ]

    def answer(self, model: Method) -> Counts:
        return Counts(*(column[self._kept] for column in _cells(self._forecasts(model))))

    def ratios(self, forecast: Counts) -> dict[str, Ratio]:
        seen, expected = self.visits.astype(np.float64), forecast.visits.clip(LEAST_EXPECTED)
        deviance = 2 * (seen * np.log(seen.clip(1) / expected) - seen + expected)
        return {
            "deviance": Ratio(deviance, np.ones(len(seen))),
            "weighted_error": Ratio(np.abs(seen - expected), seen),
        }

    def checks(self, forecast: Counts) -> dict[str, float | None]:
        seen = self.visits
        fewer, at_most = forecast.chance_of_at_most(seen - 1), forecast.chance_of_at_most(seen)
        # A count takes up a range of quantiles, and is credited with the part that lies within the interval.
        inside = (at_most.clip(LOW, HIGH) - fewer.clip(LOW, HIGH)) / (at_most - fewer).clip(1e-12)
        return {
            "coverage": float(((at_most >= LOW) & (fewer < HIGH)).mean()),
            "adjusted_coverage": float(inside.mean()),
            "expected_over_seen": float(forecast.visits.sum() / seen.sum()) if seen.any() else None,
        }

    def calibration(self, forecast: Counts) -> dict[str, Floats]:
        period = "a day" if self.every == DAY else "an hour"
        return {f"Visits in {period}": by_equal_mass(forecast.visits, self.visits)}

    def table(self, forecast: Counts) -> tuple[Ints, dict[str, Any]]:
        low, high = forecast.interval()
        columns = {"start": self.start, "seen": self.visits, "visits": forecast.visits}
        return np.arange(len(low)), columns | {"low": low, "high": high}


def _cells(forecasts: list[Counts]) -> list[Any]:
    """Each column of these forecasts, with an entry for each place and period."""
    parts = [np.broadcast_arrays(start, offset[:, None], *rest) for start, offset, *rest in forecasts]
    return [np.concatenate(column).ravel() for column in zip(*parts, strict=True)]


def _before(log: Log, places: Ints, time: Ints | int) -> Ints:
    return log.by_place.count_before(places, stamps(np.broadcast_to(time, len(places))))
