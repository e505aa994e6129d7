"""The facts about the query itself: when it is asked, and where the user stands."""

import math

from nextplace.log import Visits
from nextplace.log.index import Index
from nextplace.models.ranker.columns import QUERY_FACTS, TALLIES, TENTHS, C, Q
from nextplace.models.ranker.evidence.history import OwnPlaces
from nextplace.models.ranker.evidence.moment import Moment
from nextplace.models.ranker.evidence.places import visits_by_others
from nextplace.models.ranker.evidence.similarity import day_number, km, spanned, weekday
from nextplace.models.ranker.evidence.workspace import Workspace
from nextplace.util.arrays import UNKNOWN, Floats
from nextplace.util.compiled import subroutine
from nextplace.util.hash_table import NO_SLOT, used
from nextplace.util.units import DAY, HOUR, WEEK

TRIED_PLACES = 30
RADIANS_A_SECOND = 2 * math.pi / DAY


@subroutine
def describe_time(moment: Moment, query: Floats) -> None:
    focus, left = moment.focus + moment.offset, moment.last_time + moment.offset
    query[Q.TIME_KNOWN] = moment.gap >= 0
    query[Q.GAP_HOURS] = spanned(int(max(moment.gap, 0.0)), HOUR) * TENTHS
    query[Q.HAS_LEFT] = moment.has_left
    query[Q.LOG_QUIET_HOURS] = min(moment.focus - moment.clock, WEEK) / HOUR
    query[Q.WEEK_SINE] = math.exp(math.sin(focus % WEEK * RADIANS_A_SECOND / 7))
    query[Q.WEEK_COSINE] = math.exp(math.cos(focus % WEEK * RADIANS_A_SECOND / 7))
    query[Q.DAYS_AHEAD] = min(max(day_number(focus) - day_number(left), 0), 3)
    query[Q.HOUR_SINE] = math.exp(math.sin(focus % DAY * RADIANS_A_SECOND))
    query[Q.HOUR_COSINE] = math.exp(math.cos(focus % DAY * RADIANS_A_SECOND))
    query[Q.LAST_HOUR_SINE] = math.exp(math.sin(left % DAY * RADIANS_A_SECOND))
    query[Q.LAST_HOUR_COSINE] = math.exp(math.cos(left % DAY * RADIANS_A_SECOND))
    query[Q.WEEKEND], query[Q.FRIDAY_OR_SATURDAY] = weekday(focus) >= 5, 4 <= weekday(focus) <= 5


@subroutine
def describe_user(index: Index, moment: Moment, work: Workspace, own: OwnPlaces, query: Floats) -> None:
    tried, logs = min(own.size, TRIED_PLACES), 0.0
    for slot in range(own.size - tried, own.size):
        logs += math.log(visits_by_others(moment, work, slot) + 1)
    query[Q.PLACES], query[Q.USUAL_POPULARITY] = own.size, math.exp(logs / (tried + 1))
    query[Q.FRIEND_COUNT] = 0 if moment.user == UNKNOWN else index.friends.size[moment.user]


@subroutine
def describe_last_move(
    history: Visits, moment: Moment, work: Workspace, own: OwnPlaces, query: Floats
) -> None:
    if own.last != NO_SLOT:
        query[Q.LAST_VISITS] = work.pool.sums[own.last, C.VISITS]
        query[Q.LAST_POPULARITY] = work.popularity[own.last]
        query[Q.LAST_KM_FROM_USUAL] = km(work.point, own.last, own.usual)
        query[Q.LOCATED] = not math.isnan(work.point[own.last, 0])
        query[Q.CATEGORISED] = history.category[moment.stop - 1] != UNKNOWN
    if own.previous != NO_SLOT:
        query[Q.PREVIOUS_GAP_HOURS] = spanned(moment.last_time - history.time[moment.stop - 2], HOUR)
        query[Q.PREVIOUS_KM] = km(work.point, own.last, own.previous)


@subroutine
def total_tallies(work: Workspace, query: Floats) -> None:
    sums, totals = work.pool.sums, query[QUERY_FACTS:]
    for slot in range(used(work.pool)):
        for column in range(TALLIES):
            totals[column] += sums[slot, column]
