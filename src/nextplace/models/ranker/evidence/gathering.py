"""The steps that each query goes through: fill a pool of places, choose the candidates, and describe them."""

from typing import NamedTuple

import numpy as np

from nextplace.data.geography import points_km
from nextplace.log import Log, Queries, Visits
from nextplace.log.index import Index
from nextplace.models.contract import EVERYWHERE, Scope
from nextplace.models.ranker.columns import QUERY_NAMES, C, Q
from nextplace.models.ranker.evidence import (
    candidates,
    crowd,
    habits,
    moves,
    places,
    positions,
    records,
    rhythm,
    situation,
    social,
)
from nextplace.models.ranker.evidence.candidates import CANDIDATES
from nextplace.models.ranker.evidence.history import OwnPlaces, list_own_places, own_places, weigh_steps
from nextplace.models.ranker.evidence.moment import Moment, moment_of
from nextplace.models.ranker.evidence.nearby import SCAN_LIMIT
from nextplace.models.ranker.evidence.workspace import Workspace, workspace
from nextplace.util.arrays import UNKNOWN, Bools, Floats, Ints
from nextplace.util.compiled import kernel, subroutine
from nextplace.util.hash_table import clear, slot_for, used


class Evidence(NamedTuple):
    """The first CANDIDATES of each query are the same under any scope. Extra ones serve the scope."""

    place: Ints  # [queries, candidates], padded with UNKNOWN
    allowed: Bools  # by the scope
    candidate: Floats  # [queries, candidates, CANDIDATE_NAMES]
    query: Floats  # [queries, QUERY_NAMES]


def gather(
    log: Log, queries: Queries, scope: Scope = EVERYWHERE, extra: int = 0, fallback: Ints | None = None
) -> Evidence:
    """`fallback` places, [1 or queries, n], may serve as extras when the usual sources run short."""
    index, shape = log.index, (queries.size, CANDIDATES + extra)
    offered = next(each for each in (scope.among, fallback, np.empty((1, 0))) if each is not None)
    steps = int((queries.stop - queries.start).max(initial=0))
    work = workspace(
        places=steps + crowd.CROWD_PLACES + social.SOCIAL_PLACES + max(offered.shape[1], SCAN_LIMIT),
        people=social.STRANGERS_MET + int(index.friends.size[queries.user].max(initial=0)),
        steps=steps + 1,
        shares=candidates.SHARES,
    )
    evidence = Evidence(
        np.full(shape, UNKNOWN, np.int32),
        np.zeros(shape, bool),
        np.zeros((*shape, len(C)), np.float32),
        np.zeros((queries.size, len(QUERY_NAMES)), np.float32),
    )
    offered, foreign = np.ascontiguousarray(offered, np.int32), _foreign_points(queries, index.places)
    _gather(index, queries, foreign, offered, scope.among is not None, bool(scope.new_only), work, evidence)
    return evidence


def _foreign_points(queries: Queries, known: int) -> Floats:
    """The positions of the places that only a raw history holds."""
    history = queries.history
    steps = slice(queries.start.min(initial=len(history.place)), queries.stop.max(initial=0))
    foreign = np.flatnonzero(history.place[steps] >= known) + steps.start
    points = np.full((history.place[foreign].max(initial=known - 1) + 1 - known, 3), np.nan)
    points[history.place[foreign] - known] = points_km(history.lat[foreign], history.lon[foreign])
    return points


@kernel
def _gather(
    index: Index,
    queries: Queries,
    foreign_points: Floats,
    offered: Ints,
    only_offered: bool,
    new_only: bool,
    work: Workspace,
    out: Evidence,
) -> None:
    history = queries.history
    for q in range(len(queries.user)):
        moment, query = moment_of(index, queries, q), out.query[q]
        list_own_places(history, moment, work)
        places.look_up(index, foreign_points, moment, work, 0)
        own = _tally_own(history, moment, work, query)
        _tally_others(index, history, moment, work, own)
        retrieved = used(work.pool)
        places.look_up(index, foreign_points, moment, work, own.size)
        _describe_query(index, history, moment, work, own, query)

        offer = offered[min(q, len(offered) - 1)]
        for place in offer:
            if place != UNKNOWN:
                slot_for(work.pool, int(place))
        places.look_up(index, foreign_points, moment, work, retrieved)
        candidates.allow(work, offer, only_offered, own.size if new_only else 0)
        positions.choose_anchors(work, own)
        candidates.guess(index, moment, work, own, retrieved, query[Q.EXPLORING_AFTER_GAP])

        for first, last in ((0, CANDIDATES), (CANDIDATES, out.place.shape[1])):
            found = candidates.choose(work, retrieved if first == 0 else used(work.pool), last - first)
            for i in range(found):
                slot = work.candidates[i]
                out.place[q, first + i], out.allowed[q, first + i] = work.pool.code[slot], work.allowed[slot]
            _describe(
                index, history, moment, work, own, work.candidates[:found], out.candidate[q, first:last]
            )
        positions.count_closer(out.candidate[q], work.candidate_km)
        clear(work.pool)
        clear(work.people)
        clear(work.categories)


@subroutine
def _tally_own(history: Visits, moment: Moment, work: Workspace, query: Floats) -> OwnPlaces:
    weigh_steps(history, moment, work.steps)
    habits.tally_visits(history, moment, work)
    habits.tally_hours(history, moment, work)
    habits.tally_upcoming(history, moment, work)
    own = own_places(moment, work)
    moves.tally_moves(history, moment, work, own)
    moves.tally_routes(history, moment, work, own)
    rhythm.describe_rhythm(history, moment, work, query)
    rhythm.expect_hours(moment, work, float(query[Q.WAIT_HOURS]))
    rhythm.tally_expected(history, moment, work, own)
    rhythm.tally_outings(history, moment, work)
    return own


@subroutine
def _tally_others(index: Index, history: Visits, moment: Moment, work: Workspace, own: OwnPlaces) -> None:
    social.weigh_people(index, history, moment, work)
    region = UNKNOWN
    if own.size:
        crowd.tally_paths(index, history, moment, work)
        region = crowd.tally_neighbours(index, history, moment, work, own)
    social.tally_people(index, moment, work)
    if region != UNKNOWN:
        crowd.tally_latest(index, moment, work, index.by_region, region)
    if region == UNKNOWN or used(work.pool) < CANDIDATES:
        crowd.tally_latest(index, moment, work, index.timeline, 0)


@subroutine
def _describe_query(
    index: Index, history: Visits, moment: Moment, work: Workspace, own: OwnPlaces, query: Floats
) -> None:
    situation.describe_time(moment, query)
    situation.describe_user(index, moment, work, own, query)
    situation.describe_last_move(history, moment, work, own, query)
    situation.total_tallies(work, query)
    if own.size:
        moves.describe_tendencies(history, moment, work, own, query)


@subroutine
def _describe(
    index: Index, history: Visits, moment: Moment, work: Workspace, own: OwnPlaces, slots: Ints, rows: Floats
) -> None:
    places.copy_tallies(work, slots, rows)
    places.describe_acquaintance(history, moment, work, own, slots, rows)
    records.describe_records(index, moment, work, own, slots, rows)
    places.describe_categories(index, history, moment, work, own, slots, rows)
    positions.describe_distances(work, own, slots, rows)
    positions.describe_surroundings(work, own, slots, rows)
