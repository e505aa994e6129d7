"""`expire` and its options, checked once for the library, the command and the service."""

import re
import time
from datetime import timedelta
from typing import Any

import numpy as np

from nextplace.data.places import ALWAYS
from nextplace.errors import NextplaceError
from nextplace.predictor.options import option, wall_clock
from nextplace.predictor.question_times import GivenTimes
from nextplace.predictor.removals import Removed
from nextplace.predictor.store import WorkingCopy

_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_WORDS = {"second": "s", "minute": "min", "hour": "h", "day": "d", "week": "w"}


def expire(working: WorkingCopy, before: Any, older_than: Any) -> Removed:
    """An age that would empty the model was likelier meant from the log's end, and cannot be undone."""
    limit, local = _cutoff(before, older_than)
    times = working.fitted.log.time
    if before is None and len(times) and times.max() < limit:
        raise NextplaceError(
            f"{option('older_than')} counts back from the wall clock, and the latest check-in is from "
            f"{np.datetime64(int(times.max()), 's').astype('M8[D]')}, so it would remove them all. Nothing "
            f"was removed. If you mean that, give {option('before')} {np.datetime64(limit, 's')}Z."
        )
    return working.expire(limit, local)


def _cutoff(before: Any, older_than: Any) -> tuple[int, bool]:
    """Seconds since 1970, and whether they are a reading of each row's own clock."""
    if (before is None) == (older_than is None):
        raise NextplaceError(f"Give one of {option('before')} and {option('older_than')}.")
    if before is None:
        return int(max(time.time() - seconds_in(older_than, "older_than"), ALWAYS)), False
    (seconds,), (local,) = GivenTimes.of(before, wall_clock())
    return int(seconds), bool(local)


def seconds_in(span: Any, name: str) -> float:
    """A bare number has no unit, and `m` could mean minutes or months, so both are refused."""
    if isinstance(span, timedelta) and span > timedelta():
        return span.total_seconds()
    if found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]+)", str(span).strip().lower()):
        unit = _WORDS.get(found[2].removesuffix("s"), found[2])
        if unit in _SECONDS and float(found[1]) > 0:
            return float(found[1]) * _SECONDS[unit]
    raise NextplaceError(
        f"{option(name)} takes a length of time above 0, in s, min, h, d or w, such as 400d, "
        f"not {str(span)[:80]!r}."
    )
