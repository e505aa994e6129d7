"""Training cases: evidence is made as it is needed and then dropped, so memory does not grow with the log."""

from typing import NamedTuple

import numpy as np

from nextplace.log import Log, Queries
from nextplace.log.stamps import ROW_BITS, ROW_MASK, stamps
from nextplace.models.contract import Scope
from nextplace.models.forecasts import EDGES, LONGEST_HORIZON
from nextplace.models.ranker.evidence import CANDIDATES, gather
from nextplace.models.ranker.sampling import Sample, Silences
from nextplace.models.ranker.scorer import VISIT_INTERVALS, Inputs
from nextplace.util.arrays import UNKNOWN, Bools, Floats, Ints, spans


class Survival(NamedTuple):
    """By interval of EDGES, on the last axis."""

    at_risk: Bools  # the record covers all of it, and the event did not come earlier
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
    clear = log.outages.clear_until(sample.now, log.end) - sample.now
    covered = EDGES[1:] <= clear[:, None]
    wait = np.where(sample.row == UNKNOWN, EDGES[-1], log.time[sample.row] - sample.now)
    real = (evidence.place != UNKNOWN)[:, :, None]
    return Cases(
        Inputs.of(evidence),
        _answer(log, sample.row, evidence.place),
        _survival(wait, covered),
        _survival(_first_visits(log, queries, evidence.place), covered[:, None, :VISIT_INTERVALS] & real),
    )


def _answer(log: Log, rows: Ints, candidates: Ints) -> Ints:
    right = candidates[:, :CANDIDATES] == log.place[rows, None]
    return np.where(rows == UNKNOWN, UNKNOWN, np.where(right.any(axis=1), right.argmax(axis=1), CANDIDATES))


def _visited_before(log: Log, queries: Queries, shares: Floats) -> Ints:
    earlier = np.searchsorted(log.timeline[0], queries.as_of)[:, None] * shares
    return log.place[log.timeline[0][earlier.astype(np.int64)] & ROW_MASK]


def _first_visits(log: Log, queries: Queries, places: Ints) -> Ints:
    """The wait for the user's first visit to each of their row's places, or LONGEST_HORIZON."""
    pool, start, _ = log.by_user.lists
    seen = queries.stop - queries.start
    sizes = log.by_user.count_before(queries.user, stamps(queries.now + LONGEST_HORIZON)) - seen
    later, query = pool[spans(start[queries.user] + seen, sizes)], np.repeat(np.arange(queries.size), sizes)
    pairs, first = np.unique(query << 32 | log.place[later & ROW_MASK], return_index=True)
    waits = np.append((later[first] >> ROW_BITS) - queries.now[query[first]], LONGEST_HORIZON)
    wanted = np.arange(queries.size)[:, None] << 32 | places
    at = np.searchsorted(pairs, wanted)
    return np.where(np.append(pairs, 0)[at] == wanted, waits[at], LONGEST_HORIZON)


def _survival(wait: Ints, covered: Bools) -> Survival:
    edges, wait = EDGES[: covered.shape[-1] + 1], wait[..., None]
    at_risk = covered & (wait >= edges[:-1])
    return Survival(at_risk, at_risk & (wait < edges[1:]))
