"""Scratch space for one query at a time. Its size follows the query, not the log."""

from typing import NamedTuple

import numpy as np

from nextplace.models.ranker.columns import TALLIES
from nextplace.util.arrays import Bools, Floats, Ints
from nextplace.util.compiled import subroutine

NO_SLOT = -1

# Columns of `Workspace.people` and `Workspace.kinds`
FRIEND, COMPANION, SIMILAR = range(3)
KIND_VISITS, KIND_PLACES, KIND_AT_HOUR, KIND_MOVES, KIND_TODAY, KIND_CROWD_MOVES = range(6)
# Columns of `Workspace.own`
LATEST_STEP, SECOND_LATEST_STEP, FIRST_STEP, DAYS = range(4)


class Table(NamedTuple):
    """A hash table from a code to a slot, with a row of sums per slot. Slots count up from 0."""

    buckets: Ints  # a slot, or NO_SLOT; the last entry is the number of slots in use
    code: Ints
    sums: Floats


class Workspace(NamedTuple):
    pool: Table  # possible candidates, the user's own places first
    people: Table
    kinds: Table  # categories
    point: Floats  # by slot of the pool, like the next four
    own: Ints
    popularity: Ints
    allowed: Bools
    terms: Floats  # of the guess that chooses candidates
    step_slot: Ints  # by step of the history
    absence: Ints  # by step: the time since the same place's last visit, or -1
    # For `select`
    keys: Floats
    spare: Floats
    items: Ints
    chosen: Ints
    anchors: Floats  # [6, n]: the position and three weights of the user's main places


def workspace(places: int, people: int, steps: int, anchors: int, terms: int) -> Workspace:
    most = max(places, people)
    return Workspace(
        pool=_table(places, TALLIES),
        people=_table(people, 3),
        kinds=_table(places, 6),
        point=np.empty((places, 3)),
        own=np.empty((steps, 4), np.int64),
        popularity=np.empty(places, np.int64),
        allowed=np.empty(places, bool),
        terms=np.empty((places, terms), np.float32),
        step_slot=np.empty(steps, np.int64),
        absence=np.empty(steps, np.int64),
        keys=np.empty(most),
        spare=np.empty(most),
        items=np.empty(most, np.int64),
        chosen=np.empty(most, np.int64),
        anchors=np.empty((6, anchors), np.float32),
    )


def _table(slots: int, columns: int) -> Table:
    buckets = np.full((2 << slots.bit_length()) + 1, NO_SLOT, np.int32)
    buckets[-1] = 0
    return Table(buckets, np.empty(slots, np.int64), np.empty((slots, columns), np.float32))


@subroutine
def used(table: Table) -> int:
    return int(table.buckets[len(table.buckets) - 1])


@subroutine
def _bucket(table: Table, code: int) -> int:
    mask = len(table.buckets) - 2
    bucket = (code * 0x9E3779B1 >> 12) & mask
    while table.buckets[bucket] != NO_SLOT and table.code[table.buckets[bucket]] != code:
        bucket = (bucket + 1) & mask
    return bucket


@subroutine
def find(table: Table, code: int) -> int:
    return int(table.buckets[_bucket(table, code)])


@subroutine
def slot_for(table: Table, code: int) -> int:
    """The code's slot. A new one starts with sums of zero."""
    bucket = _bucket(table, code)
    if table.buckets[bucket] == NO_SLOT:
        slot = used(table)
        table.buckets[bucket], table.buckets[len(table.buckets) - 1], table.code[slot] = slot, slot + 1, code
        for column in range(table.sums.shape[1]):
            table.sums[slot, column] = 0
    return int(table.buckets[bucket])


@subroutine
def clear(table: Table) -> None:
    # Newest first, so that no chain of probes is cut before its end is reached.
    for slot in range(used(table) - 1, -1, -1):
        table.buckets[_bucket(table, table.code[slot])] = NO_SLOT
    table.buckets[len(table.buckets) - 1] = 0


@subroutine
def untied(value: float, tiebreak: int) -> float:
    """A positive value, nudged so that equal ones sort the same way whatever order they came in."""
    return value * (1 - 1e-27 * tiebreak)


@subroutine
def select(keys: Floats, spare: Floats, count: int, k: int, chosen: Ints) -> int:
    """Write the positions of the k largest positive keys of `keys[:count]` to `chosen`. Returns how many."""
    size = 0
    for i in range(count):
        spare[size] = keys[i]
        size += keys[i] > 0
    least, low, high = 0.0, 0, size
    while 0 < k < size:  # quickselect, with no branch that depends on the data
        least, above = spare[(low + high) >> 1], low
        for i in range(low, high):
            value = spare[i]
            spare[i], spare[above] = spare[above], value
            above += value > least
        if above >= k:
            high = above
            continue
        low = above
        for i in range(above, high):
            value = spare[i]
            spare[i], spare[low] = spare[low], value
            low += value == least
        if low >= k:
            break
    found = 0
    for equal in range(2):
        for i in range(count):
            if found < k and keys[i] > 0 and (keys[i] == least if equal else keys[i] > least):
                chosen[found] = i
                found += 1
    return found
