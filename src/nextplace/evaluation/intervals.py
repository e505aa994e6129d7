"""How far a difference between two models could be chance."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from nextplace.models.metrics import METRICS, scores
from nextplace.util.arrays import Ints

RESAMPLES = 1000
LEAST_USERS = 20
"""Resampling fewer users gives intervals that are far too narrow."""


class Difference(NamedTuple):
    difference: float
    interval: list[float] | None  # the central 95%, where there are users enough


class Bootstrap:
    """Every model's metrics on the same resamples of users, since one person's cases are not independent.

    A model's ranks may be [seeds, cases]; a case then scores its mean over the seeds.
    """

    def __init__(self, ranks: Mapping[str, Ints], user: Ints) -> None:
        user = np.unique(user, return_inverse=True)[1]
        cases = np.bincount(user)
        self._columns = {(name, m): at for at, (name, m) in enumerate((n, m) for n in ranks for m in METRICS)}
        totals = np.zeros((len(self._columns), len(cases)))
        for name, rank in ranks.items():
            for metric, values in scores(np.atleast_2d(rank)).items():
                totals[self._columns[name, metric]] = np.bincount(user, values.mean(axis=0))
        random = np.random.default_rng(0)
        resamples = RESAMPLES if len(cases) >= LEAST_USERS else 0
        draws = (random.integers(len(cases), size=len(cases)) for _ in range(resamples))
        weights = (np.bincount(draw, minlength=len(cases)) for draw in draws)
        self._means = totals.sum(axis=1) / len(user)
        self._resampled = np.array([totals @ weight / (weight @ cases) for weight in weights])

    def difference(self, name: str, other: str, metric: str) -> Difference:
        ours, theirs = self._columns[name, metric], self._columns[other, metric]
        mean = float(self._means[ours] - self._means[theirs])
        if not len(self._resampled):
            return Difference(mean, None)
        ends = np.quantile(self._resampled[:, ours] - self._resampled[:, theirs], [0.025, 0.975])
        return Difference(mean, (ends.round(12) + 0.0).tolist())  # so that equal models differ by just 0
