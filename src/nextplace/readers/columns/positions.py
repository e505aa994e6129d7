"""A table's latitudes and longitudes, from two columns or from one of points."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextplace.data.places import is_position
from nextplace.data.projections import in_wgs84
from nextplace.readers.audit import POSITION_UNKNOWN
from nextplace.readers.columns.parser import ColumnParser
from nextplace.readers.values import NO_NUMBER, NUMBER, Cells, floats, matches, numbers, texts
from nextplace.util.arrays import Bools, Floats

_POINT = (
    rf"(?i)^(?:SRID=4326;)?(?:POINT ?Z?M? ?\(|\[) *(?P<lon>{NUMBER})[ ,]+(?P<lat>{NUMBER})[^()\[\]]*[)\]]$"
)
_WKB_BYTES = 25  # byte order, type, PostGIS's optional system, x and y; heights come after
_HAS_SRID = 0x20000000


def read_positions(parser: ColumnParser, strict: bool, trusted: bool) -> tuple[Floats, Floats]:
    """Latitudes and longitudes, both NaN where unknown. Unless `trusted`, they may have been swapped."""
    if "lat" in parser and "lon" in parser:
        (lat, bad_lat), (lon, bad_lon) = numbers(parser["lat"]), numbers(parser["lon"])
        parser.tolerate("lat", bad_lat, "Write degrees like 40.7301.")
        parser.tolerate("lon", bad_lon & ~bad_lat, "Write degrees like -73.9902.")
    elif "point" in parser:
        lat, lon, bad = _points(parser["point"])
        parser.tolerate("point", bad, "Write it like POINT (-73.9902 40.7301).")
        with parser.naming_source():
            lon, lat = in_wgs84(lon, lat, parser.table.crs.get(parser.audit.columns["point"]))
    elif "lat" in parser or "lon" in parser:
        raise parser.missing("lon" if "lat" in parser else "lat")
    else:
        return np.full(len(parser.good), np.nan), np.full(len(parser.good), np.nan)
    if not trusted and not strict:
        _check_order(parser, lat, lon)
    real = is_position(lat, lon)
    if real.all():
        return lat, lon
    if strict and "lat" in parser:
        parser.blame("lat", (np.abs(lat) > 90) | np.isnan(lat) & ~np.isnan(lon), "It runs from -90 to 90.")
        parser.blame("lon", (np.abs(lon) > 180) | np.isnan(lon) & ~np.isnan(lat), "It runs from -180 to 180.")
    parser.keep(POSITION_UNKNOWN, ~real)
    return np.where(real, lat, np.nan), np.where(real, lon, np.nan)


def _check_order(parser: ColumnParser, lat: Floats, lon: Floats) -> None:
    # Swapped, the Americas land in Antarctica or beyond the pole, and East Asia beyond the other.
    absurd = ((lat > 90) | (lat < -66)) & is_position(lon, lat)
    known = np.isfinite(lat).sum()
    if absurd.sum() <= max(min(2, known - 1), 2 * (np.abs(lon) > 90).sum(), 0.1 * known):
        return
    name = parser.audit.columns
    if "lat" in parser and "lon" in parser:
        swapped = parser.naming({"lat": name["lon"], "lon": name["lat"]})
        cure = f"pass {swapped}; if not, {parser.naming({'lat': name['lat']})}"
    else:
        cure = (
            f"write points with the longitude first; if not, pass {parser.naming({'point': name['point']})}"
        )
    first = int(absurd.argmax())
    raise parser.audit.error(
        f"latitude and longitude seem to be swapped: the latitude is {lat[first]:g}. If so, {cure}.",
        parser.table.row_numbers[first],
    )


def _points(column: Cells) -> tuple[Floats, Floats, Bools]:
    """Latitude, longitude and unreadable cells, from WKT, WKB, GeoArrow or `[lon, lat]`."""
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    column = getattr(column, "storage", column)
    if pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type):
        return _from_wkb(column)
    if pa.types.is_nested(column.type):
        return _from_geoarrow(column)
    text = texts(column)
    found = pc.extract_regex(text, _POINT)
    readable = np.asarray(found.is_valid())
    lat, lon = (floats(pc.struct_field(found, axis), readable) for axis in ("lat", "lon"))
    return lat, lon, ~readable & ~matches(text, rf"{NO_NUMBER}|EMPTY$")


def _from_wkb(column: Cells) -> tuple[Floats, Floats, Bools]:
    cells = column.cast(pa.binary()).fill_null(b"")
    size = np.asarray(pc.binary_length(cells))
    padded = pc.binary_slice(pc.binary_join_element_wise(cells, bytes(_WKB_BYTES), b""), 0, _WKB_BYTES)
    raw = np.frombuffer(padded.buffers()[2] or b"", np.uint8, len(cells) * _WKB_BYTES).reshape(-1, _WKB_BYTES)

    def field(start: int, kind: str) -> Any:
        part = raw[:, start : start + int(kind[1])].copy()
        return np.where(raw[:, 0] == 1, part.view(f"<{kind}")[:, 0], part.view(f">{kind}")[:, 0])

    shape = field(1, "u4")
    has_srid = shape & _HAS_SRID != 0
    readable = (raw[:, 0] <= 1) & ((shape & 0xFFFF) % 1000 == 1) & (size >= 21 + 4 * has_srid)
    readable &= ~has_srid | (field(5, "u4") == 4326)
    lon, lat = (np.where(has_srid, field(start + 4, "f8"), field(start, "f8")) for start in (5, 13))
    return np.where(readable, lat, np.nan), np.where(readable, lon, np.nan), ~readable & (size > 0)


def _from_geoarrow(column: Cells) -> tuple[Floats, Floats, Bools]:
    """Points as a struct of x and y, or as a list of them."""
    try:
        if pa.types.is_struct(column.type):
            axes = [pc.struct_field(column, axis) for axis in "yx"]
        else:
            axes = [pc.list_element(column, axis) for axis in (1, 0)]
        lat, lon = (np.asarray(axis.cast(pa.float64())) for axis in axes)
    except pa.ArrowException:  # lines or areas
        return np.full(len(column), np.nan), np.full(len(column), np.nan), np.asarray(column.is_valid())
    return lat, lon, np.zeros(len(column), bool)
