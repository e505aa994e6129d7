"""Queries in, candidates and their evidence out. Training and every kind of prediction use this one path."""

from typing import NamedTuple

import numpy as np

from nextplace.data.geography import points_km
from nextplace.log import Log, Queries, Visits
from nextplace.log.index import Index
from nextplace.models.contract import EVERYWHERE, Scope
from nextplace.models.ranker import crowd, describe, social
from nextplace.models.ranker import workspace as w
from nextplace.models.ranker.candidates import TERMS, guess, locate
from nextplace.models.ranker.columns import CANDIDATE_COLUMNS, QUERY_COLUMNS, TALLIES, C, Q
from nextplace.models.ranker.habits import list_own_places, slot_back, tally_habits
from nextplace.models.ranker.moment import Moment, moment_of
from nextplace.models.ranker.nearby import SCAN_LIMIT
from nextplace.models.ranker.workspace import Workspace, clear, select, slot_for, untied, used
from nextplace.util.arrays import UNKNOWN, Bools, Floats, Ints
from nextplace.util.compiled import kernel, subroutine

CANDIDATES = 100


class Evidence(NamedTuple):
    """The first CANDIDATES of each query are the same under any scope. Extra ones serve the scope."""

    place: Ints  # [queries, candidates], padded with UNKNOWN
    allowed: Bools  # by the scope
    candidate: Floats  # [queries, candidates, CANDIDATE_COLUMNS]
    query: Floats  # [queries, QUERY_COLUMNS]


def gather(
    log: Log, queries: Queries, scope: Scope = EVERYWHERE, extra: int = 0, spare: Ints | None = None
) -> Evidence:
    """`spare` places, [1 or queries, n], may serve as extras when the usual sources run short."""
    index, shape = log.index, (queries.size, CANDIDATES + extra)
    offered = scope.among if scope.among is not None else spare if spare is not None else np.empty((1, 0))
    steps = int((queries.stop - queries.start).max(initial=0))
    work = w.workspace(
        places=steps + crowd.CROWD_PLACES + social.SOCIAL_PLACES + max(offered.shape[1], SCAN_LIMIT),
        people=social.STRANGERS_MET + int(index.friends.size[queries.user].max(initial=0)),
        steps=steps + 1,
        anchors=describe.ANCHORS,
        terms=TERMS,
    )
    evidence = Evidence(
        np.full(shape, UNKNOWN, np.int32),
        np.zeros(shape, bool),
        np.zeros((*shape, CANDIDATE_COLUMNS), np.float32),
        np.zeros((queries.size, QUERY_COLUMNS), np.float32),
    )
    offered = np.ascontiguousarray(offered, np.int32)
    strange = _strange_points(queries, index.places)
    _gather(index, queries, strange, offered, scope.among is not None, bool(scope.new_only), work, evidence)
    return evidence


def _strange_points(queries: Queries, known: int) -> Floats:
    """The positions of the places that only a raw history holds."""
    history = queries.history
    steps = slice(queries.start.min(initial=len(history.place)), queries.stop.max(initial=0))
    strange = np.flatnonzero(history.place[steps] >= known) + steps.start
    points = np.full((history.place[strange].max(initial=known - 1) + 1 - known, 3), np.nan)
    points[history.place[strange] - known] = points_km(history.lat[strange], history.lon[strange])
    return points


@kernel
def _gather(
    index: Index,
    queries: Queries,
    strange_points: Floats,
    offered: Ints,
    only_offered: bool,
    new_only: bool,
    work: Workspace,
    out: Evidence,
) -> None:
    history, pool = queries.history, work.pool
    for q in range(len(queries.user)):
        moment, query = moment_of(index, queries, q), out.query[q]
        list_own_places(history, moment, work)
        own_places = used(pool)
        locate(index, strange_points, moment, work, 0)
        social.weigh_people(index, history, moment, work)
        usual, region = 0, UNKNOWN
        if own_places:
            tally_habits(history, moment, work, query)
            usual = _usual_place(work, own_places)
            crowd.tally_paths(index, history, moment, work)
            region = crowd.tally_surroundings(index, history, moment, work, slot_back(moment, work, 0), True)
            crowd.tally_surroundings(index, history, moment, work, usual, False)
        social.tally_people(index, moment, work)
        if region != UNKNOWN:
            crowd.tally_latest(index, moment, work, index.by_region, region)
        if region == UNKNOWN or used(pool) < CANDIDATES:
            crowd.tally_latest(index, moment, work, index.timeline, 0)
        retrieved = used(pool)
        locate(index, strange_points, moment, work, own_places)
        describe.describe_query(history, moment, work, own_places, usual, query)
        describe.choose_anchors(work, own_places, usual)
        query[Q.FRIEND_COUNT] = 0 if moment.user == UNKNOWN else index.friends.size[moment.user]

        offer = offered[min(q, len(offered) - 1)]
        for place in offer:
            if place != UNKNOWN:
                slot_for(pool, int(place))
        locate(index, strange_points, moment, work, retrieved)
        guess(moment, work, retrieved, usual, query[Q.EXPLORING_AFTER_GAP])
        for slot in range(used(pool)):
            place = pool.code[slot]
            tiebreak = index.tiebreak[place] if place < index.places else 0
            work.keys[slot] = untied(work.keys[slot], tiebreak)
            work.allowed[slot] = not only_offered
        for place in offer:
            if place != UNKNOWN:
                work.allowed[w.find(pool, int(place))] = True
        for slot in range(own_places if new_only else 0):
            work.allowed[slot] = False

        for first, last, among in ((0, CANDIDATES, retrieved), (CANDIDATES, out.place.shape[1], used(pool))):
            for i in range(select(work.keys, work.spare, among, last - first, work.chosen)):
                slot = work.chosen[i]
                out.place[q, first + i], out.allowed[q, first + i] = pool.code[slot], work.allowed[slot]
                _describe(index, history, moment, work, slot, own_places, usual, out.candidate[q, first + i])
                work.keys[slot] = 0
            for slot in range(used(pool)):
                work.keys[slot] *= work.allowed[slot]
        _count_closer(out.candidate[q], work.spare)
        clear(pool)
        clear(work.people)
        clear(work.kinds)


@subroutine
def _usual_place(work: Workspace, own_places: int) -> int:
    """The slot of the place that the user has visited most of late, among those with a position."""
    usual, most = 0, -1.0
    for slot in range(own_places):
        visits = work.pool.sums[slot, C.VISITS_MONTH] + work.pool.sums[slot, C.VISITS_MANY_STEPS]
        if visits > most and not np.isnan(work.point[slot, 0]):
            usual, most = slot, visits
    return usual


@subroutine
def _describe(
    index: Index,
    history: Visits,
    moment: Moment,
    work: Workspace,
    slot: int,
    own_places: int,
    usual: int,
    row: Floats,
) -> None:
    place, visits = work.pool.code[slot], work.popularity[slot]
    for column in range(TALLIES):
        row[column] = work.pool.sums[slot, column]
    row[C.POPULARITY] = max(visits - row[C.VISITS] * (moment.user != UNKNOWN), 0)
    if place < index.places:
        describe.describe_record(index, moment, work, place, visits, row)
    if slot < own_places:
        describe.describe_acquaintance(history, moment, work, slot, row)
    describe.describe_position(moment, work, slot, usual, row)
    if own_places:
        category = (
            history.category[work.own[slot, w.LATEST_STEP]] if slot < own_places else index.category[place]
        )
        describe.describe_category(work, int(category), int(history.category[moment.stop - 1]), row)


@subroutine
def _count_closer(rows: Floats, km: Floats) -> None:
    for i in range(CANDIDATES):
        km[i] = rows[i, C.KM_FROM_LAST] if rows[i, C.LOCATED] else np.inf
    for i in range(len(rows)):
        closer, own_km = 0, rows[i, C.KM_FROM_LAST]
        for other in range(CANDIDATES):
            closer += km[other] < own_km
        rows[i, C.CLOSER_CANDIDATES] = closer
