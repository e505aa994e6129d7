"""The user's history, laid out for the tallies: a slot for each place, and a weight for each step."""

import math
from typing import NamedTuple

from nextplace.log import Visits
from nextplace.models.ranker.columns import C
from nextplace.models.ranker.evidence.moment import Moment
from nextplace.models.ranker.evidence.similarity import day_number, hour_of_week, weekday
from nextplace.models.ranker.evidence.workspace import Steps, Workspace
from nextplace.util.compiled import subroutine
from nextplace.util.hash_table import NO_SLOT, slot_for, used
from nextplace.util.units import DAY, HOUR, WEEK

DETAILED_STEPS = 1000
"""Older check-ins are only counted."""
SAME_DAY = 12 * HOUR
RECENT_STEPS = 20


class OwnPlaces(NamedTuple):
    """They fill the first `size` slots of the pool. A slot that the history is too short for is NO_SLOT."""

    size: int
    last: int
    previous: int
    usual: int


@subroutine
def list_own_places(history: Visits, moment: Moment, work: Workspace) -> None:
    """Give each of the user's places a slot, and note when it was visited."""
    pool, own, time = work.pool, work.own, history.time[moment.start : moment.stop]
    for step in range(len(time)):
        fresh = used(pool)
        slot = slot_for(pool, int(history.place[moment.start + step]))
        if slot == fresh:
            own.first[slot], own.latest[slot], own.days[slot] = step, step, 1
        absence = time[step] - time[own.latest[slot]]
        work.steps.slot[step], work.steps.absence[step] = slot, -1 if slot == fresh else absence
        own.days[slot] += absence > SAME_DAY
        own.second_latest[slot], own.latest[slot] = own.latest[slot], step
        pool.sums[slot, C.VISITS] += 1


@subroutine
def weigh_steps(history: Visits, moment: Moment, steps: Steps) -> None:
    """Half of a step's weight fades with time and half with steps, so it suits the busy and the idle."""
    for step in range(first_detailed(moment), moment.steps):
        time = history.time[moment.start + step]
        age, back = float(moment.last_time - time), float(moment.steps - 1 - step)
        clock = time + 60 * int(history.offset[moment.start + step])
        steps.recent[step] = 0.5 * WEEK / (WEEK + age) + 0.5 * RECENT_STEPS / (RECENT_STEPS + back)
        steps.time_of_day[step], steps.day[step] = clock % DAY, day_number(clock)
        steps.weekday[step], steps.hour_of_week[step] = weekday(clock), hour_of_week(clock)


@subroutine
def first_detailed(moment: Moment) -> int:
    return max(0, moment.steps - DETAILED_STEPS)


@subroutine
def slot_back(moment: Moment, steps: Steps, back: int) -> int:
    """The slot of the place visited this many steps before the last."""
    return int(steps.slot[moment.steps - 1 - back]) if back < moment.steps else NO_SLOT


@subroutine
def own_places(moment: Moment, work: Workspace) -> OwnPlaces:
    """The usual place is the one visited most of late, among those with a position."""
    usual, most = 0, -1.0
    for slot in range(used(work.pool)):
        visits = work.pool.sums[slot, C.VISITS_MONTH] + work.pool.sums[slot, C.VISITS_MANY_STEPS]
        if visits > most and not math.isnan(work.point[slot, 0]):
            usual, most = slot, visits
    return OwnPlaces(
        used(work.pool), slot_back(moment, work.steps, 0), slot_back(moment, work.steps, 1), usual
    )
