"""Choosing the candidates from the pool, by a rough guess at each place's chance."""

import math

import numpy as np

from nextplace.log.index import Index
from nextplace.log.postings import visible
from nextplace.models.ranker.columns import C
from nextplace.models.ranker.habits import slot_back
from nextplace.models.ranker.moment import Moment
from nextplace.models.ranker.similarity import fading, squared_km
from nextplace.models.ranker.workspace import NO_SLOT, Workspace, used
from nextplace.util.arrays import Floats
from nextplace.util.compiled import subroutine

# Mixture weights: rounded maximum-likelihood estimates on the training parts of the public sets.
OWN = {
    C.VISITS: 0.13,
    C.VISITS_MANY_STEPS: 0.06,
    C.VISITS_MONTH: 0.03,
    C.MOVES_FROM_NEARBY: 0.3,
    C.AT_HOUR_AND_DAY_TYPE: 0.3,
}
OTHERS = {
    C.CROWD_MOVES_GAP: 0.1,
    C.CROWD_MOVES_LATER: 0.02,
    C.CROWD_MOVES_BACK: 0.05,
    C.CROWD_MOVES_FROM_EARLIER: 0.02,
    C.CROWD_MOVES_FROM_NEARBY: 0.07,
    C.FRIENDS: 0.03,
    C.FRIENDS_NOW: 0.02,
    C.COMPANIONS: 0.14,
    C.COMPANIONS_NOW: 0.7,
    C.REGION_SHARE: 0.02,
    C.NEAREST_NEW: 0.03,
}
APPEAL = (0.08, 0.08, 0.13, 0.03)
"""Popular places: on the block, in the district, around the usual place, and anywhere."""

COLUMNS = np.array([*OWN, *OTHERS])
WEIGHTS = np.array([*OWN.values(), *OTHERS.values(), *APPEAL])
TERMS, OWN_TERMS = len(WEIGHTS), len(OWN)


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
def guess(moment: Moment, work: Workspace, retrieved: int, usual: int, exploring: float) -> None:
    """Put a rough chance for every place of the pool in `work.keys`.

    It is a mixture of the sources' shares, so a long history cannot crowd out new places. Shares are of the
    places retrieved, so those that a scope adds change nothing.
    """
    sums, terms, totals, last = work.pool.sums, work.terms, work.spare, slot_back(moment, work, 0)
    for term in range(TERMS):
        totals[term] = 1
    for slot in range(used(work.pool)):
        km = km_from_usual = 0.0
        if last != NO_SLOT:
            km = math.sqrt(squared_km(work.point, slot, work.point, last))
            km_from_usual = math.sqrt(squared_km(work.point, slot, work.point, usual))
        appeal = math.sqrt((work.popularity[slot] + 0.5) * (1 + sums[slot, C.REGION_SHARE]))
        reach = 0.05 + 0.95 / (1 + km / 20)
        for term in range(len(COLUMNS)):
            terms[slot, term] = reach * sums[slot, COLUMNS[term]]
        terms[slot, TERMS - 4] = appeal * fading(km, 0.15)
        terms[slot, TERMS - 3] = appeal * fading(km, 2.0)
        terms[slot, TERMS - 2] = appeal * fading(km_from_usual, 2.0)
        terms[slot, TERMS - 1] = appeal
        for term in range(TERMS if slot < retrieved else 0):
            totals[term] += terms[slot, term]

    for term in range(TERMS):
        mood = 1.1 - exploring if term < OWN_TERMS else 1.5 * (0.1 + exploring)
        totals[term] = mood * WEIGHTS[term] / totals[term]
    for slot in range(used(work.pool)):
        chance = 0.0
        for term in range(TERMS):
            chance += totals[term] * terms[slot, term]
        work.keys[slot] = chance
