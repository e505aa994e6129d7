"""How far a difference between two models could be chance."""

import numpy as np

from nextplace.models.metrics import scores
from nextplace.util.arrays import Ints

RESAMPLES = 1000


def difference_intervals(rank: Ints, other: Ints, user: Ints) -> dict[str, tuple[float, float, float]]:
    """For each metric, the mean difference from `other`, then its 95% bootstrap interval.

    Users are resampled, not cases, since one person's cases are far from independent. One user gives no
    interval, and its ends are NaN. `rank` may be [seeds, cases]; a case then scores its mean over the seeds.
    """
    ours = {metric: values.mean(axis=0) for metric, values in scores(np.atleast_2d(rank)).items()}
    theirs = scores(other)
    user = np.unique(user, return_inverse=True)[1]
    cases = np.bincount(user)
    gains = np.column_stack([np.bincount(user, ours[metric] - theirs[metric]) for metric in ours])
    low, high = np.full((2, len(ours)), np.nan)
    if len(cases) > 1:
        random = np.random.default_rng(0)
        draws = (random.integers(len(cases), size=len(cases)) for _ in range(RESAMPLES))
        weights = (np.bincount(draw, minlength=len(cases)) for draw in draws)
        low, high = np.quantile(
            [weight @ gains / (weight @ cases) for weight in weights], [0.025, 0.975], axis=0
        )
    mean = gains.sum(axis=0) / len(user)
    return {metric: (float(mean[i]), float(low[i]), float(high[i])) for i, metric in enumerate(ours)}
