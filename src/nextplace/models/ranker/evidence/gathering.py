"""The steps that each query goes through: fill a pool of places, choose the candidates, and describe them."""

from typing import NamedTuple

import numpy as np

from nextplace.data.geography import points_km
from nextplace.log import Log, Queries, Visits
from nextplace.log.index import Index
from nextplace.log.outages import Outages
from nextplace.models.contract import EVERYWHERE, Scope
from nextplace.models.forecasts import WEEK_HOURS
from nextplace.models.ranker.columns import QUERY_NAMES, C, Q
from nextplace.models.ranker.evidence import (
    candidates,
    crowd,
    habits,
    history,
    moves,
    places,
    positions,
    records,
    rhythm,
    situation,
    social,
)
from nextplace.models.ranker.evidence.moment import moments
from nextplace.models.ranker.evidence.similarity import paused
from nextplace.models.ranker.evidence.workspace import CANDIDATES, Workspace, workspace
from nextplace.util.arrays import UNKNOWN, Bools, Floats, Ints
from nextplace.util.compiled import kernel
from nextplace.util.sum_table import clear, used


class Evidence(NamedTuple):
    """The first CANDIDATES of each query are the same under any scope. Extra ones serve the scope."""

    place: Ints  # [queries, candidates], padded with UNKNOWN
    allowed: Bools  # by the scope
    candidate: Floats  # [queries, candidates, CANDIDATE_NAMES]
    query: Floats  # [queries, QUERY_NAMES]
    pace: Floats  # as in `Waits`


def gather(
    log: Log, queries: Queries, scope: Scope = EVERYWHERE, extra: int = 0, fallback: Ints | None = None
) -> Evidence:
    """`fallback` places, [1 or queries, n], may serve as extras when the usual sources run short."""
    index, visits, shape = log.index, queries.history, (queries.size, CANDIDATES + extra)
    offered = next(each for each in (scope.among, fallback, np.empty((1, 0))) if each is not None)
    steps = slice(queries.start.min(initial=len(visits.place)), queries.stop.max(initial=0))
    foreign = _foreign_points(visits, steps, index.places)
    own = int((queries.stop - queries.start).max(initial=0))
    friends = np.where(queries.user == UNKNOWN, 0, index.friends.size[queries.user])
    work = workspace(
        places=index.places + len(foreign),
        users=len(log.users),
        categories=max(index.categories, int(visits.category[steps].max(initial=0)) + 1),
        own=own,
        others=crowd.CROWD_PLACES + social.SOCIAL_PLACES + offered.shape[1],
        people=social.STRANGERS_MET + int(friends.max(initial=0)),
    )
    evidence = Evidence(
        np.full(shape, UNKNOWN, np.int32),
        np.zeros(shape, bool),
        np.zeros((*shape, len(C)), np.float32),
        np.zeros((queries.size, len(QUERY_NAMES)), np.float32),
        np.empty((queries.size, WEEK_HOURS), np.float32),
    )
    evidence.query[:, Q.FRIEND_COUNT] = friends
    offered, options = (
        np.ascontiguousarray(offered, np.int32),
        (scope.among is not None, bool(scope.new_only)),
    )
    _gather(index, log.outages, visits, moments(log, queries), foreign, offered, *options, work, evidence)
    return evidence


def _foreign_points(visits: Visits, steps: slice, known: int) -> Floats:
    """The positions of the places that only a raw history holds."""
    foreign = np.flatnonzero(visits.place[steps] >= known) + steps.start
    points = np.full((visits.place[foreign].max(initial=known - 1) + 1 - known, 3), np.nan)
    points[visits.place[foreign] - known] = points_km(visits.lat[foreign], visits.lon[foreign])
    return points


@kernel
def _gather(
    index: Index,
    outages: Outages,
    visits: Visits,
    asked: np.ndarray,
    foreign: Floats,
    offered: Ints,
    only_offered: bool,
    new_only: bool,
    work: Workspace,
    out: Evidence,
) -> None:
    pool, people, steps, week, chosen, top = (
        work.pool,
        work.people,
        work.steps,
        work.week,
        work.chosen,
        work.top,
    )
    table, by_place, points, width = pool.table, index.by_place, index.cells.point, out.place.shape[1]
    for q in range(len(asked)):
        moment, query = asked[q], out.query[q]

        # The user's own history
        history.list_own_places(visits, moment, pool, steps)
        places.look_up(by_place, points, foreign, index.places, moment.as_of, pool, 0)
        history.list_steps(visits, outages, moment, pool, steps)
        history.weigh_steps(moment, steps)
        habits.weigh_visits(moment, steps)
        habits.weigh_hours(moment, steps)
        moves.weigh_moves(moment, steps)
        moves.weigh_routes(moment, steps)
        rhythm.describe_silence(moment, steps, query)
        total = rhythm.count_hours(moment, steps, week)
        rhythm.expect_hours(moment, week, total, float(query[Q.WAIT_HOURS]))
        rhythm.weigh_expected(moment, steps, week)
        history.tally_steps(moment, steps, table.sums)
        own = history.own_places(moment, pool, steps)
        places.tally_categories(visits.category, pool, own, work.categories)

        # Other people
        social.weigh_people(index, moment, pool, steps, people)
        region = UNKNOWN
        if own.size:
            crowd.tally_paths(index, visits, moment, table)
            region = crowd.tally_neighbours(index, visits, moment, pool, own, top, work.neighbours)
            query[Q.CATEGORISED] = visits.category[moment.stop - 1] != UNKNOWN
        social.tally_people(index, moment, people, top, work.trails, table)
        if region != UNKNOWN:
            crowd.tally_latest(index.by_region, region, index.user, index.place, moment, table)
        if region == UNKNOWN or used(table) < CANDIDATES:
            crowd.tally_latest(index.timeline, 0, index.user, index.place, moment, table)

        # The query's columns
        situation.describe_time(moment, query)
        situation.describe_whereabouts(moment, pool, steps, own, query)
        situation.total_tallies(table, own, query)
        rhythm.describe_activity(moment, steps, query)
        rhythm.describe_pace(moment, week, total, out.pace[q])
        moves.describe_tendencies(moment, steps, query)
        query[Q.USUAL_KM] = moves.usual_km(moment, steps, pool.point)

        # The candidates, a hundred at a time
        among, settled = used(table), paused(moment.silence)
        candidates.allow(pool, offered[min(q, len(offered) - 1)], only_offered, own.size * new_only)
        places.look_up(by_place, points, foreign, index.places, moment.as_of, pool, own.size)
        candidates.measure_appeal(pool, own, settled)
        candidates.guess(pool, among, settled, float(query[Q.EXPLORING_AFTER_GAP]), top.keys)
        candidates.break_ties(pool, index.tiebreak, index.places, top.keys)
        anchor_count = positions.choose_anchors(pool, own, work.anchors)
        for first in range(0, width, CANDIDATES):
            found = candidates.choose(pool, top, among, min(width - first, CANDIDATES), chosen)
            rows, among = out.candidate[q, first : first + found], used(table)
            for i in range(found):
                slot = chosen.slot[i]
                out.place[q, first + i], out.allowed[q, first + i] = table.code[slot], pool.allowed[slot]
            places.describe_places(visits, index.category, work.categories, moment, pool, own, chosen, rows)
            count = records.fetch_records(index, moment, pool, own.last, chosen, work.records, rows)
            records.weigh_records(moment, work.records, count)
            records.describe_records(moment.user, people, work.met, week, work.records, rows)
            positions.describe_distances(pool.point, own, chosen, rows)
            positions.describe_surroundings(pool, work.anchors, anchor_count, chosen, rows)
        positions.count_closer(chosen, out.candidate[q])
        clear(table)
        clear(people)
        clear(work.categories)
