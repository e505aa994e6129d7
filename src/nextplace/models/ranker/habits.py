"""Candidates and evidence from the user's own history."""

import math

from nextplace.log import Visits
from nextplace.models.ranker import workspace as w
from nextplace.models.ranker.columns import C, Q
from nextplace.models.ranker.moment import Moment
from nextplace.models.ranker.similarity import (
    DAY,
    FAR_KM2,
    HOUR,
    MINUTE,
    WEEK,
    apart,
    bell,
    day_number,
    fading,
    gap_match,
    squared_km,
    weekday,
)
from nextplace.models.ranker.workspace import NO_SLOT, Workspace, slot_for, used
from nextplace.util.arrays import UNKNOWN, Floats
from nextplace.util.compiled import subroutine

DETAILED_STEPS = 1000
"""Older check-ins are only counted."""


@subroutine
def list_own_places(history: Visits, moment: Moment, work: Workspace) -> None:
    """Give each of the user's places a slot, and note when it was visited."""
    pool, own = work.pool, work.own
    for step in range(moment.start, moment.stop):
        fresh = used(pool)
        slot = slot_for(pool, int(history.place[step]))
        work.step_slot[step - moment.start] = slot
        if slot == fresh:
            own[slot, w.FIRST_STEP], own[slot, w.LATEST_STEP], own[slot, w.DAYS] = step, step, 1
        absence = history.time[step] - history.time[own[slot, w.LATEST_STEP]]
        work.absence[step - moment.start] = -1 if slot == fresh else absence
        own[slot, w.DAYS] += absence > 12 * HOUR
        own[slot, w.SECOND_LATEST_STEP], own[slot, w.LATEST_STEP] = own[slot, w.LATEST_STEP], step
        pool.sums[slot, C.VISITS] += 1


@subroutine
def slot_back(moment: Moment, work: Workspace, back: int) -> int:
    """The slot of the place visited this many steps before the last."""
    step = moment.stop - moment.start - 1 - back
    return int(work.step_slot[step]) if step >= 0 else NO_SLOT


@subroutine
def tally_habits(history: Visits, moment: Moment, work: Workspace, query: Floats) -> None:
    """Weigh each past check-in by how like the present its situation was."""
    sums, kinds = work.pool.sums, work.kinds
    last, previous, third = slot_back(moment, work, 0), slot_back(moment, work, 1), slot_back(moment, work, 2)
    last_category = history.category[moment.stop - 1]
    focus, left_at = moment.focus + moment.offset, (moment.last_time + moment.offset) % DAY
    focus_at, focus_day, focus_weekday = focus % DAY, day_number(focus), weekday(focus)
    left_on_weekend = weekday(moment.last_time + moment.offset) >= 5
    came_from, before_that, came_at, came_on = NO_SLOT, NO_SLOT, 0, 0
    since_last_place = on_recent_path = 0.0
    lately = just_now = from_here = at_this_hour = after_gap = log_km = located = 0.0

    for step in range(max(moment.start, moment.stop - DETAILED_STEPS), moment.stop):
        slot, category = work.step_slot[step - moment.start], history.category[step]
        age, back = float(moment.last_time - history.time[step]), float(moment.stop - 1 - step)
        clock = history.time[step] + 60 * int(history.offset[step])
        at, day = clock % DAY, weekday(clock)
        recent = 0.5 * WEEK / (WEEK + age) + 10 / (20 + back)
        today = day_number(clock) == focus_day
        sums[slot, C.VISITS_DAY] += fading(age, 1.0 * DAY)
        sums[slot, C.VISITS_WEEK] += fading(age, 8.0 * DAY)
        sums[slot, C.VISITS_MONTH] += fading(age, 50.0 * DAY)
        sums[slot, C.VISITS_FEW_STEPS] += fading(back, 6.0)
        sums[slot, C.VISITS_MANY_STEPS] += fading(back, 50.0)
        sums[slot, C.VISITS_TODAY] += today

        off = apart(at, focus_at, DAY)
        hour, part_of_day = bell(off, 80.0 * MINUTE), bell(off, 4.0 * HOUR)
        same_day, same_type = day == focus_weekday, (day >= 5) == (focus_weekday >= 5)
        day_weight = 1.0 if same_type else 0.3
        sums[slot, C.AT_MINUTE] += bell(off, 20.0 * MINUTE) * day_weight * recent
        sums[slot, C.AT_HOUR] += hour
        sums[slot, C.AT_HOUR_RECENT] += hour * recent * recent
        sums[slot, C.AT_HOUR_AND_DAY_TYPE] += hour * same_type * recent
        sums[slot, C.AT_HOUR_AND_WEEKDAY] += bell(off, 2.5 * HOUR) * same_day * recent
        sums[slot, C.AT_PART_OF_DAY] += part_of_day * recent
        sums[slot, C.ON_WEEKDAY] += (same_day and not today) * recent
        sums[slot, C.ON_DAY_TYPE] += same_type * recent
        sums[slot, C.LATER_IN_THE_DAY] += (
            fading(float((at - left_at - 1) % DAY), 8.0 * HOUR) * recent * day_weight
        )

        ahead = float((clock - moment.last_time - moment.offset - 1) % WEEK)
        sums[slot, C.LATER_IN_THE_WEEK] += fading(ahead, 1.0 * DAY) * recent
        absence = work.absence[step - moment.start]
        if absence >= 0:
            away = moment.focus - history.time[work.own[slot, w.LATEST_STEP]] + (moment.gap < 0) * HOUR
            sums[slot, C.DUE] += gap_match(float(absence), float(away)) ** 4 * recent

        is_new = work.own[slot, w.FIRST_STEP] == step
        kind = NO_SLOT if category == UNKNOWN else slot_for(kinds, int(category))
        if kind != NO_SLOT:
            kinds.sums[kind, w.KIND_VISITS] += recent
            kinds.sums[kind, w.KIND_PLACES] += is_new
            kinds.sums[kind, w.KIND_AT_HOUR] += hour * day_weight
            kinds.sums[kind, w.KIND_TODAY] += today

        if came_from != NO_SLOT:
            gap = float(history.time[step] - history.time[step - 1])
            alike, short = gap_match(gap, moment.gap), gap < HOUR
            unbroken = 0.2 + 0.8 * fading(gap, 3.0 * DAY)
            nearby = (
                1.0
                if came_from == last
                else 1 / (1 + squared_km(work.point, came_from, work.point, last) / 0.25)
            )
            left_alike = bell(apart(came_at, left_at, DAY), 2.0 * HOUR)
            left_alike *= 1.0 if (came_on >= 5) == left_on_weekend else 0.3
            since_last_place = 1.0 if came_from == last else 0.7 * since_last_place
            since_last_place *= fading(gap, 1.0 * DAY)
            on_recent_path = 0.5 * on_recent_path + (came_from == last) + 0.6 * (came_from == previous)
            on_recent_path += 0.4 * (came_from == third)
            sums[slot, C.MOVES_SOON_AFTER] += since_last_place * recent
            sums[slot, C.MOVES_FROM_NEARBY] += nearby * recent * unbroken
            sums[slot, C.MOVES_FROM_RECENT_PLACES] += on_recent_path * on_recent_path * recent * (back > 2)
            sums[slot, C.MOVES_FROM_HOUR] += left_alike * recent * unbroken
            sums[slot, C.AFTER_GAP] += alike * alike * recent
            sums[slot, C.AFTER_GAP_FROM_NEARBY_AT_HOUR] += alike * nearby * part_of_day * recent * day_weight
            if slot == last:
                sums[came_from, C.MOVES_BACK] += recent * unbroken
            if last_category != UNKNOWN and history.category[step - 1] == last_category:
                sums[slot, C.MOVES_FROM_CATEGORY] += recent * unbroken
                if kind != NO_SLOT:
                    kinds.sums[kind, w.KIND_MOVES] += unbroken
            if came_from == last:
                sums[slot, C.MOVES] += 1
                sums[slot, C.MOVES_RECENT] += recent * recent * unbroken
                sums[slot, C.MOVES_SECOND_ORDER] += (before_that == previous) * recent
                sums[slot, C.MOVES_FROM_PLACE_AND_HOUR] += left_alike * recent * unbroken
                sums[slot, C.AFTER_GAP_FROM_PLACE] += alike * alike * recent
                from_here += recent
                query[Q.EXPLORING_FROM_HERE] += is_new * recent
                query[Q.HURRYING_FROM_HERE] += short * recent

            lately += recent
            just_now += fading(back, 6.0)
            at_this_hour += part_of_day * recent * day_weight
            after_gap += alike * recent
            query[Q.EXPLORING] += is_new * recent
            query[Q.EXPLORING_NOW] += is_new * fading(back, 6.0)
            query[Q.EXPLORING_AT_HOUR] += is_new * part_of_day * recent * day_weight
            query[Q.EXPLORING_AFTER_GAP] += is_new * alike * recent
            query[Q.REPEATING] += (slot == came_from) * recent
            query[Q.REPEATING_AFTER_GAP] += (slot == came_from) * alike * recent
            query[Q.HURRYING] += short * recent
            if back < 100 and squared_km(work.point, came_from, work.point, slot) < FAR_KM2:
                log_km += alike * 0.5 * math.log(squared_km(work.point, came_from, work.point, slot) + 0.01)
                located += alike
        before_that, came_from, came_at, came_on = came_from, slot, at, day

    query[Q.EXPLORING] = (query[Q.EXPLORING] + 0.5) / (lately + 1)
    query[Q.REPEATING] = (query[Q.REPEATING] + 0.05) / (lately + 1)
    query[Q.HURRYING] = (query[Q.HURRYING] + 0.3) / (lately + 1)
    query[Q.EXPLORING_NOW] = (query[Q.EXPLORING_NOW] + query[Q.EXPLORING]) / (just_now + 1)
    query[Q.EXPLORING_FROM_HERE] = (query[Q.EXPLORING_FROM_HERE] + query[Q.EXPLORING]) / (from_here + 1)
    query[Q.EXPLORING_AT_HOUR] = (query[Q.EXPLORING_AT_HOUR] + query[Q.EXPLORING]) / (at_this_hour + 1)
    query[Q.EXPLORING_AFTER_GAP] = (query[Q.EXPLORING_AFTER_GAP] + query[Q.EXPLORING]) / (after_gap + 1)
    query[Q.REPEATING_AFTER_GAP] = (query[Q.REPEATING_AFTER_GAP] + query[Q.REPEATING]) / (after_gap + 1)
    query[Q.HURRYING_FROM_HERE] = (query[Q.HURRYING_FROM_HERE] + query[Q.HURRYING]) / (from_here + 1)
    query[Q.USUAL_KM] = math.exp(log_km / (located + 0.5))
