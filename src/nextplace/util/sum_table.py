"""For kernels: sums by code, which cost time only for the codes that come up."""

from typing import NamedTuple

import numpy as np

from nextplace.util.arrays import Floats, Ints
from nextplace.util.compiled import subroutine

NO_SLOT = -1


class SumTable(NamedTuple):
    """Slots count up from 0, in order of arrival. It never grows. The sums of NO_SLOT stay at zero."""

    next_slot: Ints  # by code: its slot plus 1, so that a new table is all zeros
    code: Ints  # by slot; the last entry is the number of slots in use
    sums: Floats  # [columns, slots]


def sum_table(codes: int, slots: int, columns: int) -> SumTable:
    size = min(codes, slots) + 1
    return SumTable(
        np.zeros(codes, np.int32), np.zeros(size, np.int64), np.zeros((columns, size), np.float32)
    )


@subroutine
def used(table: SumTable) -> int:
    return int(table.code[-1])


@subroutine
def find(table: SumTable, code: int) -> int:
    return int(table.next_slot[code]) - 1


@subroutine
def slot_for(table: SumTable, code: int) -> int:
    """The code's slot, which is new if it had none. There is no branch, since none could be predicted."""
    found, count = int(table.next_slot[code]), int(table.code[-1])
    slot = found - 1 + (found == 0) * (count + 1)
    table.next_slot[code], table.code[slot], table.code[-1] = slot + 1, code, count + (found == 0)
    return slot


@subroutine
def clear(table: SumTable) -> None:
    count, sums = used(table), table.sums
    for slot in range(count):
        table.next_slot[table.code[slot]] = 0
    for column in range(len(sums)):
        for slot in range(count):
            sums[column, slot] = 0
    table.code[-1] = 0
