"""Cutting histories into sessions, each of which closes a fixed time after its first check-in."""

import numpy as np

from nextplace.util.arrays import Ints
from nextplace.util.compiled import kernel


def session_starts(time: Ints, start: Ints, stop: Ints, hours: float) -> Ints:
    """For each entry of the histories `time[start:stop]`, the index of its session's first entry.

    `start` must be sorted. No entry's session depends on a later entry.
    """
    return _session_starts(time.astype(np.int64, copy=False), start, stop, round(hours * 3600))


@kernel
def _session_starts(time: Ints, start: Ints, stop: Ints, seconds: int) -> Ints:
    opened = np.zeros(len(time), np.int64)
    done = first = 0
    for i in range(len(start)):
        if i == 0 or start[i] != start[i - 1]:
            done = first = start[i]
        for at in range(done, stop[i]):
            if time[at] - time[first] > seconds:
                first = at
            opened[at] = first
        done = max(done, stop[i])
    return opened
