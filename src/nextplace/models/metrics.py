"""Metrics, as functions of the true place's rank. Rank 1 is best, and MISS is outside the list."""

import numpy as np

from nextplace.util.arrays import Bools, Floats, Ints

MISS = 0
DEPTH = 100
"""Lists are this long, so MRR counts ranks up to it."""

CUTOFFS = (1, 5, 10)
METRICS = (*(f"{name}@{k}" for name in ("acc", "ndcg") for k in CUTOFFS), "mrr")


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
