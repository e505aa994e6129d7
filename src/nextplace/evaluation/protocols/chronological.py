"""One cut through the log: what came before it trains, and every row after it is a case."""

from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from nextplace.data.checkins import Checkins
from nextplace.errors import NextplaceError, spelled
from nextplace.evaluation.split import Split
from nextplace.models.contract import latest_share
from nextplace.readers import parse_time
from nextplace.util.arrays import Ints

TRAIN, VALIDATION, TEST = range(3)
PARTS = {"train": TRAIN, "val": VALIDATION, "valid": VALIDATION, "validation": VALIDATION, "test": TEST}
COLUMN = "split"


def cut(checkins: Checkins, test_from: Any = None) -> Split:
    """The test part is the last fifth of the rows, those from a time on, or those that COLUMN marks.

    New users and new places stay in.
    """
    size, notes = len(checkins), tuple[str, ...]()
    if is_column(test_from):
        part = labelled_parts(checkins)
        notes = order_notes(checkins, part)
    else:
        known = size * 4 // 5 if test_from is None else _rows_before(checkins, parse_time(test_from))
        part = np.where(np.arange(size) < known, TRAIN, TEST)
    if VALIDATION not in part:
        train = np.flatnonzero(part == TRAIN)
        part[train[latest_share(len(train))]] = VALIDATION
    cases = np.flatnonzero(part == TEST)
    return Split(checkins, part == TRAIN, part == VALIDATION, np.ones(size, bool), cases, notes=notes)


def is_column(test_from: Any) -> bool:
    return isinstance(test_from, str) and test_from == COLUMN


def labelled_parts(checkins: Checkins) -> Ints:
    """Each row's part, as the file's own column has it."""
    if COLUMN not in checkins.labels:
        raise NextplaceError(
            f"The log has no {COLUMN} column. Give {spelled('test_from', '--test-from')} a time instead."
        )
    labels = checkins.labels[COLUMN]
    names = [*(str(name).lower() for name in labels.categories), ""]
    part = np.array([PARTS.get(name, -1) for name in names])[labels.codes]
    if (part < 0).any():
        found = names[labels.codes[np.argmin(part)]]
        raise NextplaceError(f"The split column holds {found!r}. Its values must be: {', '.join(PARTS)}.")
    return np.asarray(part)


def order_notes(checkins: Checkins, part: Ints) -> tuple[str, ...]:
    if checkins.time[part != TEST].max(initial=0) > checkins.time[part == TEST].min(initial=2**62):
        return ("The file's split is not by time, so weights see visits later than some cases.",)
    return ()


def _rows_before(checkins: Checkins, time: datetime) -> int:
    """A time with no zone is read on the clock that most check-ins keep, daylight saving included."""
    epoch = datetime(1970, 1, 1, tzinfo=UTC)
    seconds = (time.replace(tzinfo=time.tzinfo or UTC) - epoch) // timedelta(seconds=1)
    if time.tzinfo is None:
        offset = checkins.offset.astype(np.int64)
        offsets, counts = np.unique(offset, return_counts=True)
        usual = offsets[counts.argmax()]
        later = (abs(offset - usual) <= 60) & (checkins.time + 60 * offset >= seconds)
        seconds -= 60 * int(offset[later.argmax()] if later.any() else usual)
    known = int(np.searchsorted(checkins.time, seconds))
    if not 0 < known < len(checkins):
        first, last = (f"{epoch + timedelta(seconds=int(t)):%Y-%m-%d %H:%M}" for t in checkins.time[[0, -1]])
        raise NextplaceError(
            f"{spelled('test_from', '--test-from')} leaves nothing to {'test' if known else 'train on'}. "
            f"Give a time within the log, which runs from {first} to {last} UTC."
        )
    return known
