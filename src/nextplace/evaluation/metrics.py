"""Metrics, as functions of the true place's rank. Rank 1 is best, and MISS is outside the list."""

import numpy as np

from nextplace.arrays import Bools, Floats, Ints

MISS = 0
DEPTH = 100
"""Lists are this long, so MRR counts ranks up to it."""

CUTOFFS = (1, 5, 10)
METRICS = (*(f"{name}@{k}" for name in ("acc", "ndcg") for k in CUTOFFS), "mrr")
RESAMPLES = 1000


def ranks_of(truth: Ints, lists: Ints) -> Ints:
    found = lists == truth[:, None]
    return np.where(found.any(axis=1), found.argmax(axis=1) + 1, MISS)


def hits(rank: Ints, k: int) -> Floats:
    return np.asarray((rank != MISS) & (rank <= k), np.float64)


def scores(rank: Ints, cutoffs: tuple[int, ...] = CUTOFFS) -> dict[str, Floats]:
    """Every metric, case by case. With one right answer, NDCG is the discount at its rank."""
    safe = np.maximum(rank, 1)
    return {
        **{f"acc@{k}": hits(rank, k) for k in cutoffs},
        **{f"ndcg@{k}": hits(rank, k) / np.log2(safe + 1) for k in cutoffs},
        "mrr": hits(rank, DEPTH) / safe,
    }


def accuracy_curve(rank: Ints) -> Floats:
    """Acc@k for k from 1 to DEPTH."""
    curve: Floats = np.cumsum(np.bincount(rank.ravel(), minlength=DEPTH + 1)[1:]) / rank.size
    return curve


def means(rank: Ints) -> dict[str, float]:
    return {metric: float(values.mean()) for metric, values in scores(rank).items()}


def reliability(probability: Floats, hit: Bools, bins: int = 10) -> Floats:
    """[bins, 2]: the top guess's mean probability and its hit rate, in equal-sized bins of probability."""
    groups = np.array_split(np.argsort(probability, kind="stable"), min(bins, len(hit)))
    return np.array([(probability[group].mean(), hit[group].mean()) for group in groups])


def calibration_error(probability: Floats, hit: Bools) -> float:
    return float(np.abs(np.diff(reliability(probability, hit))).mean())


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
