"""Questions put at moments through the test period, whenever each user last checked in."""

from collections.abc import Iterator

import numpy as np
from pydantic import Field

from nextplace.errors import NextplaceError, spelled
from nextplace.evaluation.split import Split
from nextplace.log import Log
from nextplace.models.contract import Settings
from nextplace.models.forecasts import LONGEST_HORIZON
from nextplace.util.arrays import UNKNOWN, Ints
from nextplace.util.units import DAY, HOUR

FOLLOW_UP = 7 * DAY
"""What is left of the log after the last moment, for the answers to fall in."""


class AnytimeRules(Settings):
    moments: int = Field(20, ge=1, le=200)
    """How many evenly spaced moments to ask at."""
    active_days: float = Field(30, gt=0, le=1e5)
    """Ask about the users who checked in within this many days before a moment."""
    horizon_days: float = Field(7, ge=0.04, le=LONGEST_HORIZON / DAY)
    """How far ahead the tasks `horizon` and `footfall` look, to the nearest hour."""

    @property
    def horizon(self) -> int:
        return round(self.horizon_days * DAY / HOUR) * HOUR

    def refuse_horizon(self) -> None:
        if "horizon_days" in self.model_fields_set:
            raise NextplaceError(
                "horizon_days is for the tasks horizon and footfall. Leave it out, or give "
                + spelled('task="horizon".', "--task horizon.")
            )


def next_places(split: Split, rules: AnytimeRules) -> Split:
    """At each moment, every active user who checks in again is a case, and that check-in is its answer."""
    previous = split.checkins.previous_rows()
    answer = np.full(len(previous), UNKNOWN)  # by row: the same user's next, if it is a test row
    followed = split.cases[previous[split.cases] >= 0]
    answer[previous[followed]] = followed
    times = moments(split, rules)
    asked = [np.sort(answer[last]) for last in last_rows(split.log, times, rules)]
    cases, moment = np.concatenate(asked), np.repeat(times, [len(each) for each in asked])
    returns = cases != UNKNOWN
    if not returns.any():
        raise NextplaceError(
            f"No user who checked in within {rules.active_days:g} days before a moment checks in again. "
            "Give a longer log, or raise the setting active_days."
        )
    removed = {"would be a case, but the user does not check in again": int((~returns).sum())}
    return split.asking(cases[returns], moments=moment[returns], removed={**split.removed, **removed})


def moments(split: Split, rules: AnytimeRules, horizon: int = 0) -> Ints:
    """From the first test row to FOLLOW_UP before the end, or over a short test period's first third.

    They stop sooner where a horizon needs the room.
    """
    time = split.checkins.time
    first = int(time[split.cases[0]])
    if time[~split.test].max() > first:
        raise NextplaceError("anytime needs a test part that comes after all the other rows.")
    period = max(split.log.end - first, 0)
    last = first + max(period - max(min(FOLLOW_UP, period * 2 // 3), horizon), 0)
    return np.unique(np.linspace(first, last, rules.moments).astype(np.int64))


def last_rows(log: Log, times: Ints, rules: AnytimeRules) -> Iterator[Ints]:
    """For each moment in turn, the last row before it of every user who is active then. Rows are in order."""
    seen = 0
    last = np.full(len(log.users), UNKNOWN)
    for moment in times:
        start, stop = np.searchsorted(log.time, [moment - round(rules.active_days * DAY), moment])
        np.maximum.at(last, log.user[seen:stop], np.arange(seen, stop))
        seen = stop
        yield last[last >= start]
