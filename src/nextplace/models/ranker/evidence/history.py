"""The user's history, laid out for the tallies: a slot for each place, and the facts of each step."""

import math
from typing import NamedTuple

from nextplace.log import Visits
from nextplace.log.outages import Outages
from nextplace.models.ranker.columns import OWN_TALLIES, C
from nextplace.models.ranker.evidence.moment import Moment, gap_match
from nextplace.models.ranker.evidence.similarity import apart, hour_of_week, least, slots_km2, weekday
from nextplace.models.ranker.evidence.workspace import FIRST, LATEST, SECOND_LATEST, Pool, Steps
from nextplace.util.arrays import UNKNOWN, Floats
from nextplace.util.compiled import subroutine
from nextplace.util.sum_table import NO_SLOT, slot_for, used
from nextplace.util.units import DAY, MINUTE, WEEK

RECENT_STEPS = 20.0
WEIGHED = OWN_TALLIES[OWN_TALLIES != C.VISITS]


class OwnPlaces(NamedTuple):
    """They fill the first `size` slots of the pool. A slot that the history is too short for is NO_SLOT."""

    size: int
    last: int
    previous: int
    usual: int


@subroutine
def list_own_places(history: Visits, moment: Moment, pool: Pool, steps: Steps) -> None:
    """Give each of the user's places a slot, and note when it was visited."""
    table, visit, time = pool.table, pool.visit, history.time
    for at in range(moment.start, moment.stop):
        fresh = used(table)
        slot = slot_for(table, int(history.place[at]))
        first, before = (at, at) if slot == fresh else (visit[FIRST, slot], visit[LATEST, slot])
        visit[FIRST, slot], visit[SECOND_LATEST, slot], visit[LATEST, slot] = first, before, at
        table.sums[C.VISITS, slot] += 1
        step = max(at - moment.stop + moment.steps, 0)
        steps.slot[step], steps.absence[step] = slot, time[at] - time[before] - (slot == fresh)


@subroutine
def list_steps(history: Visits, outages: Outages, moment: Moment, pool: Pool, steps: Steps) -> None:
    outage, lost, last = moment.outages - 1, moment.lost, slot_back(moment, steps, 0)
    for step in range(moment.steps - 1, -1, -1):
        at = moment.stop - moment.steps + step
        time, before = history.time[at], max(at - 1, moment.start)
        while outage >= 0 and outages.start[outage] >= time:
            lost += outages.stop[outage] - outages.start[outage]
            outage -= 1
        gap, origin = float(time - history.time[before]), steps.slot[step - 1] if step else NO_SLOT
        steps.origin[step], steps.gap[step] = origin, gap if before < at else WEEK
        steps.age[step], steps.focus_age[step] = moment.last_time - time, moment.focus - time - lost
        steps.away[step] = moment.focus - moment.skipped - history.time[pool.visit[LATEST, steps.slot[step]]]
        steps.clock[step] = time + MINUTE * history.offset[at]
        steps.origin_clock[step] = time - gap + MINUTE * history.offset[before]
        steps.stayed[step] = moment.has_left * least(float(max(history.duration[before], 0)), gap)
        category = history.category[before]
        steps.from_category[step] = (category != UNKNOWN) & (category == history.category[moment.stop - 1])
        steps.origin_km2[step] = (origin != last) * slots_km2(pool.point, int(origin), last)


@subroutine
def weigh_steps(moment: Moment, steps: Steps) -> None:
    """Half of a step's weight fades with time and half with steps, so it suits the busy and the idle."""
    count, focus, wanted, silence = moment.steps, moment.focus + moment.offset, moment.gap, moment.silence
    for step in range(count):
        clock, back = steps.clock[step], float(count - 1 - step)
        steps.recent[step] = 0.5 * WEEK / (WEEK + steps.age[step]) + 0.5 * RECENT_STEPS / (
            RECENT_STEPS + back
        )
        steps.weekday[step], steps.hour_of_week[step] = weekday(clock), hour_of_week(clock)
        steps.off_hour[step] = apart(clock - focus, 1.0 * DAY)
        steps.like_gap[step] = gap_match(steps.gap[step], wanted, silence)


@subroutine
def slot_back(moment: Moment, steps: Steps, back: int) -> int:
    """The slot of the place visited this many steps before the last."""
    return int(steps.slot[moment.steps - 1 - back]) if back < moment.steps else NO_SLOT


@subroutine
def tally_steps(moment: Moment, steps: Steps, sums: Floats) -> None:
    """Add each step's weights to its place."""
    for step in range(moment.steps):
        slot = max(steps.slot[step], 0)  # spares a test for a negative index in every column
        for i in range(len(WEIGHED)):
            sums[WEIGHED[i], slot] += steps.weight[WEIGHED[i], step]


@subroutine
def own_places(moment: Moment, pool: Pool, steps: Steps) -> OwnPlaces:
    """The usual place is the one visited most of late, among those with a position."""
    sums, size = pool.table.sums, used(pool.table)
    usual, most = NO_SLOT, -1.0
    for slot in range(size):
        visits = sums[C.VISITS_MONTH, slot] + sums[C.VISITS_MANY_STEPS, slot]
        if visits > most and not math.isnan(pool.point[0, slot]):
            usual, most = slot, visits
    return OwnPlaces(size, slot_back(moment, steps, 0), slot_back(moment, steps, 1), usual)
