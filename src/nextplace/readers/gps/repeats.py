"""Rows that tell of a visit again: those of a polled log, and those that were sent before."""

import numpy as np
import pyarrow as pa

from nextplace.data.checkins import Checkins, time_order
from nextplace.data.pending import Pending
from nextplace.data.places import coded, numbered
from nextplace.errors import spelled
from nextplace.readers.audit import Audit
from nextplace.readers.rows import FIX, Rows, taken
from nextplace.readers.values import positions_in
from nextplace.util.arrays import UNKNOWN, Bools, grouped

OLD = "no later than the user's last row"
MERGED = "a repeat of the place before, merged into its visit"
_POLLED_SECONDS = 1800


def merge_polls(rows: Rows, minutes: float, before: Pending, audit: Audit) -> tuple[Rows, Pending]:
    """Less each row that repeats its user's last place within `minutes`; and those users' new state."""
    polls = np.flatnonzero(rows["kind"] != FIX)
    if not len(polls):
        return rows, Pending.empty()
    polls = polls[time_order(rows["time"][polls])]
    user, users = coded(rows["user"].take(polls))
    after = before.of(users)
    last_time, last_place = after.state["poll_time"], after.state["poll_place"]
    order = grouped(user)
    polls, user, time = polls[order], user[order], rows["time"][polls[order]]

    is_old = (time <= last_time[user]) | np.append(False, (np.diff(user) == 0) & (np.diff(time) == 0))
    old, repeat = np.zeros((2, len(rows["time"])), bool)
    old[polls[is_old]] = True
    count_old(rows, old, before, "poll_time", audit)
    polls, user, time = polls[~is_old], user[~is_old], time[~is_old]

    place, ids = numbered(rows["place"])
    place, first, last = place[polls], np.diff(user, prepend=-1) != 0, np.diff(user, append=-1) != 0
    known_place = positions_in(pa.array(last_place, pa.string()), ids)
    previous_place = np.where(first, known_place[user], np.roll(place, 1))
    previous_time = np.where(first, last_time[user], np.roll(time, 1))
    repeat[polls] = (place == previous_place) & (time - previous_time <= 60 * minutes)
    audit.count(rows, MERGED, repeat)
    last_time[user[last]], last_place[user[last]] = time[last], np.asarray(ids.take(place[last]))

    if "duration" in rows:  # a first row's end is not the visit's
        rows = rows | {"duration": np.full(len(old), UNKNOWN, np.int32)}
    return taken(rows, ~old & ~repeat), after


def count_old(rows: Rows, old: Bools, before: Pending, last: str, audit: Audit) -> None:
    """Record the rows that came too late for their user's state, whose array `last` holds its time."""
    audit.count(rows, OLD, old)
    if old.any() and len(before):
        user, users = coded(rows["user"].filter(old))
        if resent := (rows["time"][old] <= before.of(users).state[last][user]).sum():
            audit.notes.append(
                f"Skipped {resent:,} rows that are no later than the last that the model has of their user. "
                "To add earlier ones, fit again with all the rows."
            )


def suggestion(checkins: Checkins) -> list[str]:
    """A note, if most rows repeat their user's last place within minutes."""
    previous = checkins.previous_rows()
    gap = checkins.time - checkins.time[previous]
    repeats = (
        (previous >= 0) & (checkins.place_code == checkins.place_code[previous]) & (gap <= _POLLED_SECONDS)
    )
    if 2 * repeats.sum() <= len(checkins):
        return []
    minutes = 5 * max(1, int(np.ceil(3 * np.median(gap[repeats]) / 300)))  # so that two polls may be missed
    option = spelled(f"merge_minutes={minutes}", f"--merge-minutes {minutes}")
    return [
        f"{repeats.mean():.0%} of rows repeat the user's last place within minutes, as in a polled log. "
        f"To make each run one visit, pass {option}."
    ]
