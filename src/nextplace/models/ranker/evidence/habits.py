"""The user's own visits, each weighed by its age and by how well its time matches the question's."""

from nextplace.log import Visits
from nextplace.models.ranker.columns import C
from nextplace.models.ranker.evidence.history import SAME_DAY, first_detailed
from nextplace.models.ranker.evidence.moment import Moment
from nextplace.models.ranker.evidence.similarity import (
    ABOUT_AN_HOUR,
    PART_OF_DAY,
    apart,
    bell,
    day_match,
    day_number,
    fading,
    same_day_type,
    span_match,
    weekday,
)
from nextplace.models.ranker.evidence.workspace import Workspace
from nextplace.util.arrays import UNKNOWN
from nextplace.util.compiled import subroutine
from nextplace.util.hash_table import slot_for
from nextplace.util.units import DAY, HOUR, MINUTE, WEEK

FEW_STEPS, MANY_STEPS = 6.0, 50.0


@subroutine
def tally_visits(history: Visits, moment: Moment, work: Workspace) -> None:
    sums, steps, today = work.pool.sums, work.steps, day_number(moment.focus + moment.offset)
    for step in range(first_detailed(moment), moment.steps):
        slot, back = steps.slot[step], float(moment.steps - 1 - step)
        age = float(moment.last_time - history.time[moment.start + step])
        sums[slot, C.VISITS_DAY] += fading(age, 1.0 * DAY)
        sums[slot, C.VISITS_WEEK] += fading(age, 8.0 * DAY)
        sums[slot, C.VISITS_MONTH] += fading(age, 50.0 * DAY)
        if not 0 <= steps.absence[step] <= SAME_DAY:
            sums[slot, C.VISIT_DAYS_MONTH] += fading(age, 100.0 * DAY) ** 2
        sums[slot, C.VISITS_FEW_STEPS] += fading(back, FEW_STEPS)
        sums[slot, C.VISITS_MANY_STEPS] += fading(back, MANY_STEPS)
        sums[slot, C.VISITS_TODAY] += steps.day[step] == today


@subroutine
def tally_hours(history: Visits, moment: Moment, work: Workspace) -> None:
    """Visits around the hour and on the day of the focus, to each place and to each category."""
    sums, steps, focus = work.pool.sums, work.steps, moment.focus + moment.offset
    focus_at, today, focus_weekday = focus % DAY, day_number(focus), weekday(focus)
    for step in range(first_detailed(moment), moment.steps):
        slot, recent, day = steps.slot[step], steps.recent[step], steps.weekday[step]
        off = apart(steps.time_of_day[step], focus_at, DAY)
        hour, same_type = bell(off, ABOUT_AN_HOUR), same_day_type(day, focus_weekday)
        sums[slot, C.AT_MINUTE] += bell(off, 20.0 * MINUTE) * day_match(day, focus_weekday) * recent
        sums[slot, C.AT_HOUR] += hour
        sums[slot, C.AT_HOUR_RECENT] += hour * recent * recent
        sums[slot, C.AT_HOUR_AND_DAY_TYPE] += hour * same_type * recent
        sums[slot, C.AT_HOUR_AND_WEEKDAY] += bell(off, 2.5 * HOUR) * (day == focus_weekday) * recent
        sums[slot, C.AT_PART_OF_DAY] += bell(off, PART_OF_DAY) * recent
        sums[slot, C.ON_WEEKDAY] += (day == focus_weekday and steps.day[step] != today) * recent
        sums[slot, C.ON_DAY_TYPE] += same_type * recent
        if history.category[moment.start + step] != UNKNOWN:
            category = slot_for(work.categories, int(history.category[moment.start + step]))
            work.categories.sums[category, C.CATEGORY_VISITS] += recent
            work.categories.sums[category, C.CATEGORY_PLACES] += steps.absence[step] < 0
            work.categories.sums[category, C.CATEGORY_AT_HOUR] += hour * day_match(day, focus_weekday)
            work.categories.sums[category, C.CATEGORY_TODAY] += steps.day[step] == today


@subroutine
def tally_upcoming(history: Visits, moment: Moment, work: Workspace) -> None:
    """Visits whose turn comes soon: in the day, in the week, or after the usual absence."""
    sums, steps, left = work.pool.sums, work.steps, moment.last_time + int(moment.silence) + moment.offset
    focus_weekday = weekday(moment.focus + moment.offset)
    for step in range(first_detailed(moment), moment.steps):
        slot, recent, at = steps.slot[step], steps.recent[step], moment.start + step
        ahead = history.time[at] + 60 * int(history.offset[at]) - left - 1
        day = day_match(steps.weekday[step], focus_weekday)
        sums[slot, C.LATER_IN_THE_DAY] += fading(float(ahead % DAY), 8.0 * HOUR) * recent * day
        sums[slot, C.LATER_IN_THE_WEEK] += fading(float(ahead % WEEK), 1.0 * DAY) * recent
        if steps.absence[step] >= 0:
            away = moment.focus - history.time[moment.start + work.own.latest[slot]] + (moment.gap < 0) * HOUR
            sums[slot, C.DUE] += span_match(float(steps.absence[step]), float(away)) ** 4 * recent
