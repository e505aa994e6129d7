"""`expire` and its options, checked once for the library, the command and the service."""

import time
from functools import partial
from typing import Any

import numpy as np

from nextplace.data.places import ALWAYS
from nextplace.errors import NextplaceError
from nextplace.predictor.changes import in_all
from nextplace.predictor.options import option, seconds_in, wall_clock
from nextplace.predictor.question_times import GivenTimes
from nextplace.predictor.removals import Removed
from nextplace.predictor.shards import Shards
from nextplace.predictor.store import WorkingCopy


def expire(shards: Shards, before: Any, older_than: Any) -> Removed:
    """An age that would empty the model was likelier meant from the log's end, and cannot be undone."""
    limit, local = _cutoff(before, older_than)
    if before is None and (latest := shards.latest()) is not None and latest < limit:
        raise NextplaceError(
            f"{option('older_than')} counts back from the wall clock, and the latest check-in is from "
            f"{np.datetime64(latest, 's').astype('M8[D]')}, so it would remove them all. Nothing "
            f"was removed. If you mean that, give {option('before')} {np.datetime64(limit, 's')}Z."
        )
    return in_all(shards.remove_everywhere(partial(WorkingCopy.expire, before=limit, local=local)))


def _cutoff(before: Any, older_than: Any) -> tuple[int, bool]:
    """Seconds since 1970, and whether they are a reading of each row's own clock."""
    if (before is None) == (older_than is None):
        raise NextplaceError(f"Give one of {option('before')} and {option('older_than')}.")
    if before is None:
        return int(max(time.time() - seconds_in(older_than, "older_than", "400d"), ALWAYS)), False
    (seconds,), (local,) = GivenTimes.of(before, wall_clock())
    return int(seconds), bool(local)
