"""What each group of evidence says of a candidate, in plain words. Empty if there is nothing true to say."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nextplace.models.counting import times
from nextplace.models.ranker.columns import C
from nextplace.models.ranker.evidence.similarity import PAUSE
from nextplace.models.ranker.evidence.workspace import DETAILED_STEPS
from nextplace.util.arrays import Bools, Floats, Ints
from nextplace.util.units import DAY, HOUR, MINUTE

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
PARTS_OF_DAY = ("morning", "afternoon", "evening", "night")
DAWN, PART_STARTS = 4, (12, 17, 23)
"""In hours. A night belongs to the day before it."""
JUST_NOW = 0.25
"""What a friend's latest check-in weighs after an hour."""
FARTHEST_KM = 50
"""A place farther off may be nearer than the other candidates, but a reader takes that for no reason."""


class Facts(NamedTuple):
    """What a reason may say of one candidate.

    Most evidence is faded or cut short, so numbers about the user are counted afresh from their history.
    """

    row: Floats
    category: str
    here: Bools  # by step of the history, like the next three
    after_last: Bools
    after_pause: Bools
    clocks: Ints  # in local seconds
    last: str  # the name of the user's last place
    crowd_sampled: bool  # whether only the latest of others' moves from there were counted
    target: int | None  # in local seconds, like the next
    now: int
    silence: int  # in seconds, from when they were last seen to the target's time or else to now
    has_left: bool  # whether the last stay is known to be over

    @property
    def is_last(self) -> bool:
        return bool(self.here[-1:].any())


def _visits(facts: Facts) -> str:
    clocks = facts.clocks[facts.here]
    if not len(clocks):
        return ""
    if facts.is_last:
        return _last_seen(facts) + f", with {len(clocks):,} visits in all" * (len(clocks) > 1)
    day = np.datetime64(int(clocks[-1]), "s").astype("datetime64[D]")
    return f"came here {times(len(clocks))}, {'most recently ' * (len(clocks) > 1)}on {day}"


def _last_seen(facts: Facts) -> str:
    if facts.has_left:
        return "their last stay, now over, was here"
    for unit, seconds in (("days", DAY), ("hours", HOUR), ("minutes", MINUTE)):
        if facts.target is None and facts.silence >= 2 * seconds:
            return f"last seen here {facts.silence // seconds:,} {unit} ago"
    return "last seen here"


def _moves(facts: Facts) -> str:
    moves = int((facts.here & facts.after_last).sum())
    return f"came {_after_last(facts, times(moves))}" if moves else ""


def _after_last(facts: Facts, how_often: str) -> str:
    return f"straight back here {how_often}" if facts.is_last else f"here {how_often} after {facts.last}"


def _hours(facts: Facts) -> str:
    clocks = facts.clocks[facts.here]
    if len(clocks) < 2:
        return ""
    if not (facts.clocks % DAY).any():  # dates with no time of day
        return "" if facts.target is None else _usual(clocks // DAY, facts.target // DAY, len(clocks), "")
    if facts.target is None:
        return _at_hours(clocks, facts.now // HOUR, 12)
    day, part = _day_and_part(np.array(facts.target))
    days, parts = _day_and_part(clocks)
    usual = _usual(days[parts == part], int(day), len(clocks), f" {PARTS_OF_DAY[part]}")
    return usual or _at_hours(clocks, facts.target // HOUR - 1, 3)


def _usual(days: Ints, day: int, visits: int, part: str) -> str:
    """If enough of all the visits were on these days and on this one's weekday."""
    dates = np.unique(days[(days - day) % 7 == 0])
    return f"usual on {WEEKDAYS[(day + 3) % 7]}{part}s" if len(dates) >= max(3, visits / 4) else ""


def _day_and_part(clocks: Ints) -> tuple[Ints, Ints]:
    day, hour = np.divmod(clocks // HOUR - DAWN, 24)
    return day, np.searchsorted(PART_STARTS, hour + DAWN, "right")


def _at_hours(clocks: Ints, first: int, hours: int) -> str:
    """The visits in some hours of the day, with the span narrowed to those that have any."""
    ahead = (clocks // HOUR - first) % 24
    ahead = ahead[ahead < hours]
    if len(ahead) < 2:
        return ""
    start, end = (first + ahead.min()) % 24, (first + ahead.max() + 1) % 24
    return f"{len(ahead):,} visits between {start:02d}:00 and {end:02d}:00"


def _rhythm(facts: Facts) -> str:
    firsts = int((facts.here & facts.after_pause).sum())
    return f"their first stop after a break {times(firsts)}" if firsts > 1 and facts.silence >= HOUR else ""


def _crowd(facts: Facts) -> str:
    if moves := int(facts.row[C.CROWD_MOVES]):
        return f"others came {_after_last(facts, 'at least ' * facts.crowd_sampled + times(moves))}"
    on_the_way = facts.row[C.CROWD_MOVES_LATER] + facts.row[C.CROWD_MOVES_BACK]
    return f"others visit it along with {facts.last}" if on_the_way >= 0.2 and not facts.is_last else ""


def _popularity(facts: Facts) -> str:
    visits = int(facts.row[C.POPULARITY])
    if facts.row[C.POPULARITY_DAY] >= 2 + 0.3 * facts.row[C.POPULARITY_MONTH]:
        return "busy lately"
    if facts.is_last or visits <= facts.here.sum():  # their own visits say more
        return ""
    return f"visited {times(visits)} by others"


def _friends(facts: Facts) -> str:
    if facts.row[C.FRIENDS_NOW] >= JUST_NOW:
        return "a friend has just been here"
    if facts.is_last:
        return ""
    visits = int(max(facts.row[C.FRIENDS], facts.row[C.VISITED_BY_FRIENDS]))  # each counts only the latest
    if visits > 1:
        return f"friends came here at least {times(visits)}"
    return "a friend came here" if visits else ""


def _companions(facts: Facts) -> str:
    if facts.here.any():  # the people whom they met here have been here, of course
        return ""
    if facts.row[C.COMPANIONS] >= 0.3:
        return "someone who crossed paths with them came here"
    similar = facts.row[C.SIMILAR] + facts.row[C.VISITED_BY_SIMILAR]
    return "someone who goes to their places came here" if similar else ""


def _geography(facts: Facts) -> str:
    km = float(facts.row[C.KM_FROM_LAST])
    if not facts.row[C.LOCATED] or facts.row[C.IS_LAST]:
        return ""
    if (km > 2 or facts.silence >= PAUSE) and facts.row[C.OWN_ON_BLOCK] >= 1:
        return "close to their usual places"
    if km > FARTHEST_KM:
        return ""
    if km < 0.02:
        return f"next to {facts.last}"
    return f"{f'{round(km * 1000, -1):.0f} m' if km < 1 else f'{km:,.1f} km'} from {facts.last}"


def _categories(facts: Facts) -> str:
    others = int(facts.row[C.CATEGORY_PLACES]) - bool(facts.row[C.VISITS])
    if others < 1:
        return ""
    count = "at least " * (len(facts.here) > DETAILED_STEPS) + f"{others:,}"
    return f"has been to {count} other {facts.category} place{'s' * (others > 1)}"


def plain_fact(facts: Facts) -> str:
    """For a place that no evidence favours, as when a filter leaves few to choose from."""
    return _visits(facts) or _popularity(facts) or "nobody has been here yet"


WORDING: dict[str, Callable[[Facts], str]] = {
    "visits": _visits,
    "moves": _moves,
    "hours": _hours,
    "rhythm": _rhythm,
    "crowd": _crowd,
    "popularity": _popularity,
    "friends": _friends,
    "companions": _companions,
    "geography": _geography,
    "categories": _categories,
}
