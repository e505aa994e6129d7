"""When the user's next check-in is to be expected, and which places they go to first after a silence."""

import math

from nextplace.models.forecasts import WEEK_HOURS
from nextplace.models.ranker.columns import TENTHS, C, Q
from nextplace.models.ranker.evidence.history import slot_back
from nextplace.models.ranker.evidence.moment import Moment
from nextplace.models.ranker.evidence.similarity import (
    OTHER_DAY_TYPE,
    cycles,
    fading,
    hour_of_week,
    least,
    nearness,
    paused,
    phase,
    spanned,
)
from nextplace.models.ranker.evidence.workspace import Steps, Week
from nextplace.util.arrays import Floats
from nextplace.util.compiled import subroutine
from nextplace.util.units import DAY, HOUR, MINUTE, WEEK

AROUND_NOW, AROUND_NOW_IN_WEEK = 3.0 * HOUR, 12.0 * HOUR
SAME_AREA_KM = 2.0
EVEN_HOURS, EVEN_DAYS = 1.5, 20.0
"""How many made-up check-ins, spread evenly, a user's pace starts from."""


@subroutine
def describe_activity(moment: Moment, steps: Steps, query: Floats) -> None:
    hours = weeks = months = outings_days = outings_weeks = outings_months = 0.0
    for step in range(moment.steps):
        age, outing = steps.focus_age[step], paused(steps.gap[step])
        in_weeks, in_months = fading(age, 20.0 * DAY), fading(age, 100.0 * DAY)
        hours, weeks, months = hours + fading(age, 3.0 * HOUR), weeks + in_weeks, months + in_months
        outings_days += outing * fading(age, 4.0 * DAY)
        outings_weeks, outings_months = outings_weeks + outing * in_weeks, outings_months + outing * in_months
    query[Q.ACTIVITY_HOURS], query[Q.ACTIVITY_WEEKS], query[Q.ACTIVITY_MONTHS] = hours, weeks, months
    query[Q.OUTINGS_DAYS], query[Q.OUTINGS_WEEKS] = outings_days, outings_weeks
    query[Q.OUTINGS_MONTHS] = outings_months
    if moment.steps:
        query[Q.IDLE_DAYS] = spanned(steps.focus_age[moment.steps - 1], 1.0 * DAY)
        query[Q.DAYS_KNOWN] = spanned(steps.focus_age[0], 1.0 * DAY)


@subroutine
def describe_silence(moment: Moment, steps: Steps, query: Floats) -> None:
    """The silence against the user's own gaps."""
    silence, moves, pauses, longer, log_wait = moment.silence, 1.0, 0.5, 0.0, 0.0
    for step in range(1, moment.steps):
        gap, recent = steps.gap[step], steps.recent[step]
        moves, pauses = moves + recent, pauses + paused(gap) * recent
        if gap >= silence:
            longer += recent
            log_wait += recent * math.log(gap - silence + 10 * MINUTE)
    query[Q.SILENCE_HOURS] = spanned(silence, 1.0 * HOUR) * TENTHS
    query[Q.PAUSING], query[Q.LONGER_GAPS] = pauses / moves, TENTHS * (longer + 0.5) / moves
    query[Q.WAIT_HOURS] = spanned(
        math.exp((log_wait + math.log(silence + 6 * HOUR)) / (longer + 1)), 1.0 * HOUR
    )


@subroutine
def count_hours(moment: Moment, steps: Steps, week: Week) -> float:
    """Returns the weight of all the steps."""
    for hour in range(24):
        week.hours[hour], week.days[hour % 7] = 0, 0
    total = 0.0
    for step in range(moment.steps):
        recent, day = steps.recent[step], int(steps.weekday[step])
        week.hours[steps.hour_of_week[step] - 24 * day] += recent
        week.days[day] += recent
        total += recent
    return total


@subroutine
def expect_hours(moment: Moment, week: Week, total: float, wait_hours: float) -> None:
    """For each hour of the week, how much a visit at that hour says of the next one.

    Check-ins are taken to come at the user's hours of the day, one in `wait_hours`. A coming hour counts by
    the chance that none has come before it, and speaks for the same hour of similar days too.
    """
    now, waiting, mass = hour_of_week(moment.focus + moment.offset), 1.0, 0.0
    for ahead in range(WEEK_HOURS):
        hour, part = (now + ahead) % WEEK_HOURS, 1.0 if ahead else 0.5
        share = (week.hours[hour % 24] + 1 / 24) / (total + 1)
        week.waiting[hour], mass = waiting * part, mass + waiting * part * share
        waiting /= 1 + part * 24 * share / wait_hours
    for hour in range(24):
        weekend = week.waiting[5 * 24 + hour] + week.waiting[6 * 24 + hour]
        weekdays = 0.0
        for day in range(5):
            weekdays += week.waiting[24 * day + hour]
        for day in range(7):
            alike = weekdays + OTHER_DAY_TYPE * weekend if day < 5 else weekend + OTHER_DAY_TYPE * weekdays
            week.expected[24 * day + hour] = (alike + 2 * week.waiting[24 * day + hour]) / (24 * mass)


@subroutine
def describe_pace(moment: Moment, week: Week, total: float, pace: Floats) -> None:
    """How apt the user is to check in, against their mean, in each hour from the focus on."""
    focus = moment.focus + moment.offset
    now, into = hour_of_week(focus), phase(focus, 1.0 * HOUR) / HOUR
    for hour in range(24):
        # Neighbouring hours are blended, around the middle of the hour that starts this long after the focus.
        hours, at = week.hours, now + hour + 24
        earlier = hours[(at - 1) % 24] + 2 * hours[at % 24] + hours[(at + 1) % 24]
        later = hours[at % 24] + 2 * hours[(at + 1) % 24] + hours[(at + 2) % 24]
        by_hour = (6 * (earlier + into * (later - earlier)) + EVEN_HOURS) / (total + EVEN_HOURS)
        for day in range(7):
            by_day = (7 * week.days[((now + hour) // 24 + day) % 7] + EVEN_DAYS) / (total + EVEN_DAYS)
            pace[24 * day + hour] = by_hour * by_day


@subroutine
def weigh_expected(moment: Moment, steps: Steps, week: Week) -> None:
    """Visits at the hours to be expected, and those that ended a pause, or a gap over the present hour."""
    weight, focus, last = steps.weight, moment.focus + moment.offset, slot_back(moment, steps, 0)
    for step in range(moment.steps):
        steps.expected[step] = week.expected[steps.hour_of_week[step]]
    for step in range(moment.steps):
        recent, gap, arrived = steps.recent[step], steps.gap[step], steps.clock[step] - focus
        pause, first = paused(gap) * recent, _passings(arrived, gap, 1.0 * DAY, AROUND_NOW) * recent
        nearby = 0.5 * nearness(steps.origin_km2[step], SAME_AREA_KM) + 0.5 * (steps.origin[step] == last)
        weight[C.WHEN_EXPECTED, step] = steps.expected[step] * recent
        weight[C.WHEN_EXPECTED_AFTER_PAUSE, step] = steps.expected[step] * pause
        weight[C.AFTER_PAUSE, step] = pause
        weight[C.AFTER_PAUSE_LATELY, step] = pause * recent * recent
        weight[C.FIRST_AFTER_HOUR_AND_GAP, step] = first * steps.like_gap[step]
        weight[C.FIRST_AFTER_HOUR_FROM_NEARBY, step] = first * nearby
        weight[C.FIRST_AFTER_HOUR_OF_WEEK, step] = (
            _passings(arrived, gap, 1.0 * WEEK, AROUND_NOW_IN_WEEK) * recent
        )


@subroutine
def _passings(end: float, gap: float, period: float, width: float) -> float:
    """How much of a window around the cycle's zero lies in the gap that ends at `end`, from 0 to 1."""
    return least(
        abs(_windows(end + width / 2, period, width) - _windows(end - gap + width / 2, period, width)), 1.0
    )


@subroutine
def _windows(time: float, period: float, width: float) -> float:
    return cycles(time, period) + least(phase(time, period) / width, 1.0)
