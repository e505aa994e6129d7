"""Where each candidate lies: from the last move, from the user's own places, and among its rivals."""

import math

import numpy as np

from nextplace.models.ranker.columns import C
from nextplace.models.ranker.evidence.candidates import CANDIDATES
from nextplace.models.ranker.evidence.history import OwnPlaces
from nextplace.models.ranker.evidence.similarity import FAR_KM2, km, nearness, squared_km
from nextplace.models.ranker.evidence.workspace import ANCHORS, Workspace
from nextplace.util.arrays import Floats, Ints
from nextplace.util.compiled import subroutine
from nextplace.util.top_k import select

BLOCK_KM, WALK_KM, DISTRICT_KM = 0.2, math.sqrt(0.5), 2.0


@subroutine
def choose_anchors(work: Workspace, own: OwnPlaces) -> None:
    """The user's main places stand for all of them. Spare anchors lie far off, with no weight."""
    sums, anchors, point = work.pool.sums, work.anchors, work.point
    for slot in range(own.size):
        weight = sums[slot, C.VISITS_MANY_STEPS] + sums[slot, C.AT_PART_OF_DAY]
        work.top.keys[slot] = weight if squared_km(point, slot, point, own.usual) < FAR_KM2 else 0
    found = select(work.top, own.size, ANCHORS)
    for i in range(ANCHORS):
        real = i < found
        slot = work.top.chosen[i] if real else 0
        for axis in range(3):
            anchors.offset_km[axis, i] = point[slot, axis] - point[own.usual, axis] if real else FAR_KM2**0.5
        anchors.visits[i] = sums[slot, C.VISITS_MANY_STEPS] if real else 0
        anchors.visits_at_hour[i] = sums[slot, C.AT_HOUR_AND_DAY_TYPE] if real else 0
        anchors.moves_from_here[i] = sums[slot, C.MOVES_FROM_NEARBY] if real else 0
        anchors.visits_when_expected[i] = sums[slot, C.WHEN_EXPECTED_AFTER_PAUSE] if real else 0


@subroutine
def describe_distances(work: Workspace, own: OwnPlaces, slots: Ints, rows: Floats) -> None:
    point = work.point
    for i in range(len(slots) if own.size else 0):
        slot, row = slots[i], rows[i]
        if squared_km(point, slot, point, own.usual) == FAR_KM2:
            continue
        row[C.LOCATED] = squared_km(point, slot, point, own.last) < FAR_KM2
        row[C.KM_FROM_LAST], row[C.KM_FROM_USUAL] = km(point, slot, own.last), km(point, slot, own.usual)
        row[C.ONWARD] = 1
        if own.previous >= 0:
            row[C.KM_FROM_PREVIOUS] = km(point, slot, own.previous)
            there, back = row[C.KM_FROM_LAST], km(point, own.last, own.previous)
            if there > 0 and back > 0:
                cosine = (row[C.KM_FROM_PREVIOUS] ** 2 - there**2 - back**2) / (2 * there * back + 1e-3)
                row[C.ONWARD] = math.exp(min(max(cosine, -1.0), 1.0))


@subroutine
def describe_surroundings(work: Workspace, own: OwnPlaces, slots: Ints, rows: Floats) -> None:
    """The user's visits to other places around each candidate."""
    point, anchors, offset = work.point, work.anchors, work.anchors.offset_km
    for i in range(len(slots) if own.size else 0):
        slot, row = slots[i], rows[i]
        if squared_km(point, slot, point, own.usual) == FAR_KM2:
            continue
        x = np.float32(point[slot, 0] - point[own.usual, 0])
        y = np.float32(point[slot, 1] - point[own.usual, 1])
        z = np.float32(point[slot, 2] - point[own.usual, 2])
        block = district = at_hour = after_here = when_expected = 0.0
        closest = FAR_KM2
        for anchor in range(ANCHORS):
            squared = (
                (offset[0, anchor] - x) ** 2 + (offset[1, anchor] - y) ** 2 + (offset[2, anchor] - z) ** 2
            )
            if squared > 0:
                closest, walk = min(closest, squared), nearness(squared, WALK_KM)
                block += anchors.visits[anchor] * nearness(squared, BLOCK_KM)
                district += anchors.visits[anchor] * nearness(squared, DISTRICT_KM)
                at_hour += anchors.visits_at_hour[anchor] * walk
                after_here += anchors.moves_from_here[anchor] * walk
                when_expected += anchors.visits_when_expected[anchor] * walk
        row[C.OWN_NEARBY_WHEN_EXPECTED] = when_expected
        row[C.KM_FROM_OWN] = math.sqrt(closest) if closest < FAR_KM2 else 0
        row[C.OWN_ON_BLOCK], row[C.OWN_IN_DISTRICT] = block, district
        row[C.OWN_NEARBY_AT_HOUR], row[C.OWN_NEARBY_AFTER_HERE] = at_hour, after_here


@subroutine
def count_closer(rows: Floats, candidate_km: Floats) -> None:
    for i in range(CANDIDATES):
        candidate_km[i] = rows[i, C.KM_FROM_LAST] if rows[i, C.LOCATED] else np.inf
    for i in range(len(rows)):
        closer, own_km = 0, rows[i, C.KM_FROM_LAST]
        for other in range(CANDIDATES):
            closer += candidate_km[other] < own_km
        rows[i, C.CLOSER_CANDIDATES] = closer
