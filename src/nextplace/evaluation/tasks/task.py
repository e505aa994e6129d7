"""What the backtest needs of a forecasting task, and what the tasks have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from nextplace.data.digest import digest, hashed_ids
from nextplace.errors import NextplaceError, spelled
from nextplace.evaluation.intervals import Ratio
from nextplace.evaluation.protocols.anytime import AnytimeRules, last_rows
from nextplace.evaluation.split import batches
from nextplace.log import Log, Queries
from nextplace.util.arrays import Bools, Floats, Ints

BINS = 10
IN_OUTAGE, PAST_END = "the window touches an outage", "the window runs past the log's end"


class Task(ABC):
    """Questions put to a log at some moments, with what then happened.

    A forecast is whatever `answer` returns. One that was made elsewhere is scored the same way.
    """

    name: ClassVar[str]
    unit: ClassVar[str] = "user"  # whom a case is about, and so what the intervals resample
    baseline: ClassVar[str] = "fading"
    has_horizon: ClassVar[bool] = True
    labels: ClassVar[Mapping[str, str]]  # of every figure, in the order shown
    headline: ClassVar[str]
    lower_is_better: ClassVar[bool] = True

    moment: Ints  # by case, like the next; cases are in order of their moments
    subject: Ints  # the user or the place

    def __init__(self, log: Log, times: Ints, rules: AnytimeRules) -> None:
        self.log, self.horizon = log, rules.horizon if self.has_horizon else 0
        self.left_out: dict[str, int] = {}  # would-be cases, by reason
        self._pose(times, rules)
        if not len(self.moment):
            reasons = "".join(f" It left out {n:,}: {why}." for why, n in self.left_out.items() if n)
            shorter = spelled('settings={"horizon_days": 1}', "--set horizon_days=1")
            raise NextplaceError(
                f"The task {self.name} has no case to test.{reasons} Give a longer log or an earlier "
                f"{spelled('test_from', '--test-from')}"
                + (f", or a shorter horizon, such as {shorter}." if self.left_out.get(PAST_END) else ".")
            )

    @abstractmethod
    def _pose(self, times: Ints, rules: AnytimeRules) -> None:
        """Find the cases and their outcomes."""

    @abstractmethod
    def _outcomes(self) -> list[Any]:
        """Arrays that say what happened, with no code of a user or place in them."""

    @abstractmethod
    def answer(self, model: Any) -> Any:
        """A fitted model's forecast for all the cases."""

    @abstractmethod
    def ratios(self, forecast: Any) -> dict[str, Ratio]:
        """The figures that get intervals, each with its parts by case."""

    @abstractmethod
    def checks(self, forecast: Any) -> dict[str, float | None]:
        """The figures that say whether the forecast's chances can be taken at their word."""

    @abstractmethod
    def calibration(self, forecast: Any) -> dict[str, Floats]:
        """Curves by title, [bins, 2]: the mean forecast and the mean outcome."""

    @abstractmethod
    def table(self, forecast: Any) -> tuple[Ints, dict[str, Any]]:
        """The forecast beside what happened: each row's case, and the other columns."""

    def figures(self, forecast: Any) -> dict[str, float | None]:
        return {name: ratio.value for name, ratio in self.ratios(forecast).items()} | self.checks(forecast)

    @property
    def fingerprint(self) -> str:
        """Equal for two tasks that ask the same questions, with the same outcomes."""
        ids = self.log.users.texts if self.unit == "user" else self.log.places.ids
        asked = f"{self.name} {self.horizon}", self.moment, hashed_ids(ids)[self.subject]
        return digest(*asked, *self._outcomes())[:16]

    def queries(self) -> Iterator[tuple[Ints, Queries]]:
        """The cases of a task about users, in batches."""
        for batch in batches(self.subject):
            queries = self.log.ask(self.subject[batch], now=self.moment[batch])
            yield batch, queries._replace(horizon=self.horizon)

    def _active(self, times: Ints, rules: AnytimeRules) -> tuple[Ints, Ints]:
        """Each moment with each user who is active then."""
        users = [self.log.user[rows] for rows in last_rows(self.log, times, rules)]
        return np.repeat(times, [len(each) for each in users]), np.concatenate(users)

    def _recorded(self, start: Ints, seconds: int) -> Bools:
        """Which windows the log covers from end to end. The others are counted in `left_out`."""
        clear: Bools = self.log.outages.clear_until(start, self.log.end) >= start + seconds
        late = ~clear & (start + seconds > self.log.end)
        self.left_out |= {IN_OUTAGE: int((~clear & ~late).sum()), PAST_END: int(late.sum())}
        return clear

    def _by_case(self, case: Ints, values: Any = None) -> Floats:
        return np.bincount(case, values, len(self.moment)).astype(np.float64)


def by_equal_mass(expected: Floats, seen: Bools | Ints) -> Floats:
    """A calibration curve whose bins expect equal shares of the visits, since most forecasts are near 0."""
    order = np.argsort(expected, kind="stable")
    mass = np.cumsum(expected[order], dtype=np.float64)
    ends = np.searchsorted(mass, expected.sum() * np.arange(1, BINS) / BINS)
    groups = (group for group in np.split(order, ends) if len(group))
    return np.array([(expected[group].mean(), seen[group].mean()) for group in groups]).reshape(-1, 2)
