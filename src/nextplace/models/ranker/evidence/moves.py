"""The user's own moves, each weighed by how like the present its starting point was."""

import math

from nextplace.models.ranker.columns import C, Q
from nextplace.models.ranker.evidence.history import slot_back
from nextplace.models.ranker.evidence.moment import Moment
from nextplace.models.ranker.evidence.similarity import (
    FAR_KM2,
    PART_OF_DAY,
    apart,
    bell,
    day_match,
    fading,
    nearness,
    slots_km2,
    weekday,
)
from nextplace.models.ranker.evidence.workspace import Steps
from nextplace.util.arrays import Floats
from nextplace.util.compiled import subroutine
from nextplace.util.sum_table import NO_SLOT
from nextplace.util.units import DAY, HOUR

NEARBY_KM = 0.5
SHORT_GAP = HOUR
MEASURED_MOVES = 100
USUAL_EXPLORING, USUAL_REPEATING, USUAL_HURRYING = 0.5, 0.05, 0.3
"""Each share starts from one made-up move with this value."""


@subroutine
def weigh_moves(moment: Moment, steps: Steps) -> None:
    """Arrivals from the last place or one like it, after a gap or at an hour like the present ones."""
    weight, last = steps.weight, slot_back(moment, steps, 0)
    # Moves are compared by the hour of leaving if that is known of the last stay, else by that of arriving.
    left = moment.left + moment.offset
    left_on, focus_on = weekday(left), weekday(moment.focus + moment.offset)
    for step in range(moment.steps):
        recent, like_gap = steps.recent[step] * (step > 0), steps.like_gap[step]
        unbroken, from_last = recent * _unbroken(steps.gap[step]), steps.origin[step] == last
        nearby = nearness(steps.origin_km2[step], NEARBY_KM)
        left_alike = bell(apart(steps.origin_clock[step] + steps.stayed[step] - left, 1.0 * DAY), 2.0 * HOUR)
        left_alike *= day_match(weekday(steps.origin_clock[step]), left_on)
        at_hour = bell(steps.off_hour[step], PART_OF_DAY) * day_match(steps.weekday[step], focus_on)
        weight[C.MOVES, step] = from_last
        weight[C.MOVES_FROM_NEARBY, step] = nearby * unbroken
        weight[C.MOVES_FROM_CATEGORY, step] = steps.from_category[step] * unbroken
        weight[C.MOVES_FROM_PLACE_AND_HOUR, step] = from_last * left_alike * unbroken
        weight[C.AFTER_GAP, step] = like_gap * like_gap * recent
        weight[C.AFTER_GAP_FROM_PLACE, step] = from_last * like_gap * like_gap * recent
        weight[C.AFTER_GAP_FROM_NEARBY_AT_HOUR, step] = like_gap * nearby * at_hour * recent


@subroutine
def weigh_routes(moment: Moment, steps: Steps) -> None:
    """Arrivals within a few steps of the user's latest places, and departures for the last."""
    weight, count = steps.weight, moment.steps
    last, previous, third = (
        slot_back(moment, steps, 0),
        slot_back(moment, steps, 1),
        slot_back(moment, steps, 2),
    )
    since_last_place = on_recent_path = 0.0
    earlier = NO_SLOT
    for step in range(count):
        origin, recent = steps.origin[step], steps.recent[step]
        since_last_place = 1.0 if origin == last else 0.7 * since_last_place
        since_last_place *= fading(steps.gap[step], 1.0 * DAY)
        on_path = (origin == last) + 0.6 * (origin == previous) + 0.4 * (origin == third)
        on_recent_path = 0.5 * on_recent_path + on_path * (step > 0)
        following = min(step + 1, count - 1)
        went_back = (step < following) & (steps.slot[following] == last)
        weight[C.MOVES_SECOND_ORDER, step] = ((origin == last) & (earlier == previous)) * recent
        weight[C.MOVES_BACK, step] = went_back * steps.recent[following] * _unbroken(steps.gap[following])
        weight[C.MOVES_SOON_AFTER, step] = since_last_place * recent
        # The present path would match itself.
        weight[C.MOVES_FROM_RECENT_PLACES, step] = (step < count - 3) * on_recent_path**2 * recent
        earlier = origin


@subroutine
def describe_tendencies(moment: Moment, steps: Steps, query: Floats) -> None:
    """How often the user explores, stays put or moves on quickly."""
    last, focus_on = slot_back(moment, steps, 0), weekday(moment.focus + moment.offset)
    lately = from_here = at_hour = after_gap = 1.0
    exploring = exploring_from_here = exploring_at_hour = exploring_after_gap = 0.0
    repeating = repeating_after_gap = hurrying = hurrying_from_here = 0.0
    for step in range(1, moment.steps):
        recent, origin = steps.recent[step], steps.origin[step]
        explored, repeated, hurried = (
            steps.absence[step] < 0,
            steps.slot[step] == origin,
            steps.gap[step] < SHORT_GAP,
        )
        like_hour = (
            bell(steps.off_hour[step], PART_OF_DAY) * day_match(steps.weekday[step], focus_on) * recent
        )
        like_gap, like_place = steps.like_gap[step] * recent, (origin == last) * recent
        lately, from_here = lately + recent, from_here + like_place
        at_hour, after_gap = at_hour + like_hour, after_gap + like_gap
        exploring += explored * recent
        exploring_from_here += explored * like_place
        exploring_at_hour += explored * like_hour
        exploring_after_gap += explored * like_gap
        repeating += repeated * recent
        repeating_after_gap += repeated * like_gap
        hurrying += hurried * recent
        hurrying_from_here += hurried * like_place
    query[Q.EXPLORING] = exploring = (exploring + USUAL_EXPLORING) / lately
    query[Q.EXPLORING_FROM_HERE] = (exploring_from_here + exploring) / from_here
    query[Q.EXPLORING_AT_HOUR] = (exploring_at_hour + exploring) / at_hour
    query[Q.EXPLORING_AFTER_GAP] = (exploring_after_gap + exploring) / after_gap
    query[Q.REPEATING] = repeating = (repeating + USUAL_REPEATING) / lately
    query[Q.REPEATING_AFTER_GAP] = (repeating_after_gap + repeating) / after_gap
    query[Q.HURRYING] = hurrying = (hurrying + USUAL_HURRYING) / lately
    query[Q.HURRYING_FROM_HERE] = (hurrying_from_here + hurrying) / from_here


@subroutine
def usual_km(moment: Moment, steps: Steps, point: Floats) -> float:
    """The typical length of the user's latest moves after a gap like the present one."""
    log_km = measured = 0.0
    for step in range(max(moment.steps - MEASURED_MOVES, 1), moment.steps):
        squared = slots_km2(point, int(steps.origin[step]), int(steps.slot[step]))
        if squared < FAR_KM2:
            log_km += steps.like_gap[step] * 0.5 * math.log(squared + 0.01)
            measured += steps.like_gap[step]
    return math.exp(log_km / (measured + 0.5))


@subroutine
def _unbroken(gap: float) -> float:
    return 0.2 + 0.8 * fading(gap, 3.0 * DAY)
