"""The user's own moves, each weighed by how like the present its starting point was."""

import math

from nextplace.log import Visits
from nextplace.models.ranker.columns import C, Q
from nextplace.models.ranker.evidence.habits import FEW_STEPS
from nextplace.models.ranker.evidence.history import OwnPlaces, first_detailed, slot_back
from nextplace.models.ranker.evidence.moment import Moment, gap_match
from nextplace.models.ranker.evidence.similarity import (
    FAR_KM2,
    PART_OF_DAY,
    apart,
    bell,
    day_match,
    fading,
    nearness,
    squared_km,
    weekday,
)
from nextplace.models.ranker.evidence.workspace import Workspace
from nextplace.util.arrays import UNKNOWN, Floats
from nextplace.util.compiled import subroutine
from nextplace.util.hash_table import NO_SLOT, slot_for
from nextplace.util.units import DAY, HOUR

NEARBY_KM = 0.5
SHORT_GAP = HOUR
MEASURED_MOVES = 100
USUAL_EXPLORING, USUAL_REPEATING, USUAL_HURRYING = 0.5, 0.05, 0.3
"""Each share starts from one made-up move with this value."""


@subroutine
def tally_moves(history: Visits, moment: Moment, work: Workspace, own: OwnPlaces) -> None:
    """Arrivals from the last place or one like it, after a gap or at an hour like the present ones."""
    sums, steps, time = work.pool.sums, work.steps, history.time[moment.start : moment.stop]
    category = history.category[moment.start : moment.stop]
    # Moves are compared by the hour of leaving if that is known of the last stay, else by that of arriving.
    duration = history.duration[moment.start : moment.stop]
    left = moment.last_time + (duration[-1] if moment.has_left else 0) + moment.offset
    focus = moment.focus + moment.offset
    left_at, left_on, focus_at, focus_on = left % DAY, weekday(left), focus % DAY, weekday(focus)
    first = first_detailed(moment) + 1
    for step in range(first, moment.steps):
        slot, origin, recent = steps.slot[step], steps.slot[step - 1], steps.recent[step]
        gap = float(time[step] - time[step - 1])
        like_gap, unbroken = gap_match(gap, moment.gap, moment.silence), 0.2 + 0.8 * fading(gap, 3.0 * DAY)
        nearby = nearness(squared_km(work.point, origin, work.point, own.last), NEARBY_KM)
        nearby = 1.0 if origin == own.last else nearby
        stayed = min(max(duration[step - 1], 0), time[step] - time[step - 1]) if moment.has_left else 0
        left_alike = bell(apart((steps.time_of_day[step - 1] + stayed) % DAY, left_at, DAY), 2.0 * HOUR)
        left_alike *= day_match(steps.weekday[step - 1], left_on)
        at_hour = bell(apart(steps.time_of_day[step], focus_at, DAY), PART_OF_DAY)
        at_hour *= day_match(steps.weekday[step], focus_on)
        sums[slot, C.MOVES_FROM_NEARBY] += nearby * recent * unbroken
        sums[slot, C.MOVES_FROM_HOUR] += left_alike * recent * unbroken
        sums[slot, C.AFTER_GAP] += like_gap * like_gap * recent
        sums[slot, C.AFTER_GAP_FROM_NEARBY_AT_HOUR] += like_gap * nearby * at_hour * recent
        if slot == own.last:
            sums[origin, C.MOVES_BACK] += recent * unbroken
        if category[-1] != UNKNOWN and category[step - 1] == category[-1]:
            sums[slot, C.MOVES_FROM_CATEGORY] += recent * unbroken
            if category[step] != UNKNOWN:
                work.categories.sums[slot_for(work.categories, int(category[step])), C.CATEGORY_MOVES] += (
                    unbroken
                )
        if origin == own.last:
            before_that = steps.slot[step - 2] if step > first else NO_SLOT
            sums[slot, C.MOVES] += 1
            sums[slot, C.MOVES_RECENT] += recent * recent * unbroken
            sums[slot, C.MOVES_SECOND_ORDER] += (before_that == own.previous) * recent
            sums[slot, C.MOVES_FROM_PLACE_AND_HOUR] += left_alike * recent * unbroken
            sums[slot, C.AFTER_GAP_FROM_PLACE] += like_gap * like_gap * recent


@subroutine
def tally_routes(history: Visits, moment: Moment, work: Workspace, own: OwnPlaces) -> None:
    """Arrivals within a few steps of the user's latest places."""
    sums, steps, time = work.pool.sums, work.steps, history.time[moment.start : moment.stop]
    third = slot_back(moment, steps, 2)
    since_last_place = on_recent_path = 0.0
    for step in range(first_detailed(moment) + 1, moment.steps):
        slot, origin, recent = steps.slot[step], steps.slot[step - 1], steps.recent[step]
        since_last_place = 1.0 if origin == own.last else 0.7 * since_last_place
        since_last_place *= fading(float(time[step] - time[step - 1]), 1.0 * DAY)
        on_recent_path *= 0.5
        on_recent_path += (origin == own.last) + 0.6 * (origin == own.previous) + 0.4 * (origin == third)
        sums[slot, C.MOVES_SOON_AFTER] += since_last_place * recent
        if step < moment.steps - 3:  # the present path would match itself
            sums[slot, C.MOVES_FROM_RECENT_PLACES] += on_recent_path * on_recent_path * recent


@subroutine
def describe_tendencies(
    history: Visits, moment: Moment, work: Workspace, own: OwnPlaces, query: Floats
) -> None:
    """How often the user explores, stays put or moves on quickly, and how far they go."""
    steps, time, focus = work.steps, history.time[moment.start : moment.stop], moment.focus + moment.offset
    focus_at, focus_on = focus % DAY, weekday(focus)
    lately = just_now = from_here = at_hour = after_gap = log_km = measured = 0.0
    for step in range(first_detailed(moment) + 1, moment.steps):
        slot, origin, recent = steps.slot[step], steps.slot[step - 1], steps.recent[step]
        gap, back = float(time[step] - time[step - 1]), moment.steps - 1 - step
        explored, repeated, hurried = steps.absence[step] < 0, slot == origin, gap < SHORT_GAP
        like_gap, latest = gap_match(gap, moment.gap, moment.silence), fading(float(back), FEW_STEPS)
        like_hour = bell(apart(steps.time_of_day[step], focus_at, DAY), PART_OF_DAY)
        like_hour *= day_match(steps.weekday[step], focus_on) * recent
        like_place = (origin == own.last) * recent
        lately, just_now, from_here = lately + recent, just_now + latest, from_here + like_place
        at_hour, after_gap = at_hour + like_hour, after_gap + like_gap * recent
        query[Q.EXPLORING] += explored * recent
        query[Q.EXPLORING_NOW] += explored * latest
        query[Q.EXPLORING_FROM_HERE] += explored * like_place
        query[Q.EXPLORING_AT_HOUR] += explored * like_hour
        query[Q.EXPLORING_AFTER_GAP] += explored * like_gap * recent
        query[Q.REPEATING] += repeated * recent
        query[Q.REPEATING_AFTER_GAP] += repeated * like_gap * recent
        query[Q.HURRYING] += hurried * recent
        query[Q.HURRYING_FROM_HERE] += hurried * like_place
        squared = squared_km(work.point, origin, work.point, slot) if back < MEASURED_MOVES else FAR_KM2
        if squared < FAR_KM2:
            log_km, measured = log_km + like_gap * 0.5 * math.log(squared + 0.01), measured + like_gap

    exploring = _share(query, Q.EXPLORING.value, lately, USUAL_EXPLORING)
    _share(query, Q.EXPLORING_NOW.value, just_now, exploring)
    _share(query, Q.EXPLORING_FROM_HERE.value, from_here, exploring)
    _share(query, Q.EXPLORING_AT_HOUR.value, at_hour, exploring)
    _share(query, Q.EXPLORING_AFTER_GAP.value, after_gap, exploring)
    repeating = _share(query, Q.REPEATING.value, lately, USUAL_REPEATING)
    _share(query, Q.REPEATING_AFTER_GAP.value, after_gap, repeating)
    hurrying = _share(query, Q.HURRYING.value, lately, USUAL_HURRYING)
    _share(query, Q.HURRYING_FROM_HERE.value, from_here, hurrying)
    query[Q.USUAL_KM] = math.exp(log_km / (measured + 0.5))


@subroutine
def _share(query: Floats, column: int, total: float, prior: float) -> float:
    """Turn a column's sum into its share of a total."""
    query[column] = (query[column] + prior) / (total + 1)
    return float(query[column])
