"""The places closest to a position."""

import math

from nextplace.log.index import Index, exists
from nextplace.log.postings import first_at_least
from nextplace.log.quadtree import DEPTH, cell_of, z_order
from nextplace.models.ranker.evidence.similarity import squared_km
from nextplace.models.ranker.evidence.workspace import SCAN_LIMIT, Neighbours
from nextplace.util.arrays import Floats
from nextplace.util.compiled import subroutine
from nextplace.util.top_k import TopK, select, untied

NEIGHBOUR_KM = 0.3
FINEST, COARSEST = 2, 13
"""The search is of cells from 2**2 to 2**13 times the quadtree's finest: 150 m to 300 km at the equator."""


@subroutine
def scan(index: Index, lat: float, lon: float, enough: int, as_of: int, neighbours: Neighbours) -> int:
    """List the existing places around a position in `neighbours.scanned`. Returns how many.

    It widens a block of four cells, centred on the position as well as the grid allows, until the block holds
    enough places. Places that do not exist yet play no part in that.
    """
    cells = index.cells
    column, row = cell_of(lat, lon)
    count = 0
    for coarse in range(FINEST, COARSEST + 1):
        count, half = 0, 1 << (coarse - 1)
        for corner in range(4):
            x = ((column - half >> coarse) + (corner & 1)) & ((1 << DEPTH - coarse) - 1)
            y = max(row - half >> coarse, 0) + (corner >> 1)
            first = z_order(x, y) << 2 * coarse
            at = first_at_least(cells.key, 0, len(cells.key), first)
            while at < len(cells.key) and cells.key[at] < first + (1 << 2 * coarse) and count < SCAN_LIMIT:
                neighbours.scanned[count] = cells.place[at]
                count += exists(index, int(cells.place[at]), as_of)
                at += 1
        if count >= enough:
            break
    return count


@subroutine
def nearest(
    index: Index, point: Floats, slot: int, count: int, k: int, top: TopK, neighbours: Neighbours
) -> int:
    """Put the k scanned places nearest to a slot in `neighbours.place`. Returns how many."""
    x, y, z, points = point[0, slot], point[1, slot], point[2, slot], index.cells.point
    for i in range(count):
        place = neighbours.scanned[i]
        neighbours.km2[i] = squared_km(points[place, 0] - x, points[place, 1] - y, points[place, 2] - z)
        top.keys[i] = untied(1.0, index.tiebreak[place])
    for i in range(count):
        top.keys[i] /= 1 + math.sqrt(neighbours.km2[i]) / NEIGHBOUR_KM
    found = select(top, count, k)
    for i in range(found):
        neighbours.place[i], neighbours.closeness[i] = (
            neighbours.scanned[top.chosen[i]],
            top.keys[top.chosen[i]],
        )
    return found
