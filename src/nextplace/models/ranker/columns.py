"""The evidence, by name. All of it is non-negative, comes from the past, and holds no id.

"Recent" weighs a visit by its age. "Focus" is the target's time if there is one, else the time of asking.
"Others" leaves the user out. The "silence" runs from the last check-in to the time of asking.
What fades from the focus stands still in the log's outages. The silence and absences skip their whole weeks.

The order of the columns means nothing: weights are matched to them by name.
"""

from enum import Enum, IntEnum, auto
from typing import Any, Literal, Self, get_args

import numpy as np

Group = Literal[
    "visits",
    "moves",
    "hours",
    "rhythm",
    "crowd",
    "popularity",
    "friends",
    "companions",
    "geography",
    "categories",
]
"""What a reason speaks of, and what an ablation takes away."""

TENTHS = 10
"""Columns "in tenths" are multiplied by this, since the scorer cannot tell very small values apart."""


class Stage(Enum):
    TALLIED = auto()  # summed for every place in the pool, before the candidates are chosen
    DERIVED = auto()  # worked out only for the candidates


def tallied(group: Group) -> Any:
    return group, Stage.TALLIED


def derived(group: Group) -> Any:
    return group, Stage.DERIVED


class CandidateColumn(IntEnum):
    """An index into a candidate's row. Tallies count up from its start, and the rest down from its end."""

    group: Group
    stage: Stage

    def __new__(cls, group: Group, stage: Stage) -> Self:
        tallies = sum(column >= 0 for column in cls.__members__.values())
        index = tallies if stage is Stage.TALLIED else tallies - len(cls.__members__) - 1
        column = int.__new__(cls, index)
        column._value_, column.group, column.stage = index, group, stage
        return column


class QueryColumn(IntEnum):
    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[int]) -> int:
        return count


class C(CandidateColumn):
    """About one candidate."""

    # The user's visits here, fading at several rates in time and in steps
    VISITS = tallied("visits")
    VISITS_DAY = tallied("visits")  # from the focus, like the next
    VISITS_WEEK = tallied("visits")
    VISITS_MONTH = tallied("visits")
    VISITS_FEW_STEPS = tallied("visits")
    VISITS_MANY_STEPS = tallied("visits")
    VISIT_DAYS_WEEKS = tallied(
        "visits"
    )  # from the focus, and without those within 12 hours of the one before
    VISIT_DAYS_MONTH = tallied("visits")
    VISITS_TODAY = tallied("visits")
    # The user's arrivals here from a situation like the present one
    MOVES = tallied("moves")  # from the last place
    MOVES_SECOND_ORDER = tallied("moves")
    MOVES_BACK = tallied("moves")  # from here to the last place
    MOVES_SOON_AFTER = tallied("moves")  # within a few steps of the last place
    MOVES_FROM_CATEGORY = tallied("moves")
    MOVES_FROM_NEARBY = tallied("moves")
    MOVES_FROM_RECENT_PLACES = tallied("moves")
    MOVES_FROM_PLACE_AND_HOUR = tallied("moves")
    # The user's visits here, by how well their time matches
    AT_MINUTE = tallied("hours")
    AT_HOUR = tallied("hours")
    AT_HOUR_RECENT = tallied("hours")
    AT_HOUR_AND_DAY_TYPE = tallied("hours")
    AT_HOUR_AND_WEEKDAY = tallied("hours")
    ON_DAY_TYPE = tallied("hours")
    LATER_IN_THE_DAY = tallied("hours")  # in the hours after the present time of day
    LATER_IN_THE_WEEK = tallied("hours")
    DUE = tallied("hours")  # returns after as long an absence as the present one
    AFTER_GAP = tallied("hours")  # like the target's or, without one, a little longer than the silence
    AFTER_GAP_FROM_PLACE = tallied("hours")
    AFTER_GAP_FROM_NEARBY_AT_HOUR = tallied("hours")
    # The user's visits here at the hours when their next check-in is to be expected, and after a silence
    WHEN_EXPECTED = tallied("hours")
    WHEN_EXPECTED_AFTER_PAUSE = tallied("rhythm")
    AFTER_PAUSE = tallied("rhythm")  # as the first check-in for some hours
    AFTER_PAUSE_LATELY = tallied("rhythm")
    FIRST_AFTER_HOUR_AND_GAP = tallied("rhythm")  # as the first check-in after the present time of day
    FIRST_AFTER_HOUR_FROM_NEARBY = tallied("rhythm")
    FIRST_AFTER_HOUR_OF_WEEK = tallied("rhythm")
    # Others' paths
    CROWD_MOVES = tallied("crowd")  # from the last place
    CROWD_MOVES_GAP = tallied("crowd")
    CROWD_MOVES_SECOND_ORDER = tallied("crowd")
    CROWD_MOVES_LATER = tallied("crowd")  # two or three steps on
    CROWD_MOVES_BACK = tallied("crowd")
    CROWD_MOVES_FROM_EARLIER = tallied("crowd")  # from the user's places before the last
    CROWD_MOVES_FROM_NEARBY = tallied("crowd")
    REGION_SHARE = tallied("popularity")  # visits among the latest here; in a small region, anywhere too
    NEAREST_NEW = tallied("geography")  # 1 / its rank by distance from the last place, among new places
    # Visits by friends, by companions (who check in with the user), and by people who go to the same places
    FRIENDS = tallied("friends")
    FRIENDS_NOW = tallied("friends")
    COMPANIONS = tallied("companions")
    COMPANIONS_NOW = tallied("companions")
    COMPANIONS_AHEAD = tallied("companions")  # after the user's own last check-in
    SIMILAR = tallied("companions")
    # When the user has been here
    HOURS_SINCE = derived("visits")
    HOURS_BETWEEN = derived("visits")  # the user's last two visits
    DAYS_KNOWN = derived("visits")
    IS_LAST = derived("visits")
    # The place's own record
    POPULARITY = derived("popularity")
    POPULARITY_DAY = derived("popularity")
    POPULARITY_MONTH = derived("popularity")
    VISITORS = derived("popularity")  # distinct people among its latest visits
    DAYS_OPEN = derived("popularity")
    BUSY_AT_HOUR = derived("popularity")
    BUSY_ON_WEEKDAY = derived("popularity")  # around this hour of the week
    BUSY_WHEN_EXPECTED = derived("popularity")
    ARRIVALS_AFTER_PAUSE = derived("popularity")
    ARRIVALS_FROM_NEARBY = derived("crowd")
    VISITED_BY_FRIENDS = derived("friends")
    VISITED_BY_SIMILAR = derived("companions")
    # Geography
    LOCATED = derived("geography")
    KM_FROM_LAST = derived("geography")
    KM_FROM_PREVIOUS = derived("geography")
    KM_FROM_USUAL = derived("geography")
    KM_FROM_OWN = derived("geography")  # to the nearest other place of the user's
    OWN_ON_BLOCK = derived("geography")  # the user's visits to other places around it
    OWN_IN_DISTRICT = derived("geography")
    OWN_NEARBY_AT_HOUR = derived("geography")
    OWN_NEARBY_WHEN_EXPECTED = derived("geography")
    CLOSER_CANDIDATES = derived("geography")  # how many are nearer to the last place
    ONWARD = derived("geography")  # whether it lies in the direction of the last move
    # Its category
    CATEGORY_PLACES = derived("categories")
    CATEGORY_AT_HOUR = derived("categories")
    CATEGORY_MOVES = derived("categories")
    CATEGORY_TODAY = derived("categories")


class Q(QueryColumn):
    """About the query. The scorer also gets each tally's total over all places."""

    TIME_KNOWN = auto()
    GAP_HOURS = auto()  # in tenths, like the next two
    SILENCE_HOURS = auto()
    LONGER_GAPS = auto()  # the share of the user's gaps that outlasted such a silence
    WAIT_HOURS = auto()  # by how much they did
    PAUSING = auto()  # the share of gaps of some hours or more
    ACTIVITY_HOURS = auto()  # the user's check-ins, fading from the focus
    ACTIVITY_WEEKS = auto()
    ACTIVITY_MONTHS = auto()
    OUTINGS_DAYS = auto()  # the same for those that ended a pause
    OUTINGS_WEEKS = auto()
    OUTINGS_MONTHS = auto()
    IDLE_DAYS = auto()  # from the last check-in to the focus
    DAYS_KNOWN = auto()  # from the first detailed one
    LOG_DAYS = auto()  # how long the log has run, up to some months
    HAS_LEFT = auto()
    WEEK_SINE = auto()
    WEEK_COSINE = auto()
    DAYS_AHEAD = auto()  # changes of date between the last check-in and the focus
    HOUR_SINE = auto()  # of the focus, as an exponential, like the next three
    HOUR_COSINE = auto()
    LAST_HOUR_SINE = auto()
    LAST_HOUR_COSINE = auto()
    WEEKEND = auto()
    FRIDAY_OR_SATURDAY = auto()
    PLACES = auto()
    EXPLORING = auto()  # the share of first visits: lately, and in situations like this one
    EXPLORING_FROM_HERE = auto()
    EXPLORING_AT_HOUR = auto()
    EXPLORING_AFTER_GAP = auto()
    REPEATING = auto()  # the share of check-ins at the place before
    REPEATING_AFTER_GAP = auto()
    HURRYING = auto()  # the share of short gaps: lately, and after the last place
    HURRYING_FROM_HERE = auto()
    USUAL_KM = auto()  # the typical move after such a gap
    PREVIOUS_GAP_HOURS = auto()
    PREVIOUS_KM = auto()
    LAST_POPULARITY = auto()
    LAST_KM_FROM_USUAL = auto()
    USUAL_POPULARITY = auto()  # of the places that the user has tried lately
    FRIEND_COUNT = auto()
    LOCATED = auto()
    CATEGORISED = auto()


TALLIES = sum(column.stage is Stage.TALLIED for column in C)
QUERY_FACTS = len(Q)
CANDIDATE_NAMES = [column.name for column in sorted(C, key=lambda column: column % len(C))]
QUERY_NAMES = [column.name for column in Q] + [f"TOTAL_{name}" for name in CANDIDATE_NAMES[:TALLIES]]
"""The columns of a candidate's row and of a query's, as they lie."""

GROUPS = {group: [column for column in C if column.group == group] for group in get_args(Group)}
OWN_TALLIES = np.array(
    [column for column in C if column >= 0 and column.group in ("visits", "moves", "hours", "rhythm")]
)
"""The tallies of the user's own history, which only their own places have."""
