"""A hash table for kernels: from a code to a slot, with a row of sums for each slot."""

from typing import NamedTuple

import numpy as np

from nextplace.util.arrays import Floats, Ints
from nextplace.util.compiled import subroutine

NO_SLOT = -1


class HashTable(NamedTuple):
    """Slots count up from 0, in order of arrival. It never grows, so make it large enough."""

    buckets: Ints  # a slot, or NO_SLOT; the last entry is the number of slots in use
    code: Ints
    sums: Floats


def hash_table(slots: int, columns: int) -> HashTable:
    buckets = np.full((2 << slots.bit_length()) + 1, NO_SLOT, np.int32)
    buckets[-1] = 0
    return HashTable(buckets, np.empty(slots, np.int64), np.empty((slots, columns), np.float32))


@subroutine
def used(table: HashTable) -> int:
    return int(table.buckets[len(table.buckets) - 1])


@subroutine
def _bucket(table: HashTable, code: int) -> int:
    mask = len(table.buckets) - 2
    bucket = (code * 0x9E3779B1 >> 12) & mask
    while table.buckets[bucket] != NO_SLOT and table.code[table.buckets[bucket]] != code:
        bucket = (bucket + 1) & mask
    return bucket


@subroutine
def find(table: HashTable, code: int) -> int:
    return int(table.buckets[_bucket(table, code)])


@subroutine
def slot_for(table: HashTable, code: int) -> int:
    """The code's slot. A new one starts with sums of zero."""
    bucket = _bucket(table, code)
    if table.buckets[bucket] == NO_SLOT:
        slot = used(table)
        table.buckets[bucket], table.buckets[len(table.buckets) - 1], table.code[slot] = slot, slot + 1, code
        for column in range(table.sums.shape[1]):
            table.sums[slot, column] = 0
    return int(table.buckets[bucket])


@subroutine
def clear(table: HashTable) -> None:
    # Newest first, so that no chain of probes is cut before its end is reached.
    for slot in range(used(table) - 1, -1, -1):
        table.buckets[_bucket(table, table.code[slot])] = NO_SLOT
    table.buckets[len(table.buckets) - 1] = 0
