"""Choosing the candidates from the pool, by a rough guess at each place's chance."""

import numpy as np

from nextplace.models.ranker.columns import C
from nextplace.models.ranker.evidence.history import OwnPlaces
from nextplace.models.ranker.evidence.similarity import fading, squared_km
from nextplace.models.ranker.evidence.workspace import (
    ANYWHERE,
    AROUND_USUAL,
    IN_DISTRICT,
    ON_BLOCK,
    REACH,
    Chosen,
    Pool,
)
from nextplace.util.arrays import UNKNOWN, Floats, Ints
from nextplace.util.compiled import subroutine
from nextplace.util.sum_table import slot_for, used
from nextplace.util.top_k import TopK, select, untied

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
APPEAL = {
    ON_BLOCK: (0.08, 0.02),
    IN_DISTRICT: (0.08, 0.06),
    AROUND_USUAL: (0.13, 0.15),
    ANYWHERE: (0.03, 0.1),
}
"""For popular places."""

BLOCK_KM, DISTRICT_KM, CITY_KM = 0.15, 2.0, 20.0

SOURCES = np.array([*OWN, *OTHERS, *APPEAL])
WEIGHTS = np.array([*OWN.values(), *OTHERS.values(), *APPEAL.values()])
OWN_SOURCES, TALLIED_SOURCES = len(OWN), len(OWN) + len(OTHERS)


@subroutine
def allow(pool: Pool, offer: Ints, only_offered: bool, barred_slots: int) -> None:
    """Add the places on offer, and mark those of the pool that may be answers."""
    for slot in range(used(pool.table)):
        pool.allowed[slot] = not only_offered
    for i in range(len(offer)):
        if offer[i] != UNKNOWN:
            pool.allowed[slot_for(pool.table, int(offer[i]))] = True
    for slot in range(barred_slots):
        pool.allowed[slot] = False


@subroutine
def measure_appeal(pool: Pool, own: OwnPlaces, settled: float) -> None:
    point, appeal, count = pool.point, pool.appeal, used(pool.table)
    # Two loops, each with few enough arrays to be vectorised. The rows hold distances in between.
    for row, origin in ((ON_BLOCK, own.last), (AROUND_USUAL, own.usual)):
        x, y, z, known = point[0, origin], point[1, origin], point[2, origin], own.size > 0
        for slot in range(count):
            appeal[row, slot] = known * np.sqrt(
                squared_km(point[0, slot] - x, point[1, slot] - y, point[2, slot] - z)
            )
    for slot in range(count):
        appeal[ANYWHERE, slot] = np.sqrt(
            (pool.popularity[slot] + 0.5) * (1 + pool.table.sums[C.REGION_SHARE, slot])
        )
    for slot in range(count):
        km, km_from_usual, anywhere = (
            appeal[ON_BLOCK, slot],
            appeal[AROUND_USUAL, slot],
            appeal[ANYWHERE, slot],
        )
        near, homely = 1 / (1 + km / CITY_KM), settled / (1 + km_from_usual / CITY_KM)
        appeal[REACH, slot] = 0.05 + 0.95 * (near if near > homely else homely)
        appeal[ON_BLOCK, slot] = anywhere * fading(km, BLOCK_KM)
        appeal[IN_DISTRICT, slot] = anywhere * fading(km, DISTRICT_KM)
        appeal[AROUND_USUAL, slot] = anywhere * fading(km_from_usual, DISTRICT_KM)


@subroutine
def guess(pool: Pool, retrieved: int, settled: float, exploring: float, keys: Floats) -> None:
    """Make a rough chance the key of every place of the pool.

    It is a mixture of the sources' shares, so a long history cannot crowd out new places. Shares are of the
    places retrieved, so those that a scope adds change nothing.
    """
    sums, appeal, count = pool.table.sums, pool.appeal, used(pool.table)
    for slot in range(count):
        keys[slot] = 0
    for source in range(len(SOURCES)):
        row, tallied, total = SOURCES[source], source < TALLIED_SOURCES, 1.0
        for slot in range(retrieved):
            total += appeal[REACH, slot] * sums[row, slot] if tallied else appeal[row, slot]
        inclination = 1.1 - exploring if source < OWN_SOURCES else 1.5 * (0.1 + exploring)
        weight = inclination * ((1 - settled) * WEIGHTS[source, 0] + settled * WEIGHTS[source, 1]) / total
        for slot in range(count):
            keys[slot] += weight * (appeal[REACH, slot] * sums[row, slot] if tallied else appeal[row, slot])


@subroutine
def break_ties(pool: Pool, tiebreak: Ints, known: int, keys: Floats) -> None:
    for slot in range(used(pool.table)):
        place = pool.table.code[slot]
        keys[slot] = untied(keys[slot], tiebreak[place] if place < known else 0)


@subroutine
def choose(pool: Pool, top: TopK, among: int, k: int, chosen: Chosen) -> int:
    """Choose the k likeliest of the first slots. Returns how many there are.

    A later call chooses among the rest, and only those allowed.
    """
    found = select(top, among, k)
    for i in range(found):
        chosen.slot[i] = top.chosen[i]
        top.keys[top.chosen[i]] = 0
    for slot in range(used(pool.table)):
        top.keys[slot] *= pool.allowed[slot]
    return found
