"""What is known of each candidate as a place: the user's dealings with it, its record and its category."""

import numpy as np

from nextplace.log import Visits
from nextplace.log.index import Index
from nextplace.log.postings import visible
from nextplace.log.stamps import ROW_BITS, ROW_MASK
from nextplace.models.ranker.columns import TALLIES, C, Stage
from nextplace.models.ranker.evidence.history import OwnPlaces
from nextplace.models.ranker.evidence.moment import Moment
from nextplace.models.ranker.evidence.similarity import (
    DAY,
    HOUR,
    WEEK,
    apart,
    bell,
    fading,
    gap_match,
    nearness,
    spanned,
    squared_km,
)
from nextplace.models.ranker.evidence.workspace import FRIEND, SIMILAR, Workspace
from nextplace.util.arrays import UNKNOWN, Floats, Ints
from nextplace.util.compiled import subroutine
from nextplace.util.hash_table import NO_SLOT, find, used

RECORD_VISITS = 24
ARRIVAL_KM = 1.0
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
def describe_records(
    index: Index, moment: Moment, work: Workspace, own: OwnPlaces, slots: Ints, rows: Floats
) -> None:
    """What each place's latest visits by others say of it."""
    stamps, people = index.by_place.stamps, work.people
    focus_in_day, focus_in_week = moment.focus % DAY, moment.focus % WEEK
    for i in range(len(slots)):
        place, visits, row = work.pool.code[slots[i]], work.popularity[slots[i]], rows[i]
        if place >= index.places:
            continue
        start, seen, visitors = index.by_place.start[place], 0, 0
        for at in range(start + max(0, visits - RECORD_VISITS), start + visits):
            user, time = int(index.user[stamps[at] & ROW_MASK]), stamps[at] >> ROW_BITS
            if user == moment.user:
                continue
            seen, visitors = seen + 1, _with_visitor(work.visitors, visitors, user)
            row[C.DAYS_QUIET] = spanned(moment.clock - time, DAY)
            row[C.POPULARITY_NOW] += fading(float(moment.now - time), 2.0 * HOUR)
            row[C.POPULARITY_DAY] += fading(float(moment.clock - time), 2.0 * DAY)
            row[C.POPULARITY_MONTH] += fading(float(moment.clock - time), 40.0 * DAY)
            # A place has one time zone, so UTC serves as well as its clock.
            row[C.BUSY_AT_HOUR] += bell(apart(time % DAY, focus_in_day, DAY), 2.5 * HOUR)
            row[C.BUSY_ON_WEEKDAY] += bell(apart(time % WEEK, focus_in_week, WEEK), 8.0 * HOUR)
            before = index.preceding[stamps[at] & ROW_MASK]
            if before < moment.as_of:
                like_gap = gap_match(float(time - (before >> ROW_BITS)), moment.gap)
                row[C.ARRIVALS_AFTER_GAP] += like_gap
                if own.last != NO_SLOT:
                    squared = squared_km(
                        index.cells.point, index.place[before & ROW_MASK], work.point, own.last
                    )
                    row[C.ARRIVALS_FROM_NEARBY] += like_gap * nearness(squared, ARRIVAL_KM)
            person = find(people, user)
            if person != NO_SLOT:
                row[C.VISITED_BY_FRIENDS] += people.sums[person, FRIEND]
                row[C.VISITED_BY_SIMILAR] += people.sums[person, SIMILAR]
        row[C.POPULARITY], row[C.VISITORS] = visits_by_others(moment, work, slots[i]), visitors
        # Shares of the visits seen, pulled towards what a place with none would have.
        row[C.BUSY_AT_HOUR] = (row[C.BUSY_AT_HOUR] + 0.3) / (seen + 2)
        row[C.BUSY_ON_WEEKDAY] = (row[C.BUSY_ON_WEEKDAY] + 0.3) / (seen + 4)
        row[C.ARRIVALS_AFTER_GAP] = (row[C.ARRIVALS_AFTER_GAP] + 0.5) / (seen + 2)
        if visits:
            row[C.DAYS_OPEN] = spanned(moment.clock - (stamps[start] >> ROW_BITS), DAY)


@subroutine
def _with_visitor(visitors: Ints, count: int, user: int) -> int:
    """Add a user to the first `count` visitors, unless they are there. Returns the new count."""
    met = 0
    for i in range(count):
        met += visitors[i] == user
    visitors[count] = user
    return count + (met == 0)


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
