"""Candidates and evidence from friends, companions and people with the same haunts."""

import math

from nextplace.log.index import Index
from nextplace.log.postings import first_at_least, visible
from nextplace.log.stamps import ROW_BITS, ROW_MASK
from nextplace.models.ranker.columns import C
from nextplace.models.ranker.evidence.moment import Moment
from nextplace.models.ranker.evidence.similarity import bell, fading
from nextplace.models.ranker.evidence.workspace import (
    COMPANION,
    FRIEND,
    PEOPLE_FOLLOWED,
    SIMILAR,
    VISITS_FOLLOWED,
    Pool,
    Steps,
    Trails,
)
from nextplace.util.arrays import UNKNOWN
from nextplace.util.compiled import subroutine
from nextplace.util.sum_table import SumTable, slot_for, used
from nextplace.util.top_k import TopK, select
from nextplace.util.units import DAY, HOUR, MINUTE

STEPS_COMPARED, VISITORS_EACH_SIDE = 64, 4
STRANGERS_MET = STEPS_COMPARED * 2 * VISITORS_EACH_SIDE
SOCIAL_PLACES = PEOPLE_FOLLOWED * VISITS_FOLLOWED


@subroutine
def weigh_people(index: Index, moment: Moment, pool: Pool, steps: Steps, people: SumTable) -> None:
    """Find the user's friends, and whoever checked in just before or after them at their recent places."""
    stamps = index.by_place.stamps
    if moment.user != UNKNOWN:
        first = index.friends.start[moment.user]
        for at in range(first, first + index.friends.size[moment.user]):
            people.sums[FRIEND, slot_for(people, index.friends.stamps[at])] = 1
    for step in range(max(moment.steps - STEPS_COMPARED, 0), moment.steps):
        slot, time = steps.slot[step], int(moment.last_time - steps.age[step])
        visits = pool.popularity[slot]
        if not visits:
            continue
        start = index.by_place.start[pool.table.code[slot]]
        middle = first_at_least(stamps, start, start + visits, time << ROW_BITS)
        recent = 0.15 + fading(float(moment.steps - 1 - step), 5.0)
        rarity = recent / math.sqrt(pool.table.sums[C.VISITS, slot] * (visits + 4))
        for at in range(
            max(start, middle - VISITORS_EACH_SIDE), min(start + visits, middle + VISITORS_EACH_SIDE)
        ):
            other = int(index.user[stamps[at] & ROW_MASK])
            person, counts = slot_for(people, other), other != moment.user
            together = bell(float((stamps[at] >> ROW_BITS) - time), 30.0 * MINUTE)
            people.sums[COMPANION, person] += counts * recent * together
            people.sums[SIMILAR, person] += counts * rarity


@subroutine
def tally_people(
    index: Index, moment: Moment, people: SumTable, top: TopK, trails: Trails, table: SumTable
) -> None:
    """The latest check-ins of the people who matter most."""
    sums, visits = table.sums, index.by_user
    for person in range(used(people)):
        weight = float(people.sums[COMPANION, person] + people.sums[SIMILAR, person])
        if people.sums[FRIEND, person]:
            start, stop = visible(visits, people.code[person], moment.as_of)
            idle = moment.focus - (visits.stamps[max(stop - 1, 0)] >> ROW_BITS)
            weight = (stop > start) * (3 * weight + 0.1 + 0.3 * fading(idle, 1.0 * DAY))
        top.keys[person] = weight

    # Short loops wait for their memory all at once.
    followed, count = select(top, used(people), PEOPLE_FOLLOWED), 0
    for i in range(followed):
        start, stop = visible(visits, people.code[top.chosen[i]], moment.as_of)
        for at in range(max(start, stop - VISITS_FOLLOWED), stop):
            trails.stamp[count] = visits.stamps[at]
            count += 1
        trails.stop[i] = count
    for visit in range(count):
        trails.slot[visit] = index.place[trails.stamp[visit] & ROW_MASK]
    for visit in range(count):
        trails.slot[visit] = slot_for(table, trails.slot[visit])

    start = 0
    for i in range(followed):
        person, stop = top.chosen[i], trails.stop[i]
        friend, companion = people.sums[FRIEND, person], people.sums[COMPANION, person]
        similar = people.sums[SIMILAR, person]
        for visit in range(start, stop):
            time, slot = trails.stamp[visit] >> ROW_BITS, trails.slot[visit]
            now = fading(moment.focus - time, 1.0 * HOUR) * (1.0 if visit == stop - 1 else 0.4)
            sums[C.FRIENDS, slot] += friend
            sums[C.FRIENDS_NOW, slot] += friend * now
            sums[C.COMPANIONS, slot] += companion
            sums[C.COMPANIONS_NOW, slot] += 4 * companion * now
            sums[C.COMPANIONS_AHEAD, slot] += (companion + 0.1 * friend) * now * (time > moment.last_time)
            sums[C.SIMILAR, slot] += similar
        start = stop
