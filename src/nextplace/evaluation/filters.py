"""Filters that protocols share. Each records what it removed."""

import numpy as np

from nextplace.data.checkins import Checkins
from nextplace.util.arrays import Bools, Ints


def frequent(group: Ints, at_least: int) -> Bools:
    """Marks the rows whose group has this many rows."""
    return np.bincount(group)[group] >= at_least


def keep(checkins: Checkins, rows: Bools, reason: str, removed: dict[str, int]) -> Checkins:
    """Only the rows marked. The others are counted in `removed` under `reason`."""
    removed[reason] = removed.get(reason, 0) + int((~rows).sum())
    return checkins.select(rows)
