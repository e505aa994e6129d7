"""Pairs of a query and a candidate place, grouped by query: finding them, and choosing the best."""

import numpy as np

from nextplace.util.arrays import UNKNOWN, Floats, Ints
from nextplace.util.compiled import kernel, subroutine


@kernel
def distinct_pairs(own: Ints, sizes: Ints, offered: Ints, places: int) -> tuple[Ints, Ints, Ints, Ints]:
    """Number each query's places: its `sizes` entries of `own`, and its row of `offered`.

    Returns each pair's query and place, then the pair of each entry of `own`, and of each offered place.
    """
    most = len(own) + offered.size
    query, place, pair_of = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most, np.int64)
    # Never cleared: an entry counts only if it points to one of this query's pairs that points back.
    latest = np.empty(places, np.int64)
    pairs = own_done = 0
    offered_done = len(own)
    for q in range(len(sizes)):
        first = pairs
        for i in range(sizes[q] + offered.shape[1]):
            code = own[own_done] if i < sizes[q] else offered[q, i - sizes[q]]
            if code == UNKNOWN:
                continue
            if not (first <= latest[code] < pairs and place[latest[code]] == code):
                latest[code], query[pairs], place[pairs] = pairs, q, code
                pairs += 1
            if i < sizes[q]:
                pair_of[own_done] = latest[code]
                own_done += 1
            else:
                pair_of[offered_done] = latest[code]
                offered_done += 1
    return query[:pairs], place[:pairs], pair_of[: len(own)], pair_of[len(own) : offered_done]


@kernel
def best_pairs(query: Ints, keys: Floats, tiebreak: Ints, queries: int, k: int) -> Ints:
    """[queries, k] pairs, padded with UNKNOWN: by the highest row of `keys`, then the lowest tiebreak."""
    best = np.full((queries, k), UNKNOWN, np.int64)
    held = np.zeros(queries, np.int64)
    for pair in range(len(query)):
        q = query[pair]
        low, high = 0, held[q]
        while low < high:
            middle = (low + high) >> 1
            if _beats(keys, tiebreak, pair, best[q, middle]):
                high = middle
            else:
                low = middle + 1
        if low < k:
            held[q] = min(held[q] + 1, k)
            for at in range(held[q] - 1, low, -1):
                best[q, at] = best[q, at - 1]
            best[q, low] = pair
    return best


@subroutine
def _beats(keys: Floats, tiebreak: Ints, one: int, other: int) -> bool:
    for column in range(keys.shape[1]):
        if keys[one, column] != keys[other, column]:
            return bool(keys[one, column] > keys[other, column])
    return bool(tiebreak[one] < tiebreak[other])
