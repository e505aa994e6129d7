"""The user's own visits, each weighed by its age and by how well its time matches the question's."""

from nextplace.models.ranker.columns import C
from nextplace.models.ranker.evidence.moment import Moment
from nextplace.models.ranker.evidence.similarity import (
    ABOUT_AN_HOUR,
    bell,
    day_match,
    day_number,
    fading,
    phase,
    span_match,
    weekday,
)
from nextplace.models.ranker.evidence.workspace import Steps
from nextplace.util.compiled import subroutine
from nextplace.util.units import DAY, HOUR, MINUTE, WEEK

FEW_STEPS, MANY_STEPS = 6.0, 50.0
SAME_DAY = 12.0 * HOUR


@subroutine
def weigh_visits(moment: Moment, steps: Steps) -> None:
    weight, count, today = steps.weight, moment.steps, day_number(moment.focus + moment.offset)
    for step in range(count):
        age, focus_age, back = steps.age[step], steps.focus_age[step], float(count - 1 - step)
        another_day = (steps.absence[step] < 0) | (steps.absence[step] > SAME_DAY)
        weight[C.VISITS_DAY, step] = fading(focus_age, 1.0 * DAY)
        weight[C.VISITS_WEEK, step] = fading(focus_age, 8.0 * DAY)
        weight[C.VISITS_MONTH, step] = fading(age, 50.0 * DAY)
        weight[C.VISIT_DAYS_WEEKS, step] = another_day * fading(focus_age, 25.0 * DAY)
        weight[C.VISIT_DAYS_MONTH, step] = another_day * fading(age, 100.0 * DAY) ** 2
        weight[C.VISITS_FEW_STEPS, step] = fading(back, FEW_STEPS)
        weight[C.VISITS_MANY_STEPS, step] = fading(back, MANY_STEPS)
        weight[C.VISITS_TODAY, step] = day_number(steps.clock[step]) == today


@subroutine
def weigh_hours(moment: Moment, steps: Steps) -> None:
    """Visits around the hour and on the day of the focus, and those whose turn comes soon."""
    weight, focus_on = steps.weight, weekday(moment.focus + moment.offset)
    asked, allowance = moment.last_time + moment.silence + moment.offset, (moment.gap < 0) * HOUR
    for step in range(moment.steps):
        recent, off, absence = steps.recent[step], steps.off_hour[step], steps.absence[step]
        hour, like_day = bell(off, ABOUT_AN_HOUR), day_match(steps.weekday[step], focus_on)
        same_day, ahead = steps.weekday[step] == focus_on, steps.clock[step] - asked - 1
        due = span_match(absence, steps.away[step] + allowance)
        weight[C.AT_MINUTE, step] = bell(off, 20.0 * MINUTE) * like_day * recent
        weight[C.AT_HOUR, step] = hour
        weight[C.AT_HOUR_RECENT, step] = hour * recent * recent
        weight[C.AT_HOUR_AND_DAY_TYPE, step] = hour * (like_day == 1) * recent
        weight[C.AT_HOUR_AND_WEEKDAY, step] = bell(off, 2.5 * HOUR) * same_day * recent
        weight[C.ON_DAY_TYPE, step] = (like_day == 1) * recent
        weight[C.LATER_IN_THE_DAY, step] = fading(phase(ahead, 1.0 * DAY), 8.0 * HOUR) * recent * like_day
        weight[C.LATER_IN_THE_WEEK, step] = fading(phase(ahead, 1.0 * WEEK), 1.0 * DAY) * recent
        weight[C.DUE, step] = (absence >= 0) * (due * due) ** 2 * recent
