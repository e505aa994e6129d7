"""Training cases: evidence is made as it is needed and then dropped, so memory does not grow with the log."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nextplace.log import Log
from nextplace.models.ranker.evidence import CANDIDATES, gather
from nextplace.models.ranker.scorer import Inputs
from nextplace.util.arrays import Bools, Ints
from nextplace.util.compiled import in_batches

BATCH = 128
CHUNK = 2048
"""How many cases have their evidence in memory at once."""


class Cases(NamedTuple):
    inputs: Inputs
    answer: Ints  # which candidate was right; CANDIDATES for "somewhere else"


def batches(log: Log, rows: Ints, time_known: Bools, size: int) -> Iterator[Cases]:
    """The cases whose answers are these rows, in order."""
    for start in range(0, len(rows), CHUNK):
        yield from _chunk(log, rows[start : start + CHUNK], time_known[start : start + CHUNK], size)


def _chunk(log: Log, rows: Ints, time_known: Bools, size: int) -> list[Cases]:
    queries, truth = log.ask_before(rows, time_known), log.place[rows]

    def make(part: slice) -> Cases:
        evidence = gather(log, queries.take(part))
        right = evidence.place == truth[part, None]
        return Cases(Inputs.of(evidence), np.where(right.any(axis=1), right.argmax(axis=1), CANDIDATES))

    return list(in_batches(make, len(rows), size))


def draw_cases(targets: Ints, count: int, random: np.random.Generator) -> tuple[Ints, Bools]:
    """`count` shuffled cases, each a row with or without its time.

    No case comes twice before every case has come once. Where there are more than needed, later rows are
    likelier to be drawn.
    """
    cases = 2 * len(targets)
    rounds, rest = divmod(count, cases)
    lateness = np.linspace(0.05, 1, cases) ** 2
    drawn = np.argpartition(random.exponential(size=cases) / lateness, rest)[:rest]
    order = np.concatenate([*(random.permutation(cases) for _ in range(rounds)), random.permutation(drawn)])
    return targets[order // 2], order % 2 == 1
