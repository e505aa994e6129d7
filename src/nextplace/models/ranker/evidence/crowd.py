"""Candidates and evidence from where other people went."""

import math

from nextplace.log import Visits
from nextplace.log.index import Index
from nextplace.log.postings import PostingLists, visible
from nextplace.log.stamps import ROW_BITS, ROW_MASK
from nextplace.models.ranker.columns import C
from nextplace.models.ranker.evidence.history import OwnPlaces
from nextplace.models.ranker.evidence.moment import Moment, gap_match
from nextplace.models.ranker.evidence.nearby import nearest
from nextplace.models.ranker.evidence.similarity import fading, squared_km
from nextplace.models.ranker.evidence.workspace import FRIEND, SIMILAR, Workspace
from nextplace.util.arrays import UNKNOWN
from nextplace.util.compiled import subroutine
from nextplace.util.hash_table import NO_SLOT, find, slot_for
from nextplace.util.top_k import select, untied
from nextplace.util.units import DAY, HOUR, MINUTE

LAST_PLACE_VISITS = 160
EARLIER_PLACES, EARLIER_PLACE_VISITS = 3, 24
NEIGHBOURS, NEIGHBOURS_FOLLOWED, NEIGHBOUR_VISITS = 96, 12, 12
USUAL_NEIGHBOURS = 32
NEIGHBOUR_KM = 0.3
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
            sums[slot, C.CROWD_MOVES_GAP] += gap_match(float(gap), moment.gap, moment.silence)
            sums[slot, C.CROWD_MOVES_RECENT] += unbroken * fading(float(moment.clock - time), 7.0 * DAY)
            sums[slot, C.CROWD_MOVES_SECOND_ORDER] += unbroken * same_way
            person = find(work.people, int(index.user[row]))
            if person != NO_SLOT:
                likeness = work.people.sums[person, SIMILAR] + work.people.sums[person, FRIEND]
                sums[slot, C.CROWD_MOVES_BY_SIMILAR] += unbroken * likeness
            if index.category[place] != UNKNOWN:
                category = slot_for(work.categories, int(index.category[place]))
                work.categories.sums[category, C.CATEGORY_CROWD_MOVES] += unbroken

    for step in range(max(moment.start, moment.stop - 1 - EARLIER_PLACES), moment.stop - 1):
        weight = 0.2 + fading(float(moment.last_time - history.time[step]), 12.0 * HOUR)
        place = int(history.place[step])
        _follow(index, moment, work, place, EARLIER_PLACE_VISITS, C.CROWD_MOVES_FROM_EARLIER.value, weight)


@subroutine
def tally_neighbours(index: Index, history: Visits, moment: Moment, work: Workspace, own: OwnPlaces) -> int:
    """Add the places around the last one and the usual one. Returns the last one's region."""
    found = _add_neighbours(index, history, moment, work, own.last, NEIGHBOURS)
    neighbours, top = work.neighbours.place, work.top
    for i in range(found):
        km = math.sqrt(squared_km(index.cells.point, neighbours[i], work.point, own.last))
        top.keys[i] = untied(1 / (1 + km / NEIGHBOUR_KM), index.tiebreak[neighbours[i]])
    _rank_new_neighbours(work, found)
    region, closest = UNKNOWN, 0.0
    for i in range(select(top, found, NEIGHBOURS_FOLLOWED)):
        place, closeness = neighbours[top.chosen[i]], top.keys[top.chosen[i]]
        if closeness > closest:
            region, closest = int(index.cells.region[place]), closeness
        if place != work.pool.code[own.last]:
            _follow(index, moment, work, place, NEIGHBOUR_VISITS, C.CROWD_MOVES_FROM_NEARBY.value, closeness)
    _add_neighbours(index, history, moment, work, own.usual, USUAL_NEIGHBOURS)
    return region


@subroutine
def _add_neighbours(index: Index, history: Visits, moment: Moment, work: Workspace, slot: int, k: int) -> int:
    step = moment.start + work.own.latest[slot]
    if math.isnan(history.lat[step]):
        return 0
    found = nearest(index, work, slot, history.lat[step], history.lon[step], k, moment.as_of)
    for i in range(found):
        slot_for(work.pool, work.neighbours.place[i])
    return found


@subroutine
def tally_latest(index: Index, moment: Moment, work: Workspace, lists: PostingLists, key: int) -> None:
    """The places of the latest check-ins in a region, or in the whole log."""
    start, stop = visible(lists, key, moment.as_of)
    for at in range(max(start, stop - REGION_VISITS), stop):
        row = lists.stamps[at] & ROW_MASK
        slot = slot_for(work.pool, int(index.place[row]))
        if index.user[row] != moment.user:
            age = float(moment.focus - (lists.stamps[at] >> ROW_BITS))
            work.pool.sums[slot, C.REGION_SHARE] += 1
            work.pool.sums[slot, C.REGION_MINUTES] += fading(age, 10.0 * MINUTE)


@subroutine
def _rank_new_neighbours(work: Workspace, found: int) -> None:
    """Rank matters where distance does not: in a suburb, the nearest place may be a mile off."""
    sums, neighbours, closeness = work.pool.sums, work.neighbours.place, work.neighbours.closeness_if_new
    for i in range(found):
        closeness[i] = work.top.keys[i] * (sums[find(work.pool, neighbours[i]), C.VISITS] == 0)
    for i in range(found):
        rank = 0
        for other in range(found):
            rank += closeness[other] >= closeness[i]
        if closeness[i]:
            sums[find(work.pool, neighbours[i]), C.NEAREST_NEW] = 1 / rank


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
