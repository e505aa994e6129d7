"""Candidates and evidence from where other people went."""

import math

from nextplace.log import Visits
from nextplace.log.index import Index
from nextplace.log.postings import PostingLists, visible
from nextplace.log.stamps import ROW_BITS, ROW_MASK
from nextplace.models.ranker import workspace as w
from nextplace.models.ranker.columns import C
from nextplace.models.ranker.moment import Moment
from nextplace.models.ranker.nearby import nearest
from nextplace.models.ranker.similarity import DAY, HOUR, MINUTE, fading, gap_match, squared_km
from nextplace.models.ranker.workspace import NO_SLOT, Workspace, find, select, slot_for
from nextplace.util.arrays import UNKNOWN
from nextplace.util.compiled import subroutine

LAST_PLACE_VISITS = 160
EARLIER_PLACES, EARLIER_PLACE_VISITS = 3, 24
NEIGHBOURS, NEIGHBOURS_FOLLOWED, NEIGHBOUR_VISITS = 96, 12, 12
USUAL_NEIGHBOURS = 32
REGION_VISITS = 256
CROWD_PLACES = (
    4 * LAST_PLACE_VISITS
    + EARLIER_PLACES * EARLIER_PLACE_VISITS
    + NEIGHBOURS
    + NEIGHBOURS_FOLLOWED * NEIGHBOUR_VISITS
    + USUAL_NEIGHBOURS
    + 2 * REGION_VISITS
)
"""The most places that this module adds to the pool."""


@subroutine
def tally_paths(index: Index, history: Visits, moment: Moment, work: Workspace) -> None:
    """Where others went before and after the user's latest places."""
    pool, sums = work.pool, work.pool.sums
    last = int(history.place[moment.stop - 1])
    previous = history.place[moment.stop - 2] if moment.stop - moment.start > 1 else UNKNOWN
    start, stop = visible(index.by_place, last, moment.as_of) if last < index.places else (0, 0)
    for at in range(max(start, stop - LAST_PLACE_VISITS), stop):
        stamp = index.by_place.stamps[at]
        row, time = stamp & ROW_MASK, stamp >> ROW_BITS
        if index.user[row] == moment.user:
            continue
        before, same_way = index.preceding[row], False
        if before < moment.as_of:
            came_from = int(index.place[before & ROW_MASK])
            same_way = came_from == previous
            sums[slot_for(pool, came_from), C.CROWD_MOVES_BACK] += _unbroken(time - (before >> ROW_BITS))
        for ahead in range(3):
            stamp = index.following[stamp & ROW_MASK]
            if stamp >= moment.as_of:
                break
            place, gap = int(index.place[stamp & ROW_MASK]), (stamp >> ROW_BITS) - time
            if ahead > 0 and gap > DAY:
                break
            slot, unbroken = slot_for(pool, place), _unbroken(gap)
            if ahead > 0:
                sums[slot, C.CROWD_MOVES_LATER] += unbroken / ahead
                continue
            sums[slot, C.CROWD_MOVES] += 1
            sums[slot, C.CROWD_MOVES_GAP] += gap_match(float(gap), moment.gap)
            sums[slot, C.CROWD_MOVES_RECENT] += unbroken * fading(float(moment.clock - time), 7.0 * DAY)
            sums[slot, C.CROWD_MOVES_SECOND_ORDER] += unbroken * same_way
            person = find(work.people, int(index.user[row]))
            if person != NO_SLOT:
                likeness = work.people.sums[person, w.SIMILAR] + work.people.sums[person, w.FRIEND]
                sums[slot, C.CROWD_MOVES_BY_SIMILAR] += unbroken * likeness
            if index.category[place] != UNKNOWN:
                work.kinds.sums[slot_for(work.kinds, int(index.category[place])), w.KIND_CROWD_MOVES] += (
                    unbroken
                )

    for step in range(max(moment.start, moment.stop - 1 - EARLIER_PLACES), moment.stop - 1):
        weight = 0.2 + fading(float(moment.last_time - history.time[step]), 12.0 * HOUR)
        place = int(history.place[step])
        _follow(index, moment, work, place, EARLIER_PLACE_VISITS, C.CROWD_MOVES_FROM_EARLIER.value, weight)


@subroutine
def tally_surroundings(
    index: Index, history: Visits, moment: Moment, work: Workspace, slot: int, is_last: bool
) -> int:
    """Add the places around one of the user's own, and where others went from those. Returns its region."""
    step = work.own[slot, w.LATEST_STEP]
    if math.isnan(history.lat[step]):
        return UNKNOWN
    wanted = NEIGHBOURS if is_last else USUAL_NEIGHBOURS
    found = nearest(index, work, slot, history.lat[step], history.lon[step], wanted, moment.as_of)
    for i in range(found):
        place = work.chosen[i]
        slot_for(work.pool, place)
        squared = squared_km(index.cells.point, place, work.point, slot)
        work.items[i], work.keys[i] = (
            place,
            w.untied(1 / (1 + math.sqrt(squared) / 0.3), index.tiebreak[place]),
        )
    if is_last:
        _rank_new_neighbours(work, found)
    region, closest = UNKNOWN, 0.0
    for i in range(select(work.keys, work.spare, found, NEIGHBOURS_FOLLOWED, work.chosen)):
        place, closeness = work.items[work.chosen[i]], work.keys[work.chosen[i]]
        if closeness > closest:
            region, closest = int(index.cells.region[place]), closeness
        if is_last and place != history.place[step]:
            _follow(index, moment, work, place, NEIGHBOUR_VISITS, C.CROWD_MOVES_FROM_NEARBY.value, closeness)
    return region


@subroutine
def tally_latest(index: Index, moment: Moment, work: Workspace, lists: PostingLists, key: int) -> None:
    """The places of the latest check-ins in a region, or in the whole log."""
    start, stop = visible(lists, key, moment.as_of)
    for at in range(max(start, stop - REGION_VISITS), stop):
        row = lists.stamps[at] & ROW_MASK
        slot = slot_for(work.pool, int(index.place[row]))
        if index.user[row] != moment.user:
            age = float(moment.now - (lists.stamps[at] >> ROW_BITS))
            work.pool.sums[slot, C.REGION_SHARE] += 1
            work.pool.sums[slot, C.REGION_MINUTES] += fading(age, 10.0 * MINUTE)


@subroutine
def _rank_new_neighbours(work: Workspace, found: int) -> None:
    """Rank matters where distance does not: in a suburb, the nearest place may be a mile off."""
    sums = work.pool.sums
    for i in range(found):
        work.spare[i] = work.keys[i] * (sums[find(work.pool, work.items[i]), C.VISITS] == 0)
    for i in range(found):
        rank = 0
        for other in range(found):
            rank += work.spare[other] >= work.spare[i]
        if work.spare[i]:
            sums[find(work.pool, work.items[i]), C.NEAREST_NEW] = 1 / rank


@subroutine
def _follow(
    index: Index, moment: Moment, work: Workspace, place: int, visits: int, column: int, weight: float
) -> None:
    start, stop = visible(index.by_place, place, moment.as_of) if place < index.places else (0, 0)
    for at in range(max(start, stop - visits), stop):
        stamp = index.by_place.stamps[at]
        after = index.following[stamp & ROW_MASK]
        if after < moment.as_of and index.user[stamp & ROW_MASK] != moment.user:
            slot = slot_for(work.pool, int(index.place[after & ROW_MASK]))
            work.pool.sums[slot, column] += weight * _unbroken((after >> ROW_BITS) - (stamp >> ROW_BITS))


@subroutine
def _unbroken(gap: int) -> float:
    """Two check-ins days apart say little about a path between them."""
    return 0.05 + fading(float(gap), 12.0 * HOUR)
