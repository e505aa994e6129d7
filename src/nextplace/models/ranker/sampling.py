"""Drawing the questions to train on: straight after a check-in, with the target's time, and in the gaps."""

from typing import NamedTuple, Self

import numpy as np

from nextplace.log import NO_TIME, Log, Queries
from nextplace.log.stamps import END, ROW_BITS, ROW_MASK
from nextplace.util.arrays import UNKNOWN, Bools, Floats, Ints
from nextplace.util.units import DAY, HOUR, MINUTE

BATCH = 64
IN_GAPS = 0.36
"""The share of the cases that are asked at some moment after a check-in, with no target time."""
AHEAD = 0.2
"""The share of those with a target time that are asked before that time."""
AT_ONCE, ON_LEAVING = MINUTE**0.5, (2 * HOUR) ** 0.5
"""The weight of the second after a check-in, or of a stay's end. A gap weighs the root of its seconds."""
LONGEST_SILENCE = 200 * DAY
ROWS_A_CASE = 100


class Targets(NamedTuple):
    """Check-ins to predict. As each is sure to come, they teach only which place is next."""

    row: Ints
    time_known: Bools
    now: Ints

    def take(self, which: slice | Ints) -> Self:
        return type(self)(self.row[which], self.time_known[which], self.now[which])

    def ask(self, log: Log) -> Queries:
        return log.ask_before(*self)


class Silences(NamedTuple):
    """Moments drawn with no regard to whether or when a check-in follows, so they teach that too."""

    row: Ints  # the next check-in, or UNKNOWN
    user: Ints
    now: Ints
    bystanders: Floats  # [cases, n] from 0 to 1: where in the earlier log to take extra candidates from

    def take(self, which: slice | Ints) -> Self:
        return type(self)(self.row[which], self.user[which], self.now[which], self.bystanders[which])

    def ask(self, log: Log) -> Queries:
        return log.ask(self.user, NO_TIME, self.now)


Sample = Targets | Silences
BYSTANDERS = 8


def draw_batches(
    log: Log, targets: Ints, starts: Ints, count: int, random: np.random.Generator, in_gaps: float = IN_GAPS
) -> list[Sample]:
    """`count` cases in shuffled batches: of these targets, and in the gaps after the rows `starts`."""
    silent = draw_silences(log, starts, round(in_gaps * count), random)
    batches = batched(silent) + batched(draw_targets(log, targets, count - len(silent.row), random))
    return [batches[at] for at in random.permutation(len(batches))]


def batched(sample: Sample) -> list[Sample]:
    return [sample.take(slice(at, at + BATCH)) for at in range(0, len(sample.row), BATCH)]


def draw_targets(log: Log, rows: Ints, count: int, random: np.random.Generator) -> Targets:
    """Each row with and without its time. No case comes twice before every case has come once."""
    rows = _thinned(rows, count)
    cases = 2 * len(rows)
    rounds, rest = divmod(count, cases)
    keys = random.standard_exponential(cases, np.float32) / np.repeat(_lateness(len(rows)), 2)
    case = random.permutation(
        np.append(np.tile(np.arange(cases), rounds), np.argpartition(keys, rest)[:rest])
    )
    row, time_known = rows[case // 2], case % 2 == 1
    gap = log.time[row] - log.time[log.previous_rows(row)]
    ahead = time_known & (gap > 0) & (random.random(count) < AHEAD)
    now = log.time[row] - (gap * random.random(count)).astype(np.int64)
    return Targets(row, time_known, np.where(ahead, now, NO_TIME))


def draw_silences(log: Log, rows: Ints, count: int, random: np.random.Generator) -> Silences:
    """Moments after these rows. Their density falls with the root of the silence, so months come up too.

    It must not depend on the gap's length, which nobody knows when they ask. So a gap is drawn by the root of
    its length, and a user's last gap, which runs to the log's end, is one too.
    """
    rows = _thinned(rows, count)
    following, time, stay = log.index.following[rows], log.time[rows], log.duration[rows]
    gap = (np.where(following == END, log.end, following >> ROW_BITS) - time).clip(0, LONGEST_SILENCE)
    landmark = stay.clip(1)
    at_landmark = np.where(stay > 0, np.float32(ON_LEAVING), np.float32(AT_ONCE)) * (landmark <= gap)
    weight = np.sqrt(gap, dtype=np.float32) + at_landmark
    reach = np.cumsum(weight * (_lateness(len(rows)) + count / max(len(rows), 1)), dtype=np.float64)
    count = count if reach.any() else 0
    spaced = (random.permutation(count) + random.random()) * reach[-1:].sum() / max(count, 1)
    drawn = np.searchsorted(reach, spaced, "right")
    root = weight[drawn] * random.random(count) - at_landmark[drawn]
    silence = np.where(root > 0, np.ceil(root**2).clip(1, gap[drawn]).astype(np.int64), landmark[drawn])
    row = np.where(following[drawn] == END, UNKNOWN, following[drawn] & ROW_MASK)
    return Silences(row, log.user[rows[drawn]], time[drawn] + silence, random.random((count, BYSTANDERS)))


def _thinned(rows: Ints, count: int) -> Ints:
    """Evenly, so that drawing from a large log takes no more time or memory than from a small one."""
    return rows[:: 1 + len(rows) // (ROWS_A_CASE * max(count, 1))]


def _lateness(count: int) -> Floats:
    """Where there are more rows than needed, later ones are likelier to be drawn."""
    return np.linspace(0.05, 1, count, dtype=np.float32) ** 2
