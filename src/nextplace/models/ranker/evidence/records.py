"""What each candidate's latest visits by others say of it."""

from nextplace.log.index import Index
from nextplace.log.stamps import ROW_BITS, ROW_MASK
from nextplace.models.ranker.columns import C
from nextplace.models.ranker.evidence.history import OwnPlaces
from nextplace.models.ranker.evidence.moment import Moment, gap_match
from nextplace.models.ranker.evidence.places import visits_by_others
from nextplace.models.ranker.evidence.similarity import (
    apart,
    bell,
    fading,
    hour_of_week,
    nearness,
    paused,
    spanned,
    squared_km,
)
from nextplace.models.ranker.evidence.workspace import FRIEND, RECORD_VISITS, SIMILAR, Record, Workspace
from nextplace.util.arrays import Floats, Ints
from nextplace.util.compiled import subroutine
from nextplace.util.hash_table import NO_SLOT, find
from nextplace.util.units import DAY, HOUR, WEEK

ARRIVAL_KM = 1.0


@subroutine
def describe_records(
    index: Index, moment: Moment, work: Workspace, own: OwnPlaces, slots: Ints, rows: Floats
) -> None:
    for i in range(len(slots)):
        place, visits, row = work.pool.code[slots[i]], work.popularity[slots[i]], rows[i]
        start = index.by_place.start[place] if visits else 0
        seen = _fetch(index, moment, work.record, start + max(0, visits - RECORD_VISITS), start + visits)
        row[C.POPULARITY] = visits_by_others(moment, work, slots[i])
        if visits:
            row[C.DAYS_OPEN] = spanned(moment.clock - (index.by_place.stamps[start] >> ROW_BITS), DAY)
        _describe_times(moment, work, seen, row)
        _describe_arrivals(index, moment, work, own, seen, row)
        _describe_visitors(work, seen, row)


@subroutine
def _fetch(index: Index, moment: Moment, record: Record, start: int, stop: int) -> int:
    """Copy others' visits to `record`. Returns how many. Short loops wait for their memory all at once."""
    seen = 0
    for at in range(start, stop):
        stamp = index.by_place.stamps[at]
        record.user[seen], record.time[seen] = index.user[stamp & ROW_MASK], stamp >> ROW_BITS
        record.before[seen] = index.preceding[stamp & ROW_MASK]
        seen += record.user[seen] != moment.user
    for i in range(seen):
        record.origin[i] = index.place[record.before[i] & ROW_MASK]  # a first check-in's END has the row 0
    return seen


@subroutine
def _describe_times(moment: Moment, work: Workspace, seen: int, row: Floats) -> None:
    focus_in_day, focus_in_week = moment.focus % DAY, moment.focus % WEEK
    now = day = month = since = at_hour = on_weekday = expected = 0.0
    for i in range(seen):
        time = work.record.time[i]
        now += fading(float(moment.focus - time), 2.0 * HOUR)
        day += fading(float(moment.clock - time), 2.0 * DAY)
        month += fading(float(moment.clock - time), 40.0 * DAY)
        since += time > moment.last_time
        # A place has one time zone, so UTC serves as well as its clock.
        at_hour += bell(apart(time % DAY, focus_in_day, DAY), 2.5 * HOUR)
        on_weekday += bell(apart(time % WEEK, focus_in_week, WEEK), 8.0 * HOUR)
        expected += work.expected[hour_of_week(time + moment.offset)]
    row[C.POPULARITY_NOW], row[C.POPULARITY_DAY], row[C.POPULARITY_MONTH] = now, day, month
    row[C.POPULARITY_SINCE] = since
    # Means, pulled towards what a place with no visits would have.
    row[C.BUSY_AT_HOUR], row[C.BUSY_ON_WEEKDAY] = (
        (at_hour + 0.3) / (seen + 2),
        (on_weekday + 0.3) / (seen + 4),
    )
    row[C.BUSY_WHEN_EXPECTED] = (expected + 2) / (seen + 2)
    if seen:
        row[C.DAYS_QUIET] = spanned(moment.clock - work.record.time[seen - 1], DAY)


@subroutine
def _describe_arrivals(
    index: Index, moment: Moment, work: Workspace, own: OwnPlaces, seen: int, row: Floats
) -> None:
    record = work.record
    after_gap = after_pause = from_nearby = 0.0
    for i in range(seen):
        if record.before[i] < moment.as_of:
            gap = float(record.time[i] - (record.before[i] >> ROW_BITS))
            like_gap = gap_match(gap, moment.gap, moment.silence)
            after_gap, after_pause = after_gap + like_gap, after_pause + paused(gap)
            if own.size:
                squared = squared_km(index.cells.point, record.origin[i], work.point, own.last)
                from_nearby += like_gap * nearness(squared, ARRIVAL_KM)
    row[C.ARRIVALS_AFTER_GAP] = (after_gap + 0.5) / (seen + 2)
    row[C.ARRIVALS_AFTER_PAUSE] = (after_pause + 1) / (seen + 2)
    row[C.ARRIVALS_FROM_NEARBY] = from_nearby


@subroutine
def _describe_visitors(work: Workspace, seen: int, row: Floats) -> None:
    users, people = work.record.user, work.people
    for i in range(seen):
        earlier = 0
        for other in range(RECORD_VISITS):  # a fixed length compares them all at once
            earlier += (users[other] == users[i]) & (other < i)
        row[C.VISITORS] += earlier == 0
        person = find(people, int(users[i]))
        if person != NO_SLOT:
            row[C.VISITED_BY_FRIENDS] += people.sums[person, FRIEND]
            row[C.VISITED_BY_SIMILAR] += people.sums[person, SIMILAR]
