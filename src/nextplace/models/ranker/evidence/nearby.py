"""The places closest to a position."""

import math

from nextplace.log.index import Index, exists
from nextplace.log.postings import first_at_least
from nextplace.log.quadtree import DEPTH, cell_of, z_order
from nextplace.models.ranker.evidence.similarity import squared_km
from nextplace.models.ranker.evidence.workspace import Workspace
from nextplace.util.compiled import subroutine
from nextplace.util.top_k import select, untied

SCAN_LIMIT = 2048
COARSEST = 13
"""The search stops at cells 2**13 times the finest: 300 km at the equator."""


@subroutine
def nearest(index: Index, work: Workspace, slot: int, lat: float, lon: float, k: int, as_of: int) -> int:
    """Put about the k existing places nearest to a slot in `work.neighbours`. Returns how many.

    It widens a block of four cells, centred on the position as well as the grid allows, until the block holds
    enough places. Places that do not exist yet play no part in that.
    """
    cells, scanned = index.cells, work.neighbours.scanned
    column, row = cell_of(lat, lon)
    count = 0
    for coarse in range(2, COARSEST + 1):
        count, half = 0, 1 << (coarse - 1)
        for corner in range(4):
            x = ((column - half >> coarse) + (corner & 1)) & ((1 << DEPTH - coarse) - 1)
            y = max(row - half >> coarse, 0) + (corner >> 1)
            first = z_order(x, y) << 2 * coarse
            low = first_at_least(cells.key, 0, len(cells.key), first)
            high = first_at_least(cells.key, low, len(cells.key), first + (1 << 2 * coarse))
            for at in range(low, high):
                if count == SCAN_LIMIT:
                    break
                scanned[count] = cells.place[at]
                count += exists(index, int(cells.place[at]), as_of)
        if count >= 1.5 * k:
            break

    for i in range(count):
        place = scanned[i]
        squared = squared_km(index.cells.point, place, work.point, slot)
        work.top.keys[i] = untied(1 / (0.01 + math.sqrt(squared)), index.tiebreak[place])
    found = select(work.top, count, k)
    for i in range(found):
        work.neighbours.place[i] = scanned[work.top.chosen[i]]
    return found
