"""How far a difference between two models could be chance."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from nextplace.models.metrics import scores
from nextplace.util.arrays import Floats, Ints

RESAMPLES = 1000
LEAST_USERS = 20
"""Resampling fewer users gives intervals that are far too narrow."""


class Difference(NamedTuple):
    difference: float
    interval: list[float] | None  # the central 95%, where there are users enough


class Ratio(NamedTuple):
    """A figure that is one sum over the cases divided by another."""

    part: Floats
    whole: Floats

    @property
    def value(self) -> float | None:
        return float(self.part.sum() / self.whole.sum()) if self.whole.any() else None


class Resamples:
    """Figures, by model and metric, on the same resamples of users, whose cases are not independent."""

    def __init__(self, ratios: Mapping[tuple[str, str], Ratio], user: Ints) -> None:
        distinct, user = np.unique(user, return_inverse=True)
        users, self._columns = len(distinct), {key: at for at, key in enumerate(ratios)}
        totals = np.array([[np.bincount(user, side) for side in ratio] for ratio in ratios.values()])
        totals = totals.reshape(-1, users)
        random = np.random.default_rng(0)
        draws = (random.integers(users, size=users) for _ in range(RESAMPLES if users >= LEAST_USERS else 0))
        sums = np.array(
            [totals.sum(axis=1), *(totals @ np.bincount(draw, minlength=users) for draw in draws)]
        )
        part, whole = sums[:, ::2], sums[:, 1::2]
        self._figures = part / np.where(whole > 0, whole, np.nan)  # first as they are, then resampled

    def interval(self, name: str, metric: str) -> list[float] | None:
        return _central(self._figures[1:, self._columns[name, metric]])

    def difference(self, name: str, other: str, metric: str) -> Difference:
        ours, theirs = (self._figures[:, self._columns[model, metric]] for model in (name, other))
        return Difference(float(ours[0] - theirs[0]), _central(ours[1:] - theirs[1:]))


class Bootstrap(Resamples):
    """Of the next place's metrics. Where a model's ranks are [seeds, cases], a case scores its mean."""

    def __init__(self, ranks: Mapping[str, Ints], user: Ints) -> None:
        each = np.ones(len(user))
        ratios = {
            (name, metric): Ratio(values.mean(axis=0), each)
            for name, rank in ranks.items()
            for metric, values in scores(np.atleast_2d(rank)).items()
        }
        super().__init__(ratios, user)


def _central(values: Floats) -> list[float] | None:
    if np.isnan(values).all():
        return None
    ends: list[float] = (np.nanquantile(values, [0.025, 0.975]).round(12) + 0.0).tolist()
    return ends  # rounded, so that equal models differ by just 0
