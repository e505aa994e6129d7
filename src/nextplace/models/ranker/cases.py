"""Training cases: evidence is made as it is needed and then dropped, so memory does not grow with the log."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nextplace.log import Log
from nextplace.models.ranker.evidence import CANDIDATES, gather
from nextplace.models.ranker.sampling import Sample
from nextplace.models.ranker.scorer import Inputs
from nextplace.util.arrays import Ints
from nextplace.util.compiled import in_batches

BATCH = 128
CHUNK = 2048
"""How many cases have their evidence in memory at once."""


class Cases(NamedTuple):
    inputs: Inputs
    answer: Ints  # which candidate was right; CANDIDATES for "somewhere else"


def batches(log: Log, sample: Sample, size: int) -> Iterator[Cases]:
    """The sample's cases with their evidence, in order."""
    for start in range(0, len(sample.row), CHUNK):
        yield from _chunk(log, sample.take(slice(start, start + CHUNK)), size)


def _chunk(log: Log, sample: Sample, size: int) -> list[Cases]:
    queries, truth = log.ask_before(*sample), log.place[sample.row]

    def make(part: slice) -> Cases:
        evidence = gather(log, queries.take(part))
        right = evidence.place == truth[part, None]
        return Cases(Inputs.of(evidence), np.where(right.any(axis=1), right.argmax(axis=1), CANDIDATES))

    return list(in_batches(make, len(truth), size))
