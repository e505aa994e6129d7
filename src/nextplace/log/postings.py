"""Sorted lists of stamps, one per key, that take late entries without a rebuild."""

from typing import NamedTuple

import numpy as np

from nextplace.log.stamps import END
from nextplace.util.arrays import UNKNOWN, Ints, extended, spans
from nextplace.util.compiled import kernel, subroutine


class PostingLists(NamedTuple):
    """The list of `key` is `stamps[start[key] : start[key] + size[key]]`."""

    stamps: Ints
    start: Ints
    size: Ints


class Postings:
    """All lists share one pool. Each has slack at its end, and moves to the pool's end when that runs out."""

    def __init__(self) -> None:
        self.lists = PostingLists(*np.zeros((3, 1), np.int64))
        self._room = np.zeros(1, np.int64)
        self._waiting = np.zeros(1, np.int32)  # for `add`, which leaves it at zero
        self._used = 0

    def __getitem__(self, key: int) -> Ints:
        pool, start, size = self.lists
        return pool[start[key] : start[key] + size[key]]

    def gather(self, keys: Ints) -> Ints:
        """The lists of these keys, end to end."""
        pool, start, size = self.lists
        return pool[spans(start[keys], size[keys])]

    def count_before(self, keys: Ints, as_of: Ints) -> Ints:
        """How many stamps of each key come before its `as_of`."""
        return _count_before(self.lists, keys.astype(np.int64), as_of)

    def reserve(self, keys: int) -> None:
        """Make the keys below this number valid."""
        pool, start, size = self.lists
        self.lists = PostingLists(pool, extended(start, keys), extended(size, keys))
        self._room, self._waiting = extended(self._room, keys), extended(self._waiting, keys)

    def add(self, keys: Ints, stamps: Ints) -> None:
        """Add stamps, given in rising order, to the lists of their keys. UNKNOWN has no list."""
        keys = np.ascontiguousarray(keys, np.int32)
        touched, counts = np.unique(keys, return_counts=True)
        touched, counts = touched[touched != UNKNOWN], counts[touched != UNKNOWN]
        sizes, self._waiting[touched] = self.lists.size[touched] + counts, counts
        self._make_room(touched, sizes)
        _merge(self.lists, self._waiting, keys, stamps)
        self.lists.size[touched] = sizes

    def remove(self, key: int, stamps: Ints) -> None:
        rest = np.setdiff1d(self[key], stamps, assume_unique=True)
        self.lists.size[key] = len(rest)
        self[key][:] = rest

    def _make_room(self, keys: Ints, needed: Ints) -> None:
        full = needed > self._room[keys]
        if not full.any():
            return
        keys, room = keys[full], needed[full] + needed[full] // 4 + 1
        pool, start, size = self.lists
        new_start = self._used + np.cumsum(room) - room
        self._used += int(room.sum())
        pool = extended(pool, self._used)
        pool[spans(new_start, size[keys])] = self.gather(keys)
        start[keys], self._room[keys] = new_start, room
        self.lists = PostingLists(pool, start, size)


@subroutine
def first_at_least(values: Ints, low: int, high: int, value: int) -> int:
    """Where `value` belongs in the sorted `values[low:high]`."""
    if low == high or values[high - 1] < value:
        return high
    while low < high:
        middle = (low + high) >> 1
        below = values[middle] < value
        low = middle + 1 if below else low
        high = high if below else middle
    return low


@subroutine
def visible(lists: PostingLists, key: int, as_of: int) -> tuple[int, int]:
    """The range of `lists.stamps` that belongs to `key` and comes before `as_of`."""
    start = lists.start[key]
    stop = start + lists.size[key]
    return start, stop if as_of >= END else first_at_least(lists.stamps, start, stop, as_of)


@kernel
def _count_before(lists: PostingLists, keys: Ints, as_of: Ints) -> Ints:
    counts = np.empty(len(keys), np.int64)
    for i in range(len(keys)):
        start, stop = visible(lists, keys[i], as_of[i])
        counts[i] = stop - start
    return counts


@kernel
def _merge(lists: PostingLists, waiting: Ints, keys: Ints, stamps: Ints) -> None:
    """Merge from the back, so that only the entries later than a new one move. Sizes count the unmoved."""
    pool = lists.stamps
    for new in range(len(keys) - 1, -1, -1):
        key = keys[new]
        if key == UNKNOWN:
            continue
        start = lists.start[key]
        old = start + lists.size[key] - 1
        while old >= start and pool[old] > stamps[new]:
            pool[old + waiting[key]] = pool[old]
            old -= 1
        pool[old + waiting[key]] = stamps[new]
        lists.size[key] = old + 1 - start
        waiting[key] -= 1
