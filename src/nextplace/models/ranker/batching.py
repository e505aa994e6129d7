"""Queries in batches of neighbours, who read the same parts of the log and so find them in the cache."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextplace.log import Queries
from nextplace.log.quadtree import cell_of, z_order
from nextplace.util.arrays import Ints
from nextplace.util.compiled import in_batches

BATCH = 128


def by_neighbourhood(
    work: Callable[[Ints], Sequence[NDArray[Any]]], queries: Queries, description: str, size: int = BATCH
) -> Sequence[NDArray[Any]]:
    """`work` gives arrays for the queries at some positions. Returns those of all, in the queries' order."""
    if queries.size <= size:
        return work(np.arange(queries.size))
    key, seen = np.zeros(queries.size, np.int64), queries.stop > queries.start
    last = queries.stop[seen] - 1
    key[seen] = z_order(*cell_of(*np.nan_to_num([queries.history.lat[last], queries.history.lon[last]])))
    order = np.argsort(key, kind="stable")
    parts = in_batches(lambda batch: work(order[batch]), queries.size, size, description)
    back = np.argsort(order)
    return [np.concatenate(column)[back] for column in zip(*parts, strict=True)]
