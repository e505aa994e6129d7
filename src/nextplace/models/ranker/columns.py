"""The evidence, by name. All of it is non-negative, comes from the past, and holds no id.

"Recent" weighs a visit by its age. "Focus" is the target's time if there is one, else the last check-in's.
"Others" leaves the user out, so a raw history means the same as one in the log.
"""

from enum import IntEnum, auto


class Column(IntEnum):
    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[int]) -> int:
        return count


class C(Column):
    """About one candidate."""

    # The user's visits here, fading at several rates in time and in steps
    VISITS = auto()
    VISITS_DAY = auto()
    VISITS_WEEK = auto()
    VISITS_MONTH = auto()
    VISITS_FEW_STEPS = auto()
    VISITS_MANY_STEPS = auto()
    VISITS_TODAY = auto()
    # The user's arrivals here from a situation like the present one
    MOVES = auto()  # from the last place
    MOVES_RECENT = auto()
    MOVES_SECOND_ORDER = auto()
    MOVES_BACK = auto()  # from here to the last place
    MOVES_SOON_AFTER = auto()  # within a few steps of the last place
    MOVES_FROM_CATEGORY = auto()
    MOVES_FROM_NEARBY = auto()
    MOVES_FROM_RECENT_PLACES = auto()
    MOVES_FROM_HOUR = auto()  # after a check-in at the last one's time of day
    MOVES_FROM_PLACE_AND_HOUR = auto()
    # The user's visits here, by how well their time matches
    AT_MINUTE = auto()
    AT_HOUR = auto()
    AT_HOUR_RECENT = auto()
    AT_HOUR_AND_DAY_TYPE = auto()
    AT_HOUR_AND_WEEKDAY = auto()
    AT_PART_OF_DAY = auto()
    ON_WEEKDAY = auto()
    ON_DAY_TYPE = auto()
    LATER_IN_THE_DAY = auto()  # in the hours after the last check-in's time of day
    LATER_IN_THE_WEEK = auto()
    DUE = auto()  # returns after as long an absence as the present one
    AFTER_GAP = auto()  # after a gap like the target's; without one, after a short gap
    AFTER_GAP_FROM_PLACE = auto()
    AFTER_GAP_FROM_NEARBY_AT_HOUR = auto()
    # Others' paths
    CROWD_MOVES = auto()  # from the last place
    CROWD_MOVES_GAP = auto()
    CROWD_MOVES_RECENT = auto()
    CROWD_MOVES_SECOND_ORDER = auto()
    CROWD_MOVES_BY_SIMILAR = auto()
    CROWD_MOVES_LATER = auto()  # two or three steps on
    CROWD_MOVES_BACK = auto()
    CROWD_MOVES_FROM_EARLIER = auto()  # from the user's places before the last
    CROWD_MOVES_FROM_NEARBY = auto()
    REGION_SHARE = auto()  # among the latest check-ins around here
    REGION_MINUTES = auto()
    NEAREST_NEW = auto()  # 1 / its rank by distance from the last place, among places new to the user
    # Visits by friends, by companions (who check in with the user), and by people who go to the same places
    FRIENDS = auto()
    FRIENDS_MINUTES = auto()
    FRIENDS_NOW = auto()
    FRIENDS_RECENT = auto()
    COMPANIONS = auto()
    COMPANIONS_MINUTES = auto()
    COMPANIONS_NOW = auto()
    COMPANIONS_AHEAD = auto()  # after the user's own last check-in
    SIMILAR = auto()

    # Everything above is tallied while candidates are gathered. The rest is worked out for those chosen.
    STEPS_SINCE = auto()
    HOURS_SINCE = auto()
    HOURS_BETWEEN = auto()  # the user's last two visits
    DAYS_KNOWN = auto()
    DAYS_VISITED = auto()
    IS_LAST = auto()
    # The place's own record
    POPULARITY = auto()
    POPULARITY_NOW = auto()
    POPULARITY_DAY = auto()
    POPULARITY_MONTH = auto()
    VISITORS = auto()  # distinct people among its latest visits
    DAYS_OPEN = auto()
    DAYS_QUIET = auto()
    BUSY_AT_HOUR = auto()
    BUSY_ON_WEEKDAY = auto()
    ARRIVALS_AFTER_GAP = auto()
    ARRIVALS_FROM_NEARBY = auto()
    VISITED_BY_FRIENDS = auto()
    VISITED_BY_SIMILAR = auto()
    # Geography
    LOCATED = auto()
    KM_FROM_LAST = auto()
    KM_FROM_PREVIOUS = auto()
    KM_FROM_USUAL = auto()
    KM_FROM_OWN = auto()  # to the nearest other place of the user's
    OWN_ON_BLOCK = auto()  # the user's visits to other places around it
    OWN_IN_DISTRICT = auto()
    OWN_NEARBY_AT_HOUR = auto()
    OWN_NEARBY_AFTER_HERE = auto()
    CLOSER_CANDIDATES = auto()  # how many are nearer to the last place
    ONWARD = auto()  # whether it lies in the direction of the last move
    # Its category
    SAME_CATEGORY = auto()
    CATEGORY_VISITS = auto()
    CATEGORY_PLACES = auto()
    CATEGORY_AT_HOUR = auto()
    CATEGORY_MOVES = auto()
    CATEGORY_TODAY = auto()
    CATEGORY_CROWD_MOVES = auto()


class Q(Column):
    """About the query. The scorer also gets each tally's total over all places."""

    TIME_KNOWN = auto()
    GAP_HOURS = auto()
    DAYS_AHEAD = auto()  # changes of date between the last check-in and the target
    HOUR_SINE = auto()  # of the focus, as an exponential, like the next three
    HOUR_COSINE = auto()
    LAST_HOUR_SINE = auto()
    LAST_HOUR_COSINE = auto()
    WEEKEND = auto()
    FRIDAY_OR_SATURDAY = auto()
    PLACES = auto()
    EXPLORING = auto()  # the share of first visits: lately, just now, and in situations like this one
    EXPLORING_NOW = auto()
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
    LAST_VISITS = auto()
    LAST_POPULARITY = auto()
    LAST_KM_FROM_USUAL = auto()
    USUAL_POPULARITY = auto()  # of the places that the user has tried lately
    FRIEND_COUNT = auto()
    LOCATED = auto()
    CATEGORISED = auto()


TALLIES = int(C.STEPS_SINCE)
CANDIDATE_COLUMNS = len(C)
QUERY_FACTS = len(Q)
QUERY_COLUMNS = QUERY_FACTS + TALLIES


def _between(first: C, last: C) -> tuple[C, ...]:
    return tuple(C(column) for column in range(first, last + 1))


GROUPS = {
    "visits": (*_between(C.VISITS, C.VISITS_TODAY), *_between(C.STEPS_SINCE, C.IS_LAST)),
    "moves": _between(C.MOVES, C.MOVES_FROM_PLACE_AND_HOUR),
    "hours": _between(C.AT_MINUTE, C.AFTER_GAP_FROM_NEARBY_AT_HOUR),
    "crowd": (*_between(C.CROWD_MOVES, C.CROWD_MOVES_FROM_NEARBY), C.ARRIVALS_FROM_NEARBY),
    "popularity": (C.REGION_SHARE, C.REGION_MINUTES, *_between(C.POPULARITY, C.ARRIVALS_AFTER_GAP)),
    "friends": (*_between(C.FRIENDS, C.FRIENDS_RECENT), C.VISITED_BY_FRIENDS),
    "companions": (*_between(C.COMPANIONS, C.SIMILAR), C.VISITED_BY_SIMILAR),
    "geography": (C.NEAREST_NEW, *_between(C.LOCATED, C.ONWARD)),
    "categories": _between(C.SAME_CATEGORY, C.CATEGORY_CROWD_MOVES),
}
