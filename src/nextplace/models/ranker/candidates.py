"""Choosing the candidates from the pool, by a rough guess at each place's chance."""

import math

from nextplace.arrays import Floats
from nextplace.compiled import subroutine
from nextplace.log.index import Index
from nextplace.log.postings import visible
from nextplace.models.ranker.columns import C
from nextplace.models.ranker.habits import slot_back
from nextplace.models.ranker.moment import Moment
from nextplace.models.ranker.similarity import HOUR, fading, squared_km
from nextplace.models.ranker.workspace import NO_SLOT, Workspace, used


@subroutine
def locate(index: Index, strange_points: Floats, moment: Moment, work: Workspace, first: int) -> None:
    """Look up the position and visit count of the pool's places, from this slot on."""
    for slot in range(first, used(work.pool)):
        place = work.pool.code[slot]
        known = place < index.places
        start, stop = visible(index.by_place, place, moment.as_of) if known else (0, 0)
        work.popularity[slot] = stop - start
        for axis in range(3):
            work.point[slot, axis] = (
                index.cells.point[place, axis] if known else strange_points[place - index.places, axis]
            )


@subroutine
def prior(moment: Moment, work: Workspace, slot: int, usual: int) -> float:
    sums, last = work.pool.sums, slot_back(moment, work, 0)
    appeal = math.sqrt(work.popularity[slot] + 0.5) * (1 + sums[slot, C.REGION_SHARE])
    if last == NO_SLOT:
        return float(1e-3 * appeal)
    km, km_from_usual = (
        math.sqrt(squared_km(work.point, slot, work.point, last)),
        math.sqrt(squared_km(work.point, slot, work.point, usual)),
    )
    lingering = 0.5 if moment.gap < 0 else 0.1 + fading(moment.gap, 4.0 * HOUR)
    reach = 0.1 + 0.9 / (1 + km / 30)
    own = (
        sums[slot, C.VISITS_MANY_STEPS]
        + 0.1 * sums[slot, C.VISITS_MONTH]
        + 0.02 * sums[slot, C.VISITS]
        + sums[slot, C.MOVES_FROM_NEARBY]
        + sums[slot, C.AT_HOUR_AND_DAY_TYPE]
    )
    paths = (
        sums[slot, C.CROWD_MOVES_GAP]
        + 0.1 * sums[slot, C.CROWD_MOVES]
        + 0.3 * (sums[slot, C.CROWD_MOVES_LATER] + sums[slot, C.CROWD_MOVES_BACK])
        + 0.2 * (sums[slot, C.CROWD_MOVES_FROM_EARLIER] + sums[slot, C.CROWD_MOVES_FROM_NEARBY])
    )
    social = (
        0.03 * sums[slot, C.FRIENDS]
        + sums[slot, C.FRIENDS_NOW]
        + sums[slot, C.REGION_MINUTES]
        + 0.1 * (sums[slot, C.COMPANIONS] + sums[slot, C.SIMILAR])
        + sums[slot, C.COMPANIONS_NOW]
    )
    around = appeal * (
        lingering * 0.3 / (1 + km / 0.15) + 0.01 / (1 + km / 3) + 0.01 / (1 + km_from_usual / 2)
    )
    return float(reach * (own + 0.15 * paths + 0.4 * social) + 0.5 * around + 1e-5 * appeal)
