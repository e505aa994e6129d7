"""What each candidate's latest visits by others say of it.

All the candidates' visits go through each short loop together, so that they wait for memory all at once.
"""

from nextplace.log.index import Index
from nextplace.log.stamps import ROW_BITS, ROW_MASK
from nextplace.models.ranker.columns import C
from nextplace.models.ranker.evidence.moment import Moment, gap_match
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
from nextplace.models.ranker.evidence.workspace import (
    FRIEND,
    RECORD_VISITS,
    SIMILAR,
    Chosen,
    Pool,
    Records,
    Week,
)
from nextplace.util.arrays import Floats, Ints
from nextplace.util.compiled import subroutine
from nextplace.util.sum_table import SumTable, find
from nextplace.util.units import DAY, HOUR, WEEK

ARRIVAL_KM = 1.0


@subroutine
def fetch_records(
    index: Index, moment: Moment, pool: Pool, last: int, chosen: Chosen, records: Records, rows: Floats
) -> int:
    """Returns how many visits there are."""
    stamps, points, count = index.by_place.stamps, index.cells.point, 0
    for i in range(len(rows)):
        visits = pool.popularity[chosen.slot[i]]
        if visits:
            start = index.by_place.start[pool.table.code[chosen.slot[i]]]
            rows[i, C.DAYS_OPEN] = spanned(moment.clock - (stamps[start] >> ROW_BITS), 1.0 * DAY)
            for at in range(start + max(0, visits - RECORD_VISITS), start + visits):
                records.stamp[count] = stamps[at]
                count += 1
        records.stop[i] = count
    for visit in range(count):
        row = records.stamp[visit] & ROW_MASK
        records.user[visit], records.before[visit] = index.user[row], index.preceding[row]
    for visit in range(count):
        records.origin[visit] = index.place[records.before[visit] & ROW_MASK]  # END has the row 0
    x, y, z = pool.point[0, last], pool.point[1, last], pool.point[2, last]
    for visit in range(count):
        origin = records.origin[visit]
        records.origin_km2[visit] = squared_km(
            points[origin, 0] - x, points[origin, 1] - y, points[origin, 2] - z
        )
    return count


@subroutine
def weigh_records(moment: Moment, records: Records, count: int) -> None:
    user, as_of, clock, focus, offset = moment.user, moment.as_of, moment.clock, moment.focus, moment.offset
    wanted, silence = moment.gap, moment.silence
    for visit in range(count):
        time, other = float(records.stamp[visit] >> ROW_BITS), records.user[visit] != user
        gap, arrived = (
            abs(time - (records.before[visit] >> ROW_BITS)),
            other & (records.before[visit] < as_of),
        )
        records.in_day[visit] = other * fading(clock - time, 2.0 * DAY)
        records.in_month[visit] = other * fading(clock - time, 40.0 * DAY)
        # A place has one time zone, so UTC serves as well as its clock.
        records.at_hour[visit] = other * bell(apart(time - focus, 1.0 * DAY), 2.5 * HOUR)
        records.on_weekday[visit] = other * bell(apart(time - focus, 1.0 * WEEK), 8.0 * HOUR)
        records.hour_of_week[visit] = hour_of_week(time + offset)
        records.after_pause[visit] = arrived * paused(gap)
        nearby = nearness(records.origin_km2[visit], ARRIVAL_KM)
        records.from_nearby[visit] = arrived * gap_match(gap, wanted, silence) * nearby


@subroutine
def describe_records(
    user: int, people: SumTable, met: Ints, week: Week, records: Records, rows: Floats
) -> None:
    """Visitors are counted by marking them in `met`, whose last entry is the latest mark given out."""
    start = 0
    for i in range(len(rows)):
        mark = met[-1] = met[-1] + 1
        seen = visitors = 0
        day = month = at_hour = on_weekday = expected = after_pause = from_nearby = friends = similar = 0.0
        for visit in range(start, max(records.stop[i], 0)):
            visitor = records.user[visit]
            other, person = visitor != user, find(people, visitor)
            seen, visitors, met[visitor] = seen + other, visitors + (other & (met[visitor] != mark)), mark
            day, month = day + records.in_day[visit], month + records.in_month[visit]
            at_hour, on_weekday = at_hour + records.at_hour[visit], on_weekday + records.on_weekday[visit]
            expected += other * week.expected[records.hour_of_week[visit]]
            after_pause += records.after_pause[visit]
            from_nearby += records.from_nearby[visit]
            friends, similar = friends + people.sums[FRIEND, person], similar + people.sums[SIMILAR, person]
        start = max(records.stop[i], 0)
        rows[i, C.POPULARITY_DAY], rows[i, C.POPULARITY_MONTH], rows[i, C.VISITORS] = day, month, visitors
        rows[i, C.VISITED_BY_FRIENDS], rows[i, C.VISITED_BY_SIMILAR] = friends, similar
        rows[i, C.ARRIVALS_FROM_NEARBY] = from_nearby
        # Means, pulled towards what a place with no visits would have.
        rows[i, C.BUSY_AT_HOUR] = (at_hour + 0.3) / (seen + 2)
        rows[i, C.BUSY_ON_WEEKDAY] = (on_weekday + 0.3) / (seen + 4)
        rows[i, C.BUSY_WHEN_EXPECTED] = (expected + 2) / (seen + 2)
        rows[i, C.ARRIVALS_AFTER_PAUSE] = (after_pause + 1) / (seen + 2)
