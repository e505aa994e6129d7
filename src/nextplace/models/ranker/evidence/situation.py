"""The facts about the query itself: when it is asked, and where the user stands."""

import math

import numpy as np

from nextplace.models.ranker.columns import OWN_TALLIES, QUERY_FACTS, TALLIES, TENTHS, Q
from nextplace.models.ranker.evidence.history import OwnPlaces
from nextplace.models.ranker.evidence.moment import Moment
from nextplace.models.ranker.evidence.places import visits_by_others
from nextplace.models.ranker.evidence.similarity import (
    day_number,
    known_km,
    least,
    phase,
    slots_km2,
    spanned,
    weekday,
)
from nextplace.models.ranker.evidence.workspace import Pool, Steps
from nextplace.util.arrays import Floats
from nextplace.util.compiled import subroutine
from nextplace.util.sum_table import SumTable, used
from nextplace.util.units import DAY, HOUR, WEEK

TRIED_PLACES = 30
IS_OWN = np.isin(np.arange(TALLIES), OWN_TALLIES)
MATURE_LOG = 90.0 * DAY
"""Older logs count as this old, so that the scorer cannot tell the date from the age."""


@subroutine
def describe_time(moment: Moment, query: Floats) -> None:
    focus, last = moment.focus + moment.offset, moment.last_time + moment.offset
    query[Q.TIME_KNOWN], query[Q.HAS_LEFT] = moment.gap >= 0, moment.has_left
    query[Q.GAP_HOURS] = (moment.gap >= 0) * spanned(moment.gap, 1.0 * HOUR) * TENTHS
    query[Q.LOG_DAYS] = least(moment.log_age, MATURE_LOG) / DAY
    query[Q.DAYS_AHEAD] = min(max(day_number(focus) - day_number(last), 0.0), 3.0)
    query[Q.WEEK_SINE], query[Q.WEEK_COSINE] = _waves(focus, 1.0 * WEEK)
    query[Q.HOUR_SINE], query[Q.HOUR_COSINE] = _waves(focus, 1.0 * DAY)
    query[Q.LAST_HOUR_SINE], query[Q.LAST_HOUR_COSINE] = _waves(last, 1.0 * DAY)
    query[Q.WEEKEND], query[Q.FRIDAY_OR_SATURDAY] = weekday(focus) >= 5, 4 <= weekday(focus) <= 5


@subroutine
def _waves(clock: float, period: float) -> tuple[float, float]:
    angle = 2 * math.pi * phase(clock, period) / period
    return math.exp(math.sin(angle)), math.exp(math.cos(angle))


@subroutine
def describe_whereabouts(moment: Moment, pool: Pool, steps: Steps, own: OwnPlaces, query: Floats) -> None:
    tried, logs = min(own.size, TRIED_PLACES), 0.0
    for slot in range(own.size - tried, own.size):
        logs += math.log(visits_by_others(moment, pool, slot) + 1)
    query[Q.PLACES], query[Q.USUAL_POPULARITY] = own.size, math.exp(logs / (tried + 1))
    query[Q.LAST_KM_FROM_USUAL] = known_km(slots_km2(pool.point, own.last, own.usual))
    query[Q.PREVIOUS_KM] = known_km(slots_km2(pool.point, own.last, own.previous))
    query[Q.LOCATED] = not math.isnan(pool.point[0, own.last])
    if moment.steps:
        query[Q.LAST_POPULARITY] = pool.popularity[own.last]
        query[Q.PREVIOUS_GAP_HOURS] = (moment.steps > 1) * spanned(steps.gap[moment.steps - 1], 1.0 * HOUR)


@subroutine
def total_tallies(table: SumTable, own: OwnPlaces, query: Floats) -> None:
    for column in range(TALLIES):
        total = 0.0
        for slot in range(own.size if IS_OWN[column] else used(table)):
            total += table.sums[column, slot]
        query[QUERY_FACTS + column] = total
