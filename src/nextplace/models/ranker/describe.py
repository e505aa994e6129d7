"""The evidence that is worked out only for the candidates chosen, and the facts about the query."""

import math

import numpy as np

from nextplace.log import Visits
from nextplace.log.index import Index
from nextplace.log.stamps import ROW_BITS, ROW_MASK
from nextplace.models.ranker import workspace as w
from nextplace.models.ranker.columns import QUERY_FACTS, TALLIES, C, Q
from nextplace.models.ranker.habits import slot_back
from nextplace.models.ranker.moment import Moment
from nextplace.models.ranker.similarity import (
    DAY,
    FAR_KM2,
    HOUR,
    WEEK,
    apart,
    bell,
    day_number,
    fading,
    gap_match,
    squared_km,
    weekday,
)
from nextplace.models.ranker.workspace import NO_SLOT, Workspace, find, select, used
from nextplace.util.arrays import UNKNOWN, Floats
from nextplace.util.compiled import subroutine

ANCHORS = 48
RECORD_VISITS = 24
LONGEST = 365.0 * DAY
"""Longer spans count as this, which keeps a far-off target time within what the scorer has seen."""


@subroutine
def describe_query(
    history: Visits, moment: Moment, work: Workspace, own_places: int, usual: int, query: Floats
) -> None:
    focus, left = moment.focus + moment.offset, moment.last_time + moment.offset
    turn = 2 * math.pi / DAY
    query[Q.TIME_KNOWN] = moment.gap >= 0
    query[Q.GAP_HOURS] = min(max(moment.gap, 0.0), LONGEST) / HOUR * 10
    query[Q.DAYS_AHEAD] = min(max(day_number(focus) - day_number(left), 0), 3)
    query[Q.HOUR_SINE], query[Q.HOUR_COSINE] = (
        math.exp(math.sin(focus % DAY * turn)),
        math.exp(math.cos(focus % DAY * turn)),
    )
    query[Q.LAST_HOUR_SINE] = math.exp(math.sin(left % DAY * turn))
    query[Q.LAST_HOUR_COSINE] = math.exp(math.cos(left % DAY * turn))
    query[Q.WEEKEND], query[Q.FRIDAY_OR_SATURDAY] = weekday(focus) >= 5, 4 <= weekday(focus) <= 5
    query[Q.PLACES], tried, logs = own_places, min(own_places, 30), 0.0
    for slot in range(own_places - tried, own_places):
        logs += math.log(
            max(work.popularity[slot] - work.pool.sums[slot, C.VISITS] * (moment.user != UNKNOWN), 0) + 1
        )
    query[Q.USUAL_POPULARITY] = math.exp(logs / (tried + 1))
    for slot in range(used(work.pool)):
        for column in range(TALLIES):
            query[QUERY_FACTS + column] += work.pool.sums[slot, column]
    last, previous = slot_back(moment, work, 0), slot_back(moment, work, 1)
    if last != NO_SLOT:
        query[Q.LAST_VISITS], query[Q.LAST_POPULARITY] = work.pool.sums[last, C.VISITS], work.popularity[last]
        query[Q.LAST_KM_FROM_USUAL] = _km(work.point, last, usual)
        query[Q.LOCATED] = not math.isnan(work.point[last, 0])
        query[Q.CATEGORISED] = history.category[moment.stop - 1] != UNKNOWN
    if previous != NO_SLOT:
        query[Q.PREVIOUS_GAP_HOURS] = min(moment.last_time - history.time[moment.stop - 2], LONGEST) / HOUR
        query[Q.PREVIOUS_KM] = _km(work.point, last, previous)


@subroutine
def choose_anchors(work: Workspace, own_places: int, usual: int) -> None:
    """Note the user's main places, relative to the usual one so that single precision is enough."""
    sums, anchors = work.pool.sums, work.anchors
    for slot in range(own_places):
        weight = sums[slot, C.VISITS_MANY_STEPS] + sums[slot, C.AT_PART_OF_DAY]
        work.keys[slot] = weight if squared_km(work.point, slot, work.point, usual) < FAR_KM2 else 0
    found = select(work.keys, work.spare, own_places, ANCHORS, work.chosen)
    for i in range(ANCHORS):
        slot = work.chosen[i] if i < found else 0
        for axis in range(3):
            anchors[axis, i] = work.point[slot, axis] - work.point[usual, axis] if i < found else 2e4
        anchors[3, i] = sums[slot, C.VISITS_MANY_STEPS] if i < found else 0
        anchors[5, i] = sums[slot, C.MOVES_FROM_NEARBY] if i < found else 0
        anchors[4, i] = sums[slot, C.AT_HOUR_AND_DAY_TYPE] if i < found else 0


@subroutine
def describe_acquaintance(history: Visits, moment: Moment, work: Workspace, slot: int, row: Floats) -> None:
    """When the user has been to one of their own places."""
    latest, own = history.time[work.own[slot, w.LATEST_STEP]], work.own
    row[C.STEPS_SINCE] = moment.stop - own[slot, w.LATEST_STEP]
    row[C.HOURS_SINCE] = min(moment.focus - latest, LONGEST) / HOUR
    row[C.HOURS_BETWEEN] = min(latest - history.time[own[slot, w.SECOND_LATEST_STEP]], LONGEST) / HOUR
    row[C.DAYS_KNOWN] = min(moment.last_time - history.time[own[slot, w.FIRST_STEP]], LONGEST) / DAY
    row[C.DAYS_VISITED] = own[slot, w.DAYS]
    row[C.IS_LAST] = own[slot, w.LATEST_STEP] == moment.stop - 1


@subroutine
def describe_record(
    index: Index, moment: Moment, work: Workspace, place: int, visits: int, row: Floats
) -> None:
    """What a place's latest visits by others say of it."""
    stamps, start = index.by_place.stamps, index.by_place.start[place]
    focus_in_day, focus_in_week = moment.focus % DAY, moment.focus % WEEK
    last = slot_back(moment, work, 0)
    seen = visitors = latest = 0
    now = day = month = hour = week = arrivals = from_nearby = friends = similar = 0.0
    for at in range(start + max(0, visits - RECORD_VISITS), start + visits):
        user, time = int(index.user[stamps[at] & ROW_MASK]), stamps[at] >> ROW_BITS
        if user == moment.user:
            continue
        seen, latest = seen + 1, time
        now += fading(float(moment.now - time), 2.0 * HOUR)
        day += fading(float(moment.clock - time), 2.0 * DAY)
        month += fading(float(moment.clock - time), 40.0 * DAY)
        # A place has one time zone, so UTC serves as well as its clock.
        hour += bell(apart(time % DAY, focus_in_day, DAY), 2.5 * HOUR)
        week += bell(apart(time % WEEK, focus_in_week, WEEK), 8.0 * HOUR)
        before = index.preceding[stamps[at] & ROW_MASK]
        if before < moment.as_of:
            alike = gap_match(float(time - (before >> ROW_BITS)), moment.gap)
            arrivals += alike
            if last != NO_SLOT:
                came_from = index.place[before & ROW_MASK]
                from_nearby += alike / (1 + squared_km(index.cells.point, came_from, work.point, last))
        met = 0
        for i in range(visitors):
            met += work.items[i] == user
        work.items[visitors] = user
        visitors += met == 0
        person = find(work.people, user)
        if person != NO_SLOT:
            friends += work.people.sums[person, w.FRIEND]
            similar += work.people.sums[person, w.SIMILAR]
    row[C.POPULARITY_NOW], row[C.POPULARITY_DAY], row[C.POPULARITY_MONTH] = now, day, month
    row[C.VISITORS], row[C.ARRIVALS_FROM_NEARBY] = visitors, from_nearby
    row[C.VISITED_BY_FRIENDS], row[C.VISITED_BY_SIMILAR] = friends, similar
    row[C.BUSY_AT_HOUR], row[C.BUSY_ON_WEEKDAY] = (hour + 0.3) / (seen + 2), (week + 0.3) / (seen + 4)
    row[C.ARRIVALS_AFTER_GAP] = (arrivals + 0.5) / (seen + 2)
    if seen:
        row[C.DAYS_QUIET] = min(abs(moment.clock - latest), LONGEST) / DAY
    if visits:
        row[C.DAYS_OPEN] = min(abs(moment.clock - (stamps[start] >> ROW_BITS)), LONGEST) / DAY


@subroutine
def describe_position(moment: Moment, work: Workspace, slot: int, usual: int, row: Floats) -> None:
    point, anchors = work.point, work.anchors
    last, previous = slot_back(moment, work, 0), slot_back(moment, work, 1)
    if last == NO_SLOT or squared_km(point, slot, point, usual) == FAR_KM2:
        return
    row[C.LOCATED] = squared_km(point, slot, point, last) < FAR_KM2
    row[C.KM_FROM_LAST], row[C.KM_FROM_USUAL] = _km(point, slot, last), _km(point, slot, usual)
    row[C.ONWARD] = 1
    if previous != NO_SLOT:
        row[C.KM_FROM_PREVIOUS] = _km(point, slot, previous)
        there, back = row[C.KM_FROM_LAST], _km(point, last, previous)
        cosine = (row[C.KM_FROM_PREVIOUS] ** 2 - there**2 - back**2) / (2 * there * back + 1e-3)
        row[C.ONWARD] = math.exp(min(max(cosine, -1.0), 1.0))

    x = np.float32(point[slot, 0] - point[usual, 0])
    y = np.float32(point[slot, 1] - point[usual, 1])
    z = np.float32(point[slot, 2] - point[usual, 2])
    block = district = at_hour = after_here = 0.0
    closest = FAR_KM2
    for i in range(ANCHORS):
        squared = (anchors[0, i] - x) ** 2 + (anchors[1, i] - y) ** 2 + (anchors[2, i] - z) ** 2
        if squared > 0:
            closest = min(closest, squared)
            block += anchors[3, i] * 0.04 / (0.04 + squared)
            district += anchors[3, i] * 4 / (4 + squared)
            at_hour += anchors[4, i] * 0.5 / (0.5 + squared)
            after_here += anchors[5, i] * 0.5 / (0.5 + squared)
    row[C.OWN_NEARBY_AFTER_HERE] = after_here
    row[C.KM_FROM_OWN] = math.sqrt(closest) if closest < FAR_KM2 else 0
    row[C.OWN_ON_BLOCK], row[C.OWN_IN_DISTRICT], row[C.OWN_NEARBY_AT_HOUR] = block, district, at_hour


@subroutine
def describe_category(work: Workspace, category: int, last_category: int, row: Floats) -> None:
    kind = NO_SLOT if category == UNKNOWN else find(work.kinds, category)
    if kind != NO_SLOT:
        row[C.SAME_CATEGORY] = category == last_category
        for column in range(work.kinds.sums.shape[1]):  # both lists of columns are in the same order
            row[C.CATEGORY_VISITS.value + column] = work.kinds.sums[kind, column]


@subroutine
def _km(point: Floats, one: int, other: int) -> float:
    squared = squared_km(point, one, point, other)
    return math.sqrt(squared) if squared < FAR_KM2 else 0.0
