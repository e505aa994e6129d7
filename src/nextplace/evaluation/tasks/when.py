"""When each user's next check-in comes."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from nextplace.data.places import NEVER
from nextplace.evaluation.intervals import Ratio
from nextplace.evaluation.protocols.anytime import AnytimeRules
from nextplace.evaluation.tasks.task import Task
from nextplace.log.stamps import ROW_BITS, stamps
from nextplace.models.footfall import HIGH, LOW
from nextplace.models.forecasts import Forecaster, Waits
from nextplace.models.metrics import reliability
from nextplace.util.arrays import Bools, Floats, Ints
from nextplace.util.units import DAY, HOUR, WEEK

SPANS = {"hour": HOUR, "day": DAY, "week": WEEK}
QUANTILES = {"median": 0.5, "low": LOW, "high": HIGH}


class WaitForecast(NamedTuple):
    """What is kept of each case's distribution."""

    within: Floats  # [cases, SPANS]: the chance of a check-in
    quantiles: Floats  # [cases, QUANTILES], in seconds
    reached: Floats  # the chance that it gave to a wait shorter than the one seen


class WhenTask(Task):
    """A case is an active user at a moment. The wait is censored at the next outage or the log's end."""

    name = "when"
    has_horizon = False
    labels: ClassVar = {f"brier_{span}": f"Brier, 1 {span}" for span in SPANS} | {"coverage": "coverage"}
    headline = "brier_day"

    def _pose(self, times: Ints, rules: AnytimeRules) -> None:
        log = self.log
        moment, user = self._active(times, rules)
        recorded = self._recorded(moment, 1)
        self.moment, self.subject = moment[recorded], user[recorded]
        pool, start, size = log.by_user.lists
        earlier = log.by_user.count_before(self.subject, stamps(self.moment))
        returns, back = earlier < size[self.subject], np.full(len(earlier), NEVER)
        back[returns] = pool[(start[self.subject] + earlier)[returns]] >> ROW_BITS
        self.watched = log.outages.clear_until(self.moment, log.end) - self.moment
        self.ended: Bools = back - self.moment <= self.watched
        self.wait: Ints = np.minimum(back - self.moment, self.watched)
        for span, seconds in SPANS.items():
            cut_short = int((self.watched < seconds).sum())
            self.left_out[f"of the score at 1 {span}, which an outage or the log's end cuts short"] = (
                cut_short
            )

    def _outcomes(self) -> list[Any]:
        return [self.wait, self.ended, self.watched]

    def answer(self, model: Forecaster[Any]) -> WaitForecast:
        asked = [(cases, self.keep(model.waits(self.log, batch), cases)) for cases, batch in self.queries()]
        order = np.argsort(np.concatenate([cases for cases, _ in asked]))
        columns = zip(*(part for _, part in asked), strict=True)
        return WaitForecast(*(np.concatenate(column)[order] for column in columns))

    def keep(self, waits: Waits, cases: Ints | slice = slice(None)) -> WaitForecast:
        return WaitForecast(
            np.column_stack([waits.chance_within(seconds) for seconds in SPANS.values()]),
            np.column_stack([waits.quantile(share) for share in QUANTILES.values()]),
            waits.chance_within(self.wait[cases]),
        )

    def ratios(self, forecast: WaitForecast) -> dict[str, Ratio]:
        return {
            f"brier_{span}": Ratio((chance - came) ** 2 * counts, counts.astype(np.float64))
            for span, (chance, came, counts) in self._by_span(forecast).items()
        }

    def checks(self, forecast: WaitForecast) -> dict[str, float | None]:
        above_low, above_high = (surviving(forecast.reached, self.ended, share) for share in (LOW, HIGH))
        return {"coverage": above_low - above_high}

    def calibration(self, forecast: WaitForecast) -> dict[str, Floats]:
        return {
            f"Chance of a check-in within 1 {span}": reliability(chance[counts], came[counts])
            for span, (chance, came, counts) in self._by_span(forecast).items()
            if counts.any()
        }

    def table(self, forecast: WaitForecast) -> tuple[Ints, dict[str, Any]]:
        return np.arange(len(self.wait)), {
            "wait_hours": self.wait / HOUR,
            "censored": ~self.ended,
            **{
                f"{name}_hours": each / HOUR
                for name, each in zip(QUANTILES, forecast.quantiles.T, strict=True)
            },
            **{f"within_{span}": each for span, each in zip(SPANS, forecast.within.T, strict=True)},
        }

    def _by_span(self, forecast: WaitForecast) -> dict[str, tuple[Floats, Bools, Bools]]:
        """The chance, the outcome and whether the case counts.

        An early return does not make a case count whose window is cut short, or returns would be overcounted.
        """
        return {
            span: (chance, self.ended & (self.wait < seconds), self.watched >= seconds)
            for (span, seconds), chance in zip(SPANS.items(), forecast.within.T, strict=True)
        }


def surviving(value: Floats, exact: Bools, level: float) -> float:
    """Kaplan and Meier's estimate of the share of values above a level. Those not exact are lower bounds."""
    levels, events = np.unique(value[exact & (value <= level)], return_counts=True)
    at_risk = len(value) - np.searchsorted(np.sort(value), levels)
    return float(np.prod(1 - events / at_risk))
