"""The protocols of MACTP (section 5.1) and GTCI-EAGRU (section 5-1). Both split each user's history."""

import numpy as np
import pandas as pd
from pydantic import Field

from nextplace.data.checkins import Checkins
from nextplace.data.sessions import session_starts
from nextplace.evaluation.split import Split, frequent, keep
from nextplace.models.contract import Settings
from nextplace.util.arrays import UNKNOWN, Ints, grouped

PER_USER = "The split is per user, so weights see other users' later visits."
FLATTERS = (
    "The other candidates are all places that the user never visited, so any rule that prefers visited "
    "places wins every revisit. Compare with favourites."
)


class MactpRules(Settings):
    min_place_visits: int = Field(10, ge=1)
    """Drop places with fewer check-ins. 1 turns the filter off."""
    min_user_places: int = Field(10, ge=1)
    """Then drop users with fewer distinct places."""
    min_user_checkins: int = Field(8, ge=1)
    """Then drop users with fewer check-ins."""
    hour_gap: float = Field(48, gt=0, le=1e6)
    """A segment closes this many hours after its first check-in."""
    min_len: int = Field(2, ge=2)
    """Drop segments with fewer check-ins."""


class EagruRules(Settings):
    min_checkins: int = Field(10, ge=3)
    """Drop places, then users, with fewer check-ins."""
    unvisited: int = Field(100, ge=0, le=100_000)
    """How many never-visited places the answer is ranked against. With 0, it is ranked among all places."""


def mactp(checkins: Checkins, rules: MactpRules, seed: int) -> Split:
    """Each user's first 80% of segments train. Every later check-in that opens no segment is a case."""
    removed: dict[str, int] = {}
    least = rules.min_place_visits
    checkins = keep(
        checkins, frequent(checkins.place_code, least), f"place has under {least} check-ins", removed
    )
    places = pd.Series(checkins.place_code).groupby(checkins.user_code).transform("nunique").to_numpy()
    least = rules.min_user_places
    checkins = keep(checkins, places >= least, f"user has under {least} distinct places", removed)
    least = rules.min_user_checkins
    checkins = keep(
        checkins, frequent(checkins.user_code, least), f"user has under {least} check-ins", removed
    )
    segment = _segments(checkins, rules.hour_gap)
    long_enough = frequent(segment, rules.min_len)
    checkins = keep(checkins, long_enough, f"segment has under {rules.min_len} check-ins", removed)

    segments = pd.Series(segment[long_enough])
    by_user = segments.groupby(checkins.user_code)
    number = by_user.rank(method="dense").to_numpy()
    known = np.maximum(by_user.transform("nunique").to_numpy() * 4 // 5, 1)
    # Of a user with five or more such segments, the last twentieth is for validation.
    learned = known - np.where(known >= 5, -(-known // 20), 0)
    targets = segments.duplicated().to_numpy()
    validation, cases = (number > learned) & (number <= known), np.flatnonzero(targets & (number > known))
    return Split(checkins, number <= learned, validation, targets, cases, removed, (PER_USER,))


def eagru(checkins: Checkins, rules: EagruRules, seed: int) -> Split:
    """Each user's last check-in is a case, with its time known. The one before it is for validation."""
    removed: dict[str, int] = {}
    least = rules.min_checkins
    checkins = keep(
        checkins, frequent(checkins.place_code, least), f"place has under {least} check-ins", removed
    )
    checkins = keep(
        checkins, frequent(checkins.user_code, least), f"user has under {least} check-ins", removed
    )
    later = pd.Series(checkins.user_code).groupby(checkins.user_code).cumcount(ascending=False).to_numpy()
    cases = np.flatnonzero(later == 0)
    candidates, notes = None, [PER_USER]
    if rules.unvisited:
        candidates = _candidates(checkins, cases, rules.unvisited, seed)
        notes.append(FLATTERS)
        if short := int((candidates[:, -1] == UNKNOWN).sum()):
            notes.append(f"In {short:,} cases fewer than {rules.unvisited} such places existed yet.")
    targets = np.ones(len(checkins), bool)
    return Split(checkins, later > 1, later == 1, targets, cases, removed, tuple(notes), candidates, True)


def _segments(checkins: Checkins, hours: float) -> Ints:
    """A number for each row's segment, rising with time within a user."""
    order, sizes = grouped(checkins.user_code), np.bincount(checkins.user_code)
    stops = np.cumsum(sizes)
    segment = np.empty(len(checkins), np.int64)
    segment[order] = session_starts(checkins.time[order], stops - sizes, stops, hours)
    return segment


def _candidates(checkins: Checkins, cases: Ints, count: int, seed: int) -> Ints:
    """Each case's answer among places that its user never visited, in code order so that none stands out.

    They are drawn from the places that existed by then, since no model may rank the others.
    """
    first_visit = checkins.first_visits()
    by_age = np.argsort(first_visit, kind="stable")
    existing = np.searchsorted(first_visit[by_age], checkins.time[cases])
    visited = pd.Series(checkins.place_code).groupby(checkins.user_code).unique()
    random = np.random.default_rng(seed)
    candidates = np.full((len(cases), min(count, len(by_age)) + 1), UNKNOWN, np.int32)
    for row, case, choice in zip(candidates, cases, existing, strict=True):
        own = visited[checkins.user_code[case]]
        drawn = by_age[random.choice(choice, min(choice, count + len(own)), replace=False)]
        chosen = np.append(drawn[~np.isin(drawn, own)][:count], checkins.place_code[case])
        row[: len(chosen)] = np.sort(chosen)
    return candidates
