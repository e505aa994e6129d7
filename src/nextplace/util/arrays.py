"""Array types and the few array idioms that several modules share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
Texts = NDArray[np.object_]
Arrays = dict[str, NDArray[Any]]

UNKNOWN = -1
"""The code of a user, place or category that is missing or not known."""


def spans(starts: Ints, sizes: Ints) -> Ints:
    """The ranges `start .. start + size`, end to end."""
    ends = np.cumsum(sizes)
    indices: Ints = np.repeat(starts - (ends - sizes), sizes) + np.arange(ends[-1] if len(ends) else 0)
    return indices


def grouped(keys: Ints) -> Ints:
    """A stable argsort of non-negative 32-bit keys. Sorting them packed with their positions is faster."""
    packed = keys.astype(np.int64) << 32 | np.arange(len(keys))
    packed.sort()
    packed &= 0xFFFFFFFF
    return packed


def renumbering(kept: Bools) -> Ints:
    """Old code -> new code once the others are removed. Index it with UNKNOWN and get UNKNOWN."""
    return np.append(np.where(kept, np.cumsum(kept) - 1, UNKNOWN), UNKNOWN).astype(np.int32)


def extended(array: NDArray[Any], size: int, fill: Any = 0) -> NDArray[Any]:
    """The array with room for `size` entries. Room grows by half, so appending is amortised O(1)."""
    if size <= len(array):
        return array
    larger = np.zeros((size + size // 2, *array.shape[1:]), array.dtype)  # untouched zeros take no memory
    if fill != 0:
        larger[len(array) :] = fill
    larger[: len(array)] = array
    return larger
