"""A stamp is a check-in's time and row number in one integer.

Stamps sort as the log does, by time and then by arrival, even when a row arrives late. So "what was known at
this point" is one comparison: `stamp < as_of`.
"""

from typing import Any

import numpy as np

from nextplace.data.places import ALWAYS, NEVER
from nextplace.util.arrays import Ints

ROW_BITS = 30
ROW_MASK = (1 << ROW_BITS) - 1

BEGINNING = ALWAYS << ROW_BITS
END = NEVER << ROW_BITS


def stamps(time: Any, row: Any = 0) -> Ints:
    """With no row, the point just before everything that happened at `time`."""
    packed: Ints = np.asarray(time, np.int64) << ROW_BITS | row
    return packed


def latest_times(timeline: Ints, as_of: Ints, otherwise: Ints) -> Ints:
    """The time of the last stamp before each point or, where there is none, `otherwise`."""
    seen, latest = np.searchsorted(timeline, as_of), otherwise.astype(np.int64)
    latest[seen > 0] = timeline[seen[seen > 0] - 1] >> ROW_BITS
    return latest
