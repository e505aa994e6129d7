"""Candidates and evidence from friends, companions and people with the same haunts."""

import math

from nextplace.log import Visits
from nextplace.log.index import Index
from nextplace.log.postings import first_at_least, visible
from nextplace.log.stamps import ROW_BITS, ROW_MASK
from nextplace.models.ranker.columns import C
from nextplace.models.ranker.evidence.moment import Moment
from nextplace.models.ranker.evidence.similarity import bell, fading
from nextplace.models.ranker.evidence.workspace import COMPANION, FRIEND, SIMILAR, Workspace
from nextplace.util.arrays import UNKNOWN
from nextplace.util.compiled import subroutine
from nextplace.util.hash_table import slot_for, used
from nextplace.util.top_k import select
from nextplace.util.units import DAY, HOUR, MINUTE

STEPS_COMPARED, VISITORS_EACH_SIDE = 64, 4
STRANGERS_MET = STEPS_COMPARED * 2 * VISITORS_EACH_SIDE
PEOPLE_FOLLOWED, VISITS_FOLLOWED = 20, 24
SOCIAL_PLACES = PEOPLE_FOLLOWED * VISITS_FOLLOWED


@subroutine
def weigh_people(index: Index, history: Visits, moment: Moment, work: Workspace) -> None:
    """Find the user's friends, and whoever checked in just before or after them at their recent places."""
    people, visits = work.people, index.by_place
    if moment.user != UNKNOWN:
        first = index.friends.start[moment.user]
        for at in range(first, first + index.friends.size[moment.user]):
            people.sums[slot_for(people, index.friends.stamps[at]), FRIEND] = 1
    for step in range(max(moment.start, moment.stop - STEPS_COMPARED), moment.stop):
        place, time = int(history.place[step]), history.time[step]
        if place >= index.places:
            continue
        start, stop = visible(visits, place, moment.as_of)
        middle = first_at_least(visits.stamps, start, stop, time << ROW_BITS)
        recent = 0.15 + fading(float(moment.stop - 1 - step), 5.0)
        rarity = 1 / math.sqrt(
            work.pool.sums[work.steps.slot[step - moment.start], C.VISITS] * (stop - start + 4)
        )
        for at in range(max(start, middle - VISITORS_EACH_SIDE), min(stop, middle + VISITORS_EACH_SIDE)):
            other = int(index.user[visits.stamps[at] & ROW_MASK])
            if other != moment.user:
                person = slot_for(people, other)
                together = bell(float((visits.stamps[at] >> ROW_BITS) - time), 30.0 * MINUTE)
                people.sums[person, COMPANION] += recent * together
                people.sums[person, SIMILAR] += recent * rarity


@subroutine
def tally_people(index: Index, moment: Moment, work: Workspace) -> None:
    """The latest check-ins of the people who matter most."""
    people, sums, visits = work.people, work.pool.sums, index.by_user
    for person in range(used(people)):
        weight = people.sums[person, COMPANION] + people.sums[person, SIMILAR]
        if people.sums[person, FRIEND]:
            start, stop = visible(visits, people.code[person], moment.as_of)
            idle = float(moment.focus - (visits.stamps[max(stop - 1, 0)] >> ROW_BITS))
            weight = 3 * weight + 0.1 + 0.3 * fading(idle, 1.0 * DAY) if stop > start else 0
        work.top.keys[person] = weight

    for i in range(select(work.top, used(people), PEOPLE_FOLLOWED)):
        person = work.top.chosen[i]
        friend, companion = people.sums[person, FRIEND], people.sums[person, COMPANION]
        start, stop = visible(visits, people.code[person], moment.as_of)
        for at in range(max(start, stop - VISITS_FOLLOWED), stop):
            time = visits.stamps[at] >> ROW_BITS
            slot = slot_for(work.pool, int(index.place[visits.stamps[at] & ROW_MASK]))
            now = fading(float(moment.focus - time), 1.0 * HOUR) * (1.0 if at == stop - 1 else 0.4)
            minutes = fading(float(moment.focus - time), 5.0 * MINUTE)
            sums[slot, C.FRIENDS] += friend
            sums[slot, C.FRIENDS_MINUTES] += friend * minutes
            sums[slot, C.COMPANIONS_MINUTES] += 4 * companion * minutes
            sums[slot, C.FRIENDS_NOW] += friend * now
            sums[slot, C.FRIENDS_RECENT] += (
                friend * work.top.keys[person] * fading(float(moment.clock - time), 7.0 * DAY)
            )
            sums[slot, C.COMPANIONS] += companion
            sums[slot, C.COMPANIONS_NOW] += 4 * companion * now
            sums[slot, C.COMPANIONS_AHEAD] += (companion + 0.1 * friend) * now * (time > moment.last_time)
            if time > moment.last_time:
                sums[slot, C.FRIENDS_SINCE] += friend
                sums[slot, C.COMPANIONS_SINCE] += companion + people.sums[person, SIMILAR]
            sums[slot, C.SIMILAR] += people.sums[person, SIMILAR]
