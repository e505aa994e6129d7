"""Where each candidate lies: from the last move, from the user's own places, and among its rivals."""

import math

from nextplace.models.ranker.columns import C
from nextplace.models.ranker.evidence.history import OwnPlaces
from nextplace.models.ranker.evidence.similarity import (
    FAR_KM2,
    known_km,
    least,
    nearness,
    slots_km2,
    squared_km,
)
from nextplace.models.ranker.evidence.workspace import ANCHORS, CANDIDATES, Chosen, Pool
from nextplace.util.arrays import Floats
from nextplace.util.compiled import subroutine
from nextplace.util.top_k import TopK, select

BLOCK_KM, WALK_KM, DISTRICT_KM = 0.2, math.sqrt(0.5), 2.0


@subroutine
def choose_anchors(pool: Pool, own: OwnPlaces, anchors: TopK) -> int:
    """The user's main places with a position stand for all of them. Returns how many there are."""
    sums = pool.table.sums
    for slot in range(own.size):
        weight = sums[C.VISITS_MANY_STEPS, slot] + sums[C.AT_HOUR_AND_DAY_TYPE, slot]
        anchors.keys[slot] = 0 if math.isnan(pool.point[0, slot]) else weight
    return select(anchors, own.size, ANCHORS)


@subroutine
def describe_distances(point: Floats, own: OwnPlaces, chosen: Chosen, rows: Floats) -> None:
    back = known_km(slots_km2(point, own.last, own.previous))
    for i in range(len(rows)):
        slot = chosen.slot[i]
        from_usual, from_last = slots_km2(point, slot, own.usual), slots_km2(point, slot, own.last)
        there, from_previous = known_km(from_last), known_km(slots_km2(point, slot, own.previous))
        cosine = (from_previous**2 - there**2 - back**2) / (2 * there * back + 1e-3) * (there * back > 0)
        rows[i, C.LOCATED], rows[i, C.KM_FROM_LAST] = from_last < FAR_KM2, there
        rows[i, C.KM_FROM_USUAL], rows[i, C.KM_FROM_PREVIOUS] = known_km(from_usual), from_previous
        rows[i, C.ONWARD] = (from_usual < FAR_KM2) * math.exp(min(max(cosine, -1.0), 1.0))


@subroutine
def describe_surroundings(pool: Pool, anchors: TopK, count: int, chosen: Chosen, rows: Floats) -> None:
    """The user's visits to other places around each candidate."""
    point, sums = pool.point, pool.table.sums
    for i in range(len(rows)):
        for axis in range(3):
            chosen.point[axis, i] = point[axis, chosen.slot[i]]
        chosen.closest_km2[i] = FAR_KM2
        chosen.on_block[i] = chosen.in_district[i] = chosen.at_hour[i] = chosen.when_expected[i] = 0
    for anchor in range(count):
        slot = anchors.chosen[anchor]
        x, y, z, visits = point[0, slot], point[1, slot], point[2, slot], sums[C.VISITS_MANY_STEPS, slot]
        at_hour, when_expected = sums[C.AT_HOUR_AND_DAY_TYPE, slot], sums[C.WHEN_EXPECTED_AFTER_PAUSE, slot]
        for i in range(CANDIDATES):
            squared = squared_km(chosen.point[0, i] - x, chosen.point[1, i] - y, chosen.point[2, i] - z)
            squared = squared if squared > 0 else FAR_KM2
            walk = nearness(squared, WALK_KM)
            chosen.closest_km2[i] = least(squared, chosen.closest_km2[i])
            chosen.on_block[i] += visits * nearness(squared, BLOCK_KM)
            chosen.in_district[i] += visits * nearness(squared, DISTRICT_KM)
            chosen.at_hour[i] += at_hour * walk
            chosen.when_expected[i] += when_expected * walk
    for i in range(len(rows)):
        rows[i, C.KM_FROM_OWN] = known_km(chosen.closest_km2[i])
        rows[i, C.OWN_ON_BLOCK], rows[i, C.OWN_IN_DISTRICT] = chosen.on_block[i], chosen.in_district[i]
        rows[i, C.OWN_NEARBY_AT_HOUR] = chosen.at_hour[i]
        rows[i, C.OWN_NEARBY_WHEN_EXPECTED] = chosen.when_expected[i]


@subroutine
def count_closer(chosen: Chosen, rows: Floats) -> None:
    for i in range(CANDIDATES):
        chosen.rival_km[i] = rows[i, C.KM_FROM_LAST] if rows[i, C.LOCATED] else FAR_KM2
    for i in range(len(rows)):
        closer, km = 0, rows[i, C.KM_FROM_LAST]
        for rival in range(CANDIDATES):
            closer += chosen.rival_km[rival] < km
        rows[i, C.CLOSER_CANDIDATES] = closer
