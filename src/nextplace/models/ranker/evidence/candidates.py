"""Choosing the candidates from the pool, by a rough guess at each place's chance."""

import math

import numpy as np

from nextplace.log.index import Index
from nextplace.models.ranker.columns import C
from nextplace.models.ranker.evidence.history import OwnPlaces
from nextplace.models.ranker.evidence.moment import Moment
from nextplace.models.ranker.evidence.similarity import fading, paused, squared_km
from nextplace.models.ranker.evidence.workspace import Workspace
from nextplace.util.arrays import UNKNOWN, Ints
from nextplace.util.compiled import subroutine
from nextplace.util.hash_table import find, used
from nextplace.util.top_k import select, untied

CANDIDATES = 100

# Mixture weights, straight after a check-in and after a silence. The first are rounded maximum-likelihood
# estimates on the training parts of the public sets. The second shift them from the last place to habits.
OWN = {
    C.VISITS: (0.13, 0.15),
    C.VISITS_MANY_STEPS: (0.06, 0.1),
    C.VISITS_MONTH: (0.03, 0.1),
    C.MOVES_FROM_NEARBY: (0.3, 0.05),
    C.AT_HOUR_AND_DAY_TYPE: (0.3, 0.02),
    C.WHEN_EXPECTED_AFTER_PAUSE: (0, 0.4),
}
OTHERS = {
    C.CROWD_MOVES_GAP: (0.1, 0.04),
    C.CROWD_MOVES_LATER: (0.02, 0.01),
    C.CROWD_MOVES_BACK: (0.05, 0.01),
    C.CROWD_MOVES_FROM_EARLIER: (0.02, 0.02),
    C.CROWD_MOVES_FROM_NEARBY: (0.07, 0.02),
    C.FRIENDS: (0.03, 0.04),
    C.FRIENDS_NOW: (0.02, 0.02),
    C.COMPANIONS: (0.14, 0.1),
    C.COMPANIONS_NOW: (0.7, 0.1),
    C.REGION_SHARE: (0.02, 0.06),
    C.NEAREST_NEW: (0.03, 0.01),
}
APPEAL = ((0.08, 0.02), (0.08, 0.06), (0.13, 0.15), (0.03, 0.1))
"""Popular places: on the block, in the district, around the usual place, and anywhere."""

BLOCK_KM, DISTRICT_KM, CITY_KM = 0.15, 2.0, 20.0

COLUMNS = np.array([*OWN, *OTHERS])
WEIGHTS = np.array([*OWN.values(), *OTHERS.values(), *APPEAL])
SHARES, OWN_SHARES = len(WEIGHTS), len(OWN)
ON_BLOCK, IN_DISTRICT, AROUND_USUAL, ANYWHERE = range(len(COLUMNS), SHARES)


@subroutine
def allow(work: Workspace, offer: Ints, only_offered: bool, barred_slots: int) -> None:
    """Mark the places of the pool that may be answers."""
    for slot in range(used(work.pool)):
        work.allowed[slot] = not only_offered
    for place in offer:
        if place != UNKNOWN:
            work.allowed[find(work.pool, int(place))] = True
    for slot in range(barred_slots):
        work.allowed[slot] = False


@subroutine
def guess(
    index: Index, moment: Moment, work: Workspace, own: OwnPlaces, retrieved: int, exploring: float
) -> None:
    """Make a rough chance the key of every place of the pool.

    It is a mixture of the sources' shares, so a long history cannot crowd out new places. Shares are of the
    places retrieved, so those that a scope adds change nothing.
    """
    settled = paused(moment.silence)
    _measure_shares(work, own, settled)
    shares, weights = work.shares, work.share_weights
    for source in range(SHARES):
        weights[source] = 1
    for slot in range(retrieved):
        for source in range(SHARES):
            weights[source] += shares[slot, source]
    for source in range(SHARES):
        inclination = 1.1 - exploring if source < OWN_SHARES else 1.5 * (0.1 + exploring)
        weights[source] = (
            inclination
            * ((1 - settled) * WEIGHTS[source, 0] + settled * WEIGHTS[source, 1])
            / weights[source]
        )
    for slot in range(used(work.pool)):
        chance, place = 0.0, work.pool.code[slot]
        for source in range(SHARES):
            chance += weights[source] * shares[slot, source]
        work.top.keys[slot] = untied(chance, index.tiebreak[place] if place < index.places else 0)


@subroutine
def _measure_shares(work: Workspace, own: OwnPlaces, settled: float) -> None:
    sums, shares = work.pool.sums, work.shares
    for slot in range(used(work.pool)):
        km = km_from_usual = 0.0
        if own.size:
            km = math.sqrt(squared_km(work.point, slot, work.point, own.last))
            km_from_usual = math.sqrt(squared_km(work.point, slot, work.point, own.usual))
        appeal = math.sqrt((work.popularity[slot] + 0.5) * (1 + sums[slot, C.REGION_SHARE]))
        reach = 0.05 + 0.95 * max(1 / (1 + km / CITY_KM), settled / (1 + km_from_usual / CITY_KM))
        for source in range(len(COLUMNS)):
            shares[slot, source] = reach * sums[slot, COLUMNS[source]]
        shares[slot, ON_BLOCK] = appeal * fading(km, BLOCK_KM)
        shares[slot, IN_DISTRICT] = appeal * fading(km, DISTRICT_KM)
        shares[slot, AROUND_USUAL] = appeal * fading(km_from_usual, DISTRICT_KM)
        shares[slot, ANYWHERE] = appeal


@subroutine
def choose(work: Workspace, among: int, k: int) -> int:
    """Put the k likeliest of the first slots in `work.candidates`. Returns how many there are.

    A later call chooses among the rest, and only those allowed.
    """
    found = select(work.top, among, k)
    for i in range(found):
        work.candidates[i] = work.top.chosen[i]
        work.top.keys[work.top.chosen[i]] = 0
    for slot in range(used(work.pool)):
        work.top.keys[slot] *= work.allowed[slot]
    return found
