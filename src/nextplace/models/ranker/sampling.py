"""Drawing the questions to train on: straight after a check-in, with the target's time, and in the gaps."""

from typing import NamedTuple

import numpy as np

from nextplace.log import NO_TIME, Log
from nextplace.util.arrays import Bools, Floats, Ints

IN_GAPS = 0.28
"""The share of the cases that are asked at some moment between two check-ins, with no target time."""
AHEAD = 0.2
"""The share of those with a target time that are asked before that time."""
ON_LEAVING = 0.3
"""The share of those after a stay that are asked as it ends, where they could be."""
LONGEST_SILENCE = 200 * 86_400


class Sample(NamedTuple):
    """Cases, as `Log.ask_before` takes them."""

    row: Ints  # the answer
    time_known: Bools
    now: Ints

    def take(self, which: slice | Ints) -> "Sample":
        return Sample(self.row[which], self.time_known[which], self.now[which])


def draw_cases(
    log: Log, targets: Ints, count: int, random: np.random.Generator, in_gaps: float = IN_GAPS
) -> Sample:
    """`count` shuffled cases. Where there are more than needed, later rows are likelier to be drawn."""
    lateness = np.linspace(0.05, 1, len(targets)) ** 2
    silent = _in_gaps(log, targets, round(in_gaps * count), lateness, random)
    prompt = _at_checkins(log, targets, count - len(silent.row), lateness, random)
    return Sample._make(map(np.concatenate, zip(silent, prompt, strict=True))).take(random.permutation(count))


def _at_checkins(
    log: Log, targets: Ints, count: int, lateness: Floats, random: np.random.Generator
) -> Sample:
    """Each row with and without its time. No case comes twice before every case has come once."""
    cases = 2 * len(targets)
    rounds, rest = divmod(count, cases)
    drawn = np.argpartition(random.exponential(size=cases) / np.repeat(lateness, 2), rest)[:rest]
    case = np.append(np.tile(np.arange(cases), rounds), drawn)
    row, time_known = targets[case // 2], case % 2 == 1
    gap = log.time[row] - log.time[log.previous_rows(row)]
    ahead = time_known & (gap > 0) & (random.random(count) < AHEAD)
    now = log.time[row] - (gap * random.random(count)).astype(np.int64)
    return Sample(row, time_known, np.where(ahead, now, NO_TIME))


def _in_gaps(log: Log, targets: Ints, count: int, lateness: Floats, random: np.random.Generator) -> Sample:
    """Moments whose density falls with the root of the silence, so that minutes and months both come up.

    It must not depend on the gap's length, which nobody knows when they ask. So a gap is drawn by the root of
    its length, and not evenly.
    """
    gap = np.minimum(log.time[targets] - log.time[log.previous_rows(targets)], LONGEST_SILENCE)
    reach = np.cumsum(np.sqrt(gap) * (lateness + count / len(targets)))
    if not reach[-1]:
        count = 0
    drawn = np.searchsorted(reach, (np.arange(count) + random.random()) * reach[-1] / max(count, 1), "right")
    row, gap = targets[drawn], gap[drawn]
    previous = log.visits(log.previous_rows(row))
    silence = np.ceil(gap * (1 - random.random(count)) ** 2).astype(np.int64)
    leaving = (previous.duration > 0) & (previous.duration <= gap) & (random.random(count) < ON_LEAVING)
    return Sample(row, np.zeros(count, bool), previous.time + np.where(leaving, previous.duration, silence))
