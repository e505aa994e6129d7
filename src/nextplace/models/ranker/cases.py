"""Training cases: evidence is made as it is needed and then dropped, so memory does not grow with the log."""

from typing import NamedTuple

import numpy as np

from nextplace.log import Log, Queries
from nextplace.log.outages import Outages
from nextplace.log.stamps import ROW_BITS, ROW_MASK, stamps
from nextplace.models.contract import Scope
from nextplace.models.forecasts import EDGES, LONGEST_HORIZON
from nextplace.models.ranker.evidence import CANDIDATES, gather
from nextplace.models.ranker.sampling import Sample, Silences
from nextplace.models.ranker.scorer import VISIT_INTERVALS, Inputs
from nextplace.util.arrays import UNKNOWN, Bools, Floats, Ints, spans
from nextplace.util.units import WEEK

BRIDGED = WEEK
"""Beyond this wait, outages shorter than it only stop the clock. Some logs never run unbroken for long."""


class Survival(NamedTuple):
    """By interval of EDGES, on the last axis."""

    at_risk: Floats  # 1 if it is on record and the event did not come earlier; the last may count in part
    event: Bools


class Cases(NamedTuple):
    inputs: Inputs
    answer: Ints  # which candidate came next; CANDIDATES for "somewhere else"; UNKNOWN for none
    wait: Survival | None = None  # of any check-in
    visit: Survival | None = None  # of a visit to each candidate


def make_cases(log: Log, sample: Sample, forecasts: bool = True) -> Cases:
    queries = sample.ask(log)
    if not (forecasts and isinstance(sample, Silences)):
        evidence = gather(log, queries)
        return Cases(Inputs.of(evidence), _answer(log, sample.row, evidence.place))
    # An audience asks about places that were not retrieved for the user, so the head must meet some.
    offered = _visited_before(log, queries, sample.bystanders)
    evidence = gather(log, queries, Scope(among=offered), offered.shape[1])
    outages, now = log.outages, sample.now
    long = outages.stop - outages.start >= BRIDGED
    until = Outages(outages.start[long], outages.stop[long]).clear_until(now, log.end)
    clear, bridged = outages.clear_until(now, log.end) - now, _recorded(log, now, until)
    known = np.where(EDGES[:-1] < BRIDGED, clear[:, None], bridged[:, None])
    wait = np.where(sample.row == UNKNOWN, EDGES[-1], _recorded(log, now, log.time[sample.row]))
    visits = _first_visits(log, queries, evidence.place, until - bridged + LONGEST_HORIZON)
    real = (evidence.place != UNKNOWN)[:, :, None]
    return Cases(
        Inputs.of(evidence),
        _answer(log, sample.row, evidence.place),
        _survival(wait, known),
        _survival(visits, known[:, None, :VISIT_INTERVALS] * real),
    )


def _recorded(log: Log, start: Ints, stop: Ints) -> Ints:
    """The seconds in between, less outages."""
    return log.outages.recorded(stop) - log.outages.recorded(start)


def _answer(log: Log, rows: Ints, candidates: Ints) -> Ints:
    right = candidates[:, :CANDIDATES] == log.place[rows, None]
    return np.where(rows == UNKNOWN, UNKNOWN, np.where(right.any(axis=1), right.argmax(axis=1), CANDIDATES))


def _visited_before(log: Log, queries: Queries, shares: Floats) -> Ints:
    earlier = np.searchsorted(log.timeline[0], queries.as_of)[:, None] * shares
    places: Ints = log.place[log.timeline[0][earlier.astype(np.int64)] & ROW_MASK]
    return places


def _first_visits(log: Log, queries: Queries, places: Ints, until: Ints) -> Ints:
    """The wait for the user's first visit to each of their row's places or, with none, LONGEST_HORIZON."""
    pool, start, _ = log.by_user.lists
    seen = queries.stop - queries.start
    sizes = log.by_user.count_before(queries.user, stamps(until)) - seen
    later, query = pool[spans(start[queries.user] + seen, sizes)], np.repeat(np.arange(queries.size), sizes)
    pairs, first = np.unique(query << 32 | log.place[later & ROW_MASK], return_index=True)
    waits = np.append(_recorded(log, queries.now[query[first]], later[first] >> ROW_BITS), LONGEST_HORIZON)
    wanted = np.arange(queries.size)[:, None] << 32 | places
    at = np.searchsorted(pairs, wanted)
    return np.where(np.append(pairs, 0)[at] == wanted, waits[at], LONGEST_HORIZON)


def _survival(wait: Ints, known: Ints) -> Survival:
    """`known` says, for each interval, how far the record runs."""
    edges, wait = EDGES[: known.shape[-1] + 1], wait[..., None]
    covered, reached = (known >= edges[1:]).astype(np.float32), wait >= edges[:-1]
    if len(edges) == len(EDGES):
        # Few logs cover the last interval, so part of it counts. Its hazard falls about as 1 / time.
        start, stop = edges[-2:]
        covered[..., -1] = np.log(known[..., -1].clip(start, stop) / start) / np.log(stop / start)
    event = (covered > 0) & reached & (wait < np.minimum(edges[1:], known))
    return Survival(np.maximum(covered * reached, event), event)
