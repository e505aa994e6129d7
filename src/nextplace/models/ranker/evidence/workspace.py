"""Scratch space for one query at a time. Its size follows the query, not the log."""

from typing import NamedTuple

import numpy as np

from nextplace.models.ranker.columns import TALLIES, C
from nextplace.util.arrays import Bools, Floats, Ints
from nextplace.util.hash_table import HashTable, hash_table
from nextplace.util.top_k import TopK, top_k

ANCHORS, RECORD_VISITS = 48, 24
PERSON_COLUMNS = FRIEND, COMPANION, SIMILAR = range(3)


class Steps(NamedTuple):
    """By step of the user's history, from 0. Only `slot` and `absence` reach back past the detailed steps."""

    slot: Ints  # of its place, in the pool
    absence: Ints  # the time since the same place's last visit, or -1
    recent: Floats  # its weight by age
    time_of_day: Ints  # on the local clock, like the rest
    day: Ints
    weekday: Ints
    hour_of_week: Ints


class Acquaintance(NamedTuple):
    """By slot of the user's own places: when they were there, in steps, and on how many days."""

    first: Ints
    second_latest: Ints
    latest: Ints
    days: Ints


class Anchors(NamedTuple):
    """The user's main places. Positions are relative to the usual one, so single precision is enough."""

    offset_km: Floats  # [3, ANCHORS]
    visits: Floats
    visits_at_hour: Floats
    moves_from_here: Floats
    visits_when_expected: Floats


class Neighbours(NamedTuple):
    """The places around a position."""

    scanned: Ints  # all in the cells that were searched
    place: Ints  # the nearest of those, like the next
    closeness_if_new: Floats


class Record(NamedTuple):
    """Others' latest visits to one place."""

    user: Ints
    time: Ints
    before: Ints  # the stamp of the visitor's check-in before it, or END
    origin: Ints  # the place of that


class Workspace(NamedTuple):
    pool: HashTable  # possible candidates with their tallies, the user's own places first
    people: HashTable  # with PERSON_COLUMNS
    categories: HashTable  # with a candidate's row, of which the BY_CATEGORY columns are used
    point: Floats  # by slot of the pool, like the next three
    popularity: Ints
    allowed: Bools
    shares: Floats  # of the mixture that chooses candidates
    share_weights: Floats
    candidates: Ints  # the slots chosen
    candidate_km: Floats  # from the last place
    record: Record
    hour_shares: Floats  # of the user's check-ins, by hour of the day
    expected: Floats  # by hour of the week: how much a visit then says of the next one
    steps: Steps
    own: Acquaintance
    anchors: Anchors
    neighbours: Neighbours
    top: TopK


def workspace(places: int, people: int, steps: int, shares: int) -> Workspace:
    def integers(size: int = places) -> Ints:
        return np.empty(size, np.int64)

    by_step, anchors = np.empty((10, steps), np.int64), np.empty((7, ANCHORS), np.float32)
    return Workspace(
        pool=hash_table(places, TALLIES),
        people=hash_table(people, len(PERSON_COLUMNS)),
        categories=hash_table(places, len(C)),
        point=np.empty((places, 3)),
        popularity=integers(),
        allowed=np.empty(places, bool),
        shares=np.empty((places, shares), np.float32),
        share_weights=np.empty(shares),
        candidates=integers(),
        candidate_km=np.empty(places),
        record=Record(*np.zeros((4, RECORD_VISITS), np.int64)),
        hour_shares=np.empty(24),
        expected=np.empty(7 * 24),
        steps=Steps(by_step[0], by_step[1], np.empty(steps), *by_step[2:6]),
        own=Acquaintance(*by_step[6:]),
        anchors=Anchors(anchors[:3], *anchors[3:]),
        neighbours=Neighbours(integers(), integers(), np.empty(places)),
        top=top_k(max(places, people)),
    )
