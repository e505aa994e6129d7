"""Where places are: a quadtree, kept as a list of places in Z-order, and coarse regions."""

from typing import Any, NamedTuple

import numpy as np

from nextplace.data.geography import points_km
from nextplace.util.arrays import UNKNOWN, Floats, Ints, extended
from nextplace.util.compiled import subroutine

DEPTH = 20
"""The finest cell spans 360 / 2**20 degrees, or 38 m at the equator."""

REGION_DEPTH = 10
"""A region spans 39 km at the equator: about one city."""


class QuadtreeCells(NamedTuple):
    """Every cell of every depth is one run of `place`, found by searching `key`."""

    key: Ints
    place: Ints
    point: Floats  # by place code, like region
    region: Ints


class Quadtree:
    def __init__(self) -> None:
        no_codes = np.empty(0, np.int32)
        self.cells = QuadtreeCells(np.empty(0, np.int64), no_codes, np.empty((0, 3)), no_codes)
        self.regions: dict[int, int] = {}

    def reserve(self, places: int) -> None:
        point, region = self.cells.point, self.cells.region
        self.cells = self.cells._replace(
            point=extended(point, places, np.nan), region=extended(region, places, UNKNOWN)
        )

    def put(self, places: Ints, lat: Floats, lon: Floats) -> None:
        """Put places at these positions, moving those that already have one."""
        key, place, point, region = self.cells
        if (region[places] != UNKNOWN).any():
            staying = ~np.isin(place, places)
            key, place = key[staying], place[staying]
        new_key = z_order(*cell_of(lat, lon))
        order = np.argsort(new_key, kind="stable")
        at = np.searchsorted(key, new_key[order])
        coarse, which = np.unique(new_key >> 2 * (DEPTH - REGION_DEPTH), return_inverse=True)
        numbers = [self.regions.setdefault(cell, len(self.regions)) for cell in coarse.tolist()]
        point[places], region[places] = points_km(lat, lon), np.array(numbers, np.int32)[which]
        self.cells = QuadtreeCells(
            np.insert(key, at, new_key[order]), np.insert(place, at, places[order]), point, region
        )


@subroutine
def cell_of(lat: Any, lon: Any) -> tuple[Any, Any]:
    """The column and row of the finest cell that holds a position. Like `z_order`, it takes arrays too."""
    per_degree = (1 << DEPTH) / 360
    return np.int64((lon + 180) * per_degree) & ((1 << DEPTH) - 1), np.int64((lat + 90) * per_degree)


@subroutine
def z_order(column: Any, row: Any) -> Any:
    return _spread(column) | _spread(row) << 1


@subroutine
def _spread(bits: Any) -> Any:
    """Put a zero between every two bits."""
    bits = (bits | bits << 16) & 0x0000FFFF0000FFFF
    bits = (bits | bits << 8) & 0x00FF00FF00FF00FF
    bits = (bits | bits << 4) & 0x0F0F0F0F0F0F0F0F
    bits = (bits | bits << 2) & 0x3333333333333333
    return (bits | bits << 1) & 0x5555555555555555
