"""What is known of each candidate: its position, the user's dealings with it, its category."""

import numpy as np

from nextplace.log import Visits
from nextplace.log.index import Index
from nextplace.log.postings import visible
from nextplace.models.ranker.columns import TALLIES, C, Stage
from nextplace.models.ranker.evidence.history import OwnPlaces
from nextplace.models.ranker.evidence.moment import Moment
from nextplace.models.ranker.evidence.similarity import spanned
from nextplace.models.ranker.evidence.workspace import Workspace
from nextplace.util.arrays import UNKNOWN, Floats, Ints
from nextplace.util.compiled import subroutine
from nextplace.util.hash_table import NO_SLOT, find, used
from nextplace.util.units import DAY, HOUR

CATEGORY_COLUMNS = np.array([column for column in C if column.stage is Stage.BY_CATEGORY])


@subroutine
def look_up(index: Index, foreign_points: Floats, moment: Moment, work: Workspace, first: int) -> None:
    """Note the position and visit count of the pool's places, from this slot on."""
    for slot in range(first, used(work.pool)):
        place = work.pool.code[slot]
        known = place < index.places
        start, stop = visible(index.by_place, place, moment.as_of) if known else (0, 0)
        work.popularity[slot] = stop - start
        for axis in range(3):
            work.point[slot, axis] = (
                index.cells.point[place, axis] if known else foreign_points[place - index.places, axis]
            )


@subroutine
def visits_by_others(moment: Moment, work: Workspace, slot: int) -> float:
    return float(max(work.popularity[slot] - work.pool.sums[slot, C.VISITS] * (moment.user != UNKNOWN), 0))


@subroutine
def copy_tallies(work: Workspace, slots: Ints, rows: Floats) -> None:
    for i in range(len(slots)):
        for column in range(TALLIES):
            rows[i, column] = work.pool.sums[slots[i], column]


@subroutine
def describe_acquaintance(
    history: Visits, moment: Moment, work: Workspace, own: OwnPlaces, slots: Ints, rows: Floats
) -> None:
    """When the user has been to each of their own places."""
    time = history.time[moment.start : moment.stop]
    for i in range(len(slots)):
        slot = slots[i]
        if slot < own.size:
            latest = work.own.latest[slot]
            rows[i, C.STEPS_SINCE] = moment.steps - latest
            rows[i, C.HOURS_SINCE] = spanned(moment.focus - time[latest], HOUR)
            rows[i, C.HOURS_BETWEEN] = spanned(time[latest] - time[work.own.second_latest[slot]], HOUR)
            rows[i, C.DAYS_KNOWN] = spanned(moment.last_time - time[work.own.first[slot]], DAY)
            rows[i, C.DAYS_VISITED], rows[i, C.IS_LAST] = work.own.days[slot], slot == own.last


@subroutine
def describe_categories(
    index: Index, history: Visits, moment: Moment, work: Workspace, own: OwnPlaces, slots: Ints, rows: Floats
) -> None:
    for i in range(len(slots) if own.size else 0):
        if slots[i] < own.size:
            category = history.category[moment.start + work.own.latest[slots[i]]]
        else:
            category = index.category[work.pool.code[slots[i]]]
        found = NO_SLOT if category == UNKNOWN else find(work.categories, int(category))
        if found != NO_SLOT:
            rows[i, C.SAME_CATEGORY] = category == history.category[moment.stop - 1]
            for column in CATEGORY_COLUMNS:
                rows[i, column] = work.categories.sums[found, column]
