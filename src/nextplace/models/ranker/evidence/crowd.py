"""Candidates and evidence from where other people went."""

import math

from nextplace.log import Visits
from nextplace.log.index import Index
from nextplace.log.postings import PostingLists, visible
from nextplace.log.stamps import ROW_BITS, ROW_MASK
from nextplace.models.ranker.columns import C
from nextplace.models.ranker.evidence.history import OwnPlaces
from nextplace.models.ranker.evidence.moment import Moment, gap_match
from nextplace.models.ranker.evidence.nearby import nearest, scan
from nextplace.models.ranker.evidence.similarity import fading
from nextplace.models.ranker.evidence.workspace import LATEST, NEIGHBOURS, Neighbours, Pool
from nextplace.util.arrays import UNKNOWN, Ints
from nextplace.util.compiled import subroutine
from nextplace.util.sum_table import SumTable, find, slot_for
from nextplace.util.top_k import TopK, select
from nextplace.util.units import DAY, HOUR

LAST_PLACE_VISITS = 160
EARLIER_PLACES, EARLIER_PLACE_VISITS = 3, 24
NEIGHBOURS_FOLLOWED, NEIGHBOUR_VISITS = 12, 12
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
def tally_paths(index: Index, history: Visits, moment: Moment, table: SumTable) -> None:
    """Where others went before and after the user's latest places."""
    sums, as_of, last = table.sums, moment.as_of, int(history.place[moment.stop - 1])
    previous = history.place[moment.stop - 2] if moment.steps > 1 else UNKNOWN
    start, stop = visible(index.by_place, last, as_of) if last < index.places else (0, 0)
    for at in range(max(start, stop - LAST_PLACE_VISITS), stop):
        stamp = index.by_place.stamps[at]
        row, time = stamp & ROW_MASK, stamp >> ROW_BITS
        if index.user[row] == moment.user:
            continue
        before, same_way = index.preceding[row], False
        if before < as_of:
            came_from = int(index.place[before & ROW_MASK])
            same_way = came_from == previous
            sums[C.CROWD_MOVES_BACK, slot_for(table, came_from)] += _unbroken(time - (before >> ROW_BITS))
        for ahead in range(3):
            stamp = index.following[stamp & ROW_MASK]
            gap = (stamp >> ROW_BITS) - time
            if stamp >= as_of or (ahead > 0 and gap > DAY):
                break
            slot, unbroken = slot_for(table, int(index.place[stamp & ROW_MASK])), _unbroken(gap)
            if ahead > 0:
                sums[C.CROWD_MOVES_LATER, slot] += unbroken / ahead
                continue
            sums[C.CROWD_MOVES, slot] += 1
            sums[C.CROWD_MOVES_GAP, slot] += gap_match(float(gap), moment.gap, moment.silence)
            sums[C.CROWD_MOVES_SECOND_ORDER, slot] += unbroken * same_way

    for at in range(max(moment.start, moment.stop - 1 - EARLIER_PLACES), moment.stop - 1):
        weight, place = 0.2 + fading(moment.last_time - history.time[at], 12.0 * HOUR), int(history.place[at])
        _follow(index, moment, table, place, EARLIER_PLACE_VISITS, C.CROWD_MOVES_FROM_EARLIER.value, weight)


@subroutine
def tally_neighbours(
    index: Index,
    history: Visits,
    moment: Moment,
    pool: Pool,
    own: OwnPlaces,
    top: TopK,
    neighbours: Neighbours,
) -> int:
    """Add the places around the usual one and the last one. Returns the last one's region."""
    table, found = pool.table, 0
    for slot, k in ((own.usual, USUAL_NEIGHBOURS), (own.last, NEIGHBOURS)):
        found = 0
        if not math.isnan(pool.point[0, slot]):
            at = pool.visit[LATEST, slot]
            count = scan(index, history.lat[at], history.lon[at], k + k // 2, moment.as_of, neighbours)
            found = nearest(index, pool.point, slot, count, k, top, neighbours)
        for i in range(found):
            slot_for(table, neighbours.place[i])
    _rank_new_neighbours(table, neighbours, found)
    for i in range(found):
        top.keys[i] = neighbours.closeness[i]
    region, closest = UNKNOWN, 0.0
    for i in range(select(top, found, NEIGHBOURS_FOLLOWED)):
        place, closeness = neighbours.place[top.chosen[i]], neighbours.closeness[top.chosen[i]]
        if closeness > closest:
            region, closest = int(index.cells.region[place]), closeness
        if place != table.code[own.last]:
            _follow(index, moment, table, place, NEIGHBOUR_VISITS, C.CROWD_MOVES_FROM_NEARBY.value, closeness)
    return region


@subroutine
def tally_latest(
    lists: PostingLists, key: int, user: Ints, place: Ints, moment: Moment, table: SumTable
) -> None:
    """The places of the latest check-ins in a region, or in the whole log."""
    start, stop = visible(lists, key, moment.as_of)
    for at in range(max(start, stop - REGION_VISITS), stop):
        row = lists.stamps[at] & ROW_MASK
        table.sums[C.REGION_SHARE, slot_for(table, int(place[row]))] += user[row] != moment.user


@subroutine
def _rank_new_neighbours(table: SumTable, neighbours: Neighbours, found: int) -> None:
    """Rank matters where distance does not: in a suburb, the nearest place may be a mile off."""
    closeness = neighbours.closeness_if_new
    for i in range(NEIGHBOURS):
        is_new = i < found and table.sums[C.VISITS, find(table, neighbours.place[i])] == 0
        closeness[i] = neighbours.closeness[i] * is_new
    for i in range(found):
        rank = 0
        for other in range(NEIGHBOURS):
            rank += closeness[other] >= closeness[i]
        table.sums[C.NEAREST_NEW, find(table, neighbours.place[i])] = (closeness[i] > 0) / rank


@subroutine
def _follow(
    index: Index, moment: Moment, table: SumTable, place: int, visits: int, column: int, weight: float
) -> None:
    start, stop = visible(index.by_place, place, moment.as_of) if place < index.places else (0, 0)
    for at in range(max(start, stop - visits), stop):
        stamp = index.by_place.stamps[at]
        after = index.following[stamp & ROW_MASK]
        if after < moment.as_of and index.user[stamp & ROW_MASK] != moment.user:
            slot = slot_for(table, int(index.place[after & ROW_MASK]))
            table.sums[column, slot] += weight * _unbroken((after >> ROW_BITS) - (stamp >> ROW_BITS))


@subroutine
def _unbroken(gap: int) -> float:
    """Two check-ins days apart say little about a path between them."""
    return 0.05 + fading(float(gap), 12.0 * HOUR)
