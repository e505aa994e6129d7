"""When the user's next check-in is to be expected, and which places they go to first after a silence."""

import math

from nextplace.log import Visits
from nextplace.models.ranker.columns import TENTHS, C, Q
from nextplace.models.ranker.evidence.history import OwnPlaces, first_detailed
from nextplace.models.ranker.evidence.moment import Moment, gap_match
from nextplace.models.ranker.evidence.similarity import (
    LONGEST,
    PAUSE,
    day_match,
    fading,
    hour_of_week,
    nearness,
    paused,
    spanned,
    squared_km,
)
from nextplace.models.ranker.evidence.workspace import Workspace
from nextplace.util.arrays import UNKNOWN, Floats
from nextplace.util.compiled import subroutine
from nextplace.util.hash_table import NO_SLOT, slot_for
from nextplace.util.units import DAY, HOUR, MINUTE, WEEK

AROUND_NOW, AROUND_NOW_IN_WEEK = 3 * HOUR, 12 * HOUR
SAME_AREA_KM = 2.0


@subroutine
def describe_rhythm(history: Visits, moment: Moment, work: Workspace, query: Floats) -> None:
    """The silence against the user's own gaps, and how active they have been."""
    time = history.time[moment.start : moment.stop]
    moves = longer = log_wait = 0.0
    for step in range(first_detailed(moment), moment.steps):
        age = float(moment.focus - time[step])
        query[Q.ACTIVITY_DAYS] += fading(age, 2.0 * DAY)
        query[Q.ACTIVITY_WEEKS] += fading(age, 20.0 * DAY)
        if step > 0:
            gap, recent = time[step] - time[step - 1], work.steps.recent[step]
            moves += recent
            query[Q.PAUSING] += paused(float(gap)) * recent
            if gap >= moment.silence:
                longer += recent
                log_wait += recent * math.log(gap - moment.silence + 10 * MINUTE)
    query[Q.PAUSING] = (query[Q.PAUSING] + 0.5) / (moves + 1)
    query[Q.SILENCE_HOURS] = spanned(int(moment.silence), HOUR) * TENTHS
    query[Q.LONGER_GAPS] = TENTHS * (longer + 0.5) / (moves + 1)
    wait = math.exp((log_wait + math.log(moment.silence + 6 * HOUR)) / (longer + 1))
    query[Q.WAIT_HOURS] = min(wait, LONGEST) / HOUR


@subroutine
def expect_hours(moment: Moment, work: Workspace, wait_hours: float) -> None:
    """For each hour of the week, how much a visit at that hour says of the next one.

    Check-ins are taken to come at the user's hours of the day, one in `wait_hours`. A coming hour counts by
    the chance that none has come before it, and speaks for the same hour of similar days too.
    """
    steps, share, expected = work.steps, work.hour_shares, work.expected
    total = 0.0
    for hour in range(24):
        share[hour] = 1 / 24
    for step in range(first_detailed(moment), moment.steps):
        share[steps.hour_of_week[step] % 24] += steps.recent[step]
        total += steps.recent[step]
    for hour in range(WEEK // HOUR):
        expected[hour] = 0
    now, waiting, mass = hour_of_week(moment.focus + moment.offset), 1.0, 0.0
    for ahead in range(WEEK // HOUR):
        day, hour = divmod((now + ahead) % (WEEK // HOUR), 24)
        weight = waiting * (0.5 if ahead == 0 else 1.0)
        for other in range(7):
            expected[24 * other + hour] += weight * (day_match(day, other) + 2.0 * (day == other))
        mass += weight * share[hour] / (total + 1)
        waiting /= 1 + (0.5 if ahead == 0 else 1.0) * 24 * share[hour] / (total + 1) / wait_hours
    for hour in range(WEEK // HOUR):
        expected[hour] /= 24 * mass


@subroutine
def tally_expected(history: Visits, moment: Moment, work: Workspace, own: OwnPlaces) -> None:
    """Visits at the hours to be expected, and those that ended a pause, or a gap over the present hour."""
    sums, steps, time = work.pool.sums, work.steps, history.time[moment.start : moment.stop]
    for step in range(first_detailed(moment), moment.steps):
        slot, recent, at = steps.slot[step], steps.recent[step], moment.start + step
        gap = time[step] - time[step - 1] if step > 0 else WEEK
        pause, expected = paused(float(gap)), work.expected[steps.hour_of_week[step]]
        arrived = time[step] + 60 * int(history.offset[at]) - moment.focus - moment.offset
        first = _passings(arrived, gap, DAY, AROUND_NOW) * recent
        like_gap = gap_match(float(gap), moment.gap, moment.silence)
        sums[slot, C.WHEN_EXPECTED] += expected * recent
        sums[slot, C.WHEN_EXPECTED_AFTER_PAUSE] += expected * pause * recent
        sums[slot, C.WHEN_EXPECTED_LATELY] += expected * pause * recent**3
        sums[slot, C.AFTER_PAUSE] += pause * recent
        sums[slot, C.AFTER_PAUSE_LATELY] += pause * recent**3
        sums[slot, C.AFTER_LONG_PAUSE] += gap / (gap + 3 * DAY) * recent
        sums[slot, C.FIRST_AFTER_HOUR] += first
        sums[slot, C.FIRST_AFTER_HOUR_AND_GAP] += first * like_gap
        sums[slot, C.FIRST_AFTER_HOUR_OF_WEEK] += _passings(arrived, gap, WEEK, AROUND_NOW_IN_WEEK) * recent
        if step > 0:
            origin = steps.slot[step - 1]
            nearby = nearness(squared_km(work.point, origin, work.point, own.last), SAME_AREA_KM)
            sums[slot, C.FIRST_AFTER_HOUR_FROM_NEARBY] += first * (
                1.0 if origin == own.last else 0.5 * nearby
            )
        if history.category[at] != UNKNOWN:
            category = slot_for(work.categories, int(history.category[at]))
            work.categories.sums[category, C.CATEGORY_WHEN_EXPECTED] += expected * like_gap * recent


@subroutine
def tally_outings(history: Visits, moment: Moment, work: Workspace) -> None:
    """The first stops of the user's outings, as a sequence of their own."""
    sums, steps, time = work.pool.sums, work.steps, history.time[moment.start : moment.stop]
    latest, later, since = NO_SLOT, NO_SLOT, 0
    for step in range(moment.steps - 1, first_detailed(moment) - 1, -1):
        if step == 0 or time[step] - time[step - 1] >= PAUSE:
            slot = steps.slot[step]
            sums[slot, C.AFTER_LATEST_PAUSES] += fading(float(since), 8.0)
            if slot == latest:
                sums[later, C.AFTER_PAUSE_FROM_OUTING] += steps.recent[step]
            latest, later, since = slot if since == 0 else latest, slot, since + 1


@subroutine
def _passings(end: int, gap: int, period: int, width: int) -> float:
    """How much of a window around the cycle's zero lies in the gap that ends at `end`, from 0 to 1."""
    return min(
        _windows(end + width // 2, period, width) - _windows(end - gap + width // 2, period, width), 1.0
    )


@subroutine
def _windows(time: int, period: int, width: int) -> float:
    return time // period + min(time % period / width, 1.0)
