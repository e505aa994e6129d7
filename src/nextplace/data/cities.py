"""Cutting a city out of a larger log."""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nextplace.data.checkins import Checkins
from nextplace.data.projections import crs_of, in_wgs84
from nextplace.errors import NextplaceError, require
from nextplace.util.arrays import Bools, Floats
from nextplace.util.terminal import printable

OUTSIDE = "outside the area"
LARGEST_AREA_BYTES = 64 << 20


def cut(
    checkins: Checkins, box: str | Sequence[float] | None = None, within: str | os.PathLike[str] | None = None
) -> Checkins:
    """The check-ins at places inside a box (south, west, north, east) and a GeoJSON file's polygons.

    Edges count as inside. A box whose west is greater than its east crosses the date line. Users without a
    check-in left are dropped, with their friendships.

    Args:
        checkins: The log, as `nextplace.read` gives it.
        box: Four numbers in degrees, or the same as text with commas.
        within: The path of a GeoJSON file. It needs the `papers` extra.

    Returns:
        A smaller `Checkins`, whose `dropped` counts the rows outside the area.

    >>> import nextplace
    >>> from nextplace.cities import cut
    >>> city = nextplace.simulate(users=5, places=20, checkins=100)
    >>> north = cut(city, box=(48.2, 16, 49, 17))
    >>> len(north) + north.dropped["outside the area"]
    100
    """
    lat, lon = checkins.places.lat, checkins.places.lon
    inside = ~np.isnan(lat)
    if not inside.any():
        raise NextplaceError("Cannot cut out an area: no place has a position. Give lat and lon columns.")
    extent = f"{np.nanmin(lat):g},{np.nanmin(lon):g},{np.nanmax(lat):g},{np.nanmax(lon):g}"
    if box is not None:
        inside &= _in_box(box, lat, lon)
    if within is not None:
        inside &= _in_polygons(Path(within), lat, lon)
    visitors = np.bincount(checkins.user_code[inside[checkins.place_code]], minlength=len(checkins.users)) > 0
    if not visitors.any():
        raise NextplaceError(f"No check-in lies in that area. The log's places lie in the box {extent}.")
    city = checkins.restrict(visitors, inside)
    outside = len(checkins) - len(city) + checkins.dropped.get(OUTSIDE, 0)
    return replace(city, dropped={**checkins.dropped, OUTSIDE: outside}) if outside else city


def _in_box(box: str | Sequence[float], lat: Floats, lon: Floats) -> Bools:
    try:
        south, west, north, east = map(float, box.split(",") if isinstance(box, str) else box)
    except ValueError:
        south = west = north = east = np.nan
    if not (-90 <= south <= north <= 90 and abs(west) <= 180 and abs(east) <= 180):
        raise NextplaceError(
            f"A box is SOUTH,WEST,NORTH,EAST in degrees, as in 29.5,-95.8,30.1,-95; not {box!r}."
        )
    between = (lon >= west) & (lon <= east) if west <= east else (lon >= west) | (lon <= east)
    return (lat >= south) & (lat <= north) & between


def _in_polygons(path: Path, lat: Floats, lon: Floats) -> Bools:
    shapely = require("shapely", "papers")
    if path.stat().st_size > LARGEST_AREA_BYTES:
        raise NextplaceError(
            f"{printable(path)} is over {LARGEST_AREA_BYTES >> 20} MB. Simplify its polygons."
        )
    try:
        document = json.loads(path.read_bytes())
        polygons = [shapely.geometry.shape(each) for each in _polygons(document)]
        crs = document and crs_of(document)
        polygons = list(
            shapely.transform(polygons, lambda xy: np.column_stack(in_wgs84(xy[:, 0], xy[:, 1], crs)))
        )
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        shapely.errors.ShapelyError,
    ) as error:
        raise NextplaceError(f"Cannot read {printable(path)} as GeoJSON: {str(error).rstrip('.')}.") from None
    if not polygons:
        raise NextplaceError(
            f"{printable(path)} holds no Polygon or MultiPolygon. Give the outline of an area."
        )
    west, south, east, north = shapely.total_bounds(polygons)
    if max(-south, north) > 90 or max(-west, east) > 180:
        raise NextplaceError(
            f"The positions in {printable(path)} are not [longitude, latitude] in degrees. Save it as WGS 84."
        )
    area = shapely.union_all(shapely.make_valid(polygons))
    shapely.prepare(area)
    inside: Bools = shapely.intersects_xy(area, lon, lat)
    return inside


def _polygons(item: Any) -> list[Any]:
    if item is None:
        return []
    if item["type"] in ("Polygon", "MultiPolygon"):
        return [item]
    parts = [item.get("geometry"), *item.get("features", ()), *item.get("geometries", ())]
    return [polygon for part in parts for polygon in _polygons(part)]
