"""Reasons in plain words, chosen by how much the score falls when their evidence is taken away."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nextplace.arrays import UNKNOWN, Arrays, Floats, Ints
from nextplace.log import NO_TIME, Queries
from nextplace.models.counting import times
from nextplace.models.ranker.columns import GROUPS, C
from nextplace.models.ranker.evidence import CANDIDATES, Evidence
from nextplace.models.ranker.scorer import Inputs, forward
from nextplace.models.ranker.similarity import DAY, HOUR

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MOST_REASONS = 2
LEAST_EFFECT = 0.1
"""In log odds. A weaker reason is given only if there is no other."""


class Facts(NamedTuple):
    """What a reason may say of one candidate."""

    row: Floats
    last: str  # the name of the user's last place
    category: str
    clock: int  # the focus, in local seconds
    time_known: bool


def _visits(facts: Facts) -> str:
    visits, hours = int(facts.row[C.VISITS]), float(facts.row[C.HOURS_SINCE])
    if not visits:
        return ""
    if facts.row[C.IS_LAST]:
        return f"was last seen here, and came {times(visits)} in all"
    ago = f"{hours / 24:.0f} days" if hours >= 36 else f"{hours:.0f} h" if hours >= 1 else "minutes"
    return f"came here {times(visits)}, last {ago} {'earlier' if facts.time_known else 'before the latest check-in'}"


def _moves(facts: Facts) -> str:
    moves = int(facts.row[C.MOVES])
    return f"came here {times(moves)} after {facts.last}" if moves else ""


def _hours(facts: Facts) -> str:
    row, since_dawn = facts.row, facts.clock - 4 * HOUR
    if row[C.VISITS] < 2:
        return ""
    if not facts.time_known:
        return "often comes here later in the day" if row[C.LATER_IN_THE_DAY] >= 0.5 else ""
    if row[C.AT_HOUR_AND_WEEKDAY] >= 0.5 and row[C.ON_WEEKDAY] >= 0.3 * (row[C.ON_DAY_TYPE] + 1):
        part = ("morning", "afternoon", "evening", "night")[
            np.searchsorted([8, 13, 19], since_dawn % DAY / HOUR, "right")
        ]
        return f"usual on {WEEKDAYS[(since_dawn // DAY + 3) % 7]} {part}s"
    return f"usual around {round(facts.clock / HOUR) % 24:02d}:00" if row[C.AT_HOUR] >= 1 else ""


def _crowd(facts: Facts) -> str:
    if facts.row[C.CROWD_MOVES]:
        return f"others came here {times(int(facts.row[C.CROWD_MOVES]))} after {facts.last}"
    on_the_way = facts.row[C.CROWD_MOVES_LATER] + facts.row[C.CROWD_MOVES_BACK]
    return f"others visit it along with {facts.last}" if on_the_way >= 0.2 else ""


def _popularity(facts: Facts) -> str:
    visits = int(facts.row[C.POPULARITY])
    if facts.row[C.POPULARITY_DAY] >= 2 + 0.3 * facts.row[C.POPULARITY_MONTH]:
        return "busy lately"
    return f"others came here {times(visits)}" if visits else ""


def _friends(facts: Facts) -> str:
    visits = int(max(facts.row[C.FRIENDS], facts.row[C.VISITED_BY_FRIENDS]))
    return f"friends came here {times(visits)} lately" if visits else ""


def _companions(facts: Facts) -> str:
    if facts.row[C.COMPANIONS] >= 0.3:
        return "someone who has checked in with them goes here"
    return (
        "people with the same haunts go here"
        if facts.row[C.SIMILAR] + facts.row[C.VISITED_BY_SIMILAR]
        else ""
    )


def _geography(facts: Facts) -> str:
    km = float(facts.row[C.KM_FROM_LAST])
    if not facts.row[C.LOCATED] or facts.row[C.IS_LAST]:
        return ""
    if km > 2 and facts.row[C.OWN_ON_BLOCK] >= 1:
        return "close to their usual places"
    return f"{f'{round(km * 1000, -1):.0f} m' if km < 1 else f'{km:,.1f} km'} from {facts.last}"


def _categories(facts: Facts) -> str:
    others = int(facts.row[C.CATEGORY_PLACES]) - bool(facts.row[C.VISITS])
    return f"has been to {others} other {facts.category} place{'s' * (others > 1)}" if others > 0 else ""


WORDING: dict[str, Callable[[Facts], str]] = {
    "visits": _visits,
    "moves": _moves,
    "hours": _hours,
    "crowd": _crowd,
    "popularity": _popularity,
    "friends": _friends,
    "companions": _companions,
    "geography": _geography,
    "categories": _categories,
}


def effects(weights: Arrays, evidence: Evidence, slots: Ints) -> Floats:
    """[slots, groups]: what each group of evidence adds to these candidates of one query, in log odds.

    A group is taken away by giving it the values of the query's median candidate. The altered candidates are
    scored as extras, so their rivals stay as they were.
    """
    rows = evidence.candidate[0]
    median = np.median(rows[evidence.place[0] != UNKNOWN], axis=0)
    altered = np.repeat(rows[slots, None], len(WORDING) + 1, axis=1)
    for at, group in enumerate(WORDING, start=1):
        altered[:, at, GROUPS[group]] = median[list(GROUPS[group])]
    candidate = np.concatenate([rows[:CANDIDATES], altered.reshape(-1, rows.shape[1])])
    place = np.append(evidence.place[0, :CANDIDATES], np.zeros(len(candidate) - CANDIDATES, np.int32))
    both = evidence._replace(place=place[None], candidate=candidate[None], query=evidence.query.copy())
    scores = forward(weights, Inputs.of(both))[0][0, CANDIDATES:].reshape(len(slots), -1)
    lost: Floats = scores[:, :1] - scores[:, 1:]
    return lost


def reasons(
    weights: Arrays,
    query: Queries,
    evidence: Evidence,
    places: Ints,
    names: Sequence[str],
    categories: Sequence[str],
) -> list[str]:
    """A reason for each of these places, which are among the candidates of this one query."""
    slots = (evidence.place[0] == places[:, None]).argmax(axis=1)
    history, last_step, has_history = query.history, query.stop[0] - 1, query.stop[0] > query.start[0]
    time_known = bool(query.at[0] != NO_TIME)
    clock = int(query.at[0]) + 60 * int(query.offset[0])
    last = names[history.place[last_step]] if has_history else ""
    given = []
    for slot, category, effect in zip(slots, categories, effects(weights, evidence, slots), strict=True):
        facts = Facts(evidence.candidate[0, slot], last, category, clock, time_known)
        said = sorted(zip(effect, (word(facts) for word in WORDING.values()), strict=True), reverse=True)
        helped = [(size, text) for size, text in said if text and size > 0]
        strong = [
            text for at, (size, text) in enumerate(helped[:MOST_REASONS]) if at == 0 or size >= LEAST_EFFECT
        ]
        given.append("; ".join(strong) or "nothing in particular points here")
    return given
