"""What is known of each candidate: its position, the user's dealings with it, its category."""

import numpy as np

from nextplace.log import Visits
from nextplace.log.postings import PostingLists, visible
from nextplace.models.ranker.columns import TALLIES, C
from nextplace.models.ranker.evidence.history import OwnPlaces
from nextplace.models.ranker.evidence.moment import Moment
from nextplace.models.ranker.evidence.similarity import spanned
from nextplace.models.ranker.evidence.workspace import FIRST, LATEST, SECOND_LATEST, Chosen, Pool
from nextplace.util.arrays import UNKNOWN, Floats, Ints
from nextplace.util.compiled import subroutine
from nextplace.util.sum_table import SumTable, find, slot_for, used
from nextplace.util.units import DAY, HOUR

BY_CATEGORY = np.array(
    [
        (C.CATEGORY_PLACES, C.VISITS),
        (C.CATEGORY_AT_HOUR, C.AT_HOUR),
        (C.CATEGORY_MOVES, C.MOVES_FROM_CATEGORY),
        (C.CATEGORY_TODAY, C.VISITS_TODAY),
    ]
)
"""Each is the sum of a tally over the user's places of a category. The first counts each place once."""


@subroutine
def look_up(
    by_place: PostingLists, points: Floats, foreign: Floats, known: int, as_of: int, pool: Pool, first: int
) -> None:
    """Note the position and visit count of the pool's places, from this slot on."""
    for slot in range(first, used(pool.table)):
        place = pool.table.code[slot]
        start, stop = visible(by_place, place, as_of) if place < known else (0, 0)
        pool.popularity[slot] = stop - start
        for axis in range(3):
            pool.point[axis, slot] = points[place, axis] if place < known else foreign[place - known, axis]


@subroutine
def visits_by_others(moment: Moment, pool: Pool, slot: int) -> float:
    return float(max(pool.popularity[slot] - pool.table.sums[C.VISITS, slot] * (moment.user != UNKNOWN), 0))


@subroutine
def tally_categories(category: Ints, pool: Pool, own: OwnPlaces, categories: SumTable) -> None:
    for slot in range(own.size):
        code = int(category[pool.visit[LATEST, slot]])
        if code != UNKNOWN:
            found = slot_for(categories, code)
            categories.sums[0, found] += 1
            for row in range(1, len(BY_CATEGORY)):
                categories.sums[row, found] += pool.table.sums[BY_CATEGORY[row, 1], slot]


@subroutine
def describe_places(
    history: Visits,
    category: Ints,
    categories: SumTable,
    moment: Moment,
    pool: Pool,
    own: OwnPlaces,
    chosen: Chosen,
    rows: Floats,
) -> None:
    time, visit = history.time, pool.visit
    for i in range(len(rows)):
        slot = max(chosen.slot[i], 0)  # spares a test for a negative index in every column
        for column in range(TALLIES):
            rows[i, column] = pool.table.sums[column, slot]
        rows[i, C.POPULARITY] = visits_by_others(moment, pool, slot)
        if slot < own.size:
            code, latest = history.category[visit[LATEST, slot]], float(time[visit[LATEST, slot]])
            rows[i, C.HOURS_SINCE] = spanned(moment.focus - moment.skipped - latest, 1.0 * HOUR)
            rows[i, C.HOURS_BETWEEN] = spanned(latest - time[visit[SECOND_LATEST, slot]], 1.0 * HOUR)
            rows[i, C.DAYS_KNOWN] = spanned(moment.last_time - time[visit[FIRST, slot]], 1.0 * DAY)
            rows[i, C.IS_LAST] = slot == own.last
        else:
            code = category[pool.table.code[slot]]
        found = find(categories, int(code))  # the last code is spare, and serves UNKNOWN
        for row in range(len(BY_CATEGORY)):
            rows[i, BY_CATEGORY[row, 0]] = categories.sums[row, found]
