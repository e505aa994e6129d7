"""The k largest of some keys, for kernels."""

from typing import NamedTuple

import numpy as np

from nextplace.util.arrays import Floats, Ints
from nextplace.util.compiled import subroutine


class TopK(NamedTuple):
    """Fill `keys`, call `select`, and read `chosen`."""

    keys: Floats
    chosen: Ints  # positions in `keys`, in no order of size
    shuffled: Floats  # the copy of the keys that quickselect reorders


def top_k(size: int) -> TopK:
    return TopK(np.empty(size), np.empty(size, np.int64), np.empty(size))


@subroutine
def untied(value: float, tiebreak: int) -> float:
    """A positive value, nudged so that equal ones sort the same way whatever order they came in."""
    return value * (1 - 1e-27 * tiebreak)


@subroutine
def select(top: TopK, count: int, k: int) -> int:
    """Choose the k largest positive keys among the first `count`. Returns how many there are."""
    keys, least = top.keys, _kth_largest(top, count, k)
    found = 0
    for i in range(count if k else 0):  # with no branch, since none could be predicted
        top.chosen[found] = i
        found += keys[i] > least
    for i in range(count if least > 0 else 0):
        if keys[i] == least and found < k:
            top.chosen[found] = i
            found += 1
    return found


@subroutine
def _kth_largest(top: TopK, count: int, k: int) -> float:
    """Quickselect, with no branch that depends on the data. It gives 0 if at most k keys are positive."""
    values, size = top.shuffled, 0
    for i in range(count):
        values[size] = top.keys[i]
        size += top.keys[i] > 0
    pivot, low, high = 0.0, 0, size
    while 0 < k < size:
        pivot, above = values[(low + high) >> 1], low
        for i in range(low, high):
            value = values[i]
            values[i], values[above] = values[above], value
            above += value > pivot
        if above >= k:
            high = above
            continue
        low = above
        for i in range(above, high):
            value = values[i]
            values[i], values[low] = values[low], value
            low += value == pivot
        if low >= k:
            break
    return pivot
