"""A table's latitudes and longitudes, from two columns or from one of points."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextplace.data.places import is_position
from nextplace.readers.audit import POSITION_UNKNOWN
from nextplace.readers.columns.parser import ColumnParser
from nextplace.readers.roles import naming
from nextplace.readers.values import NO_NUMBER, NUMBER, Cells, floats, matches, numbers, texts
from nextplace.util.arrays import Bools, Floats

_POINT = rf"(?i)^(?:SRID=4326;)?(?:POINT ?Z? ?\(|\[) *(?P<lon>{NUMBER})[ ,]+(?P<lat>{NUMBER})[^()\[\]]*[)\]]$"
_WKB_POINT = np.dtype([("header", "V5"), ("lon", "<f8"), ("lat", "<f8")])


def read_positions(parser: ColumnParser, strict: bool, trusted: bool) -> tuple[Floats, Floats]:
    """Latitudes and longitudes, both NaN where unknown. Unless `trusted`, they may have been swapped."""
    if "lat" in parser and "lon" in parser:
        (lat, bad_lat), (lon, bad_lon) = numbers(parser["lat"]), numbers(parser["lon"])
        parser.tolerate("lat", bad_lat, "Write degrees like 40.7301.")
        parser.tolerate("lon", bad_lon & ~bad_lat, "Write degrees like -73.9902.")
    elif "point" in parser:
        lat, lon, bad = _points(parser["point"])
        parser.tolerate("point", bad, "Write it like POINT (-73.9902 40.7301).")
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
        cure = (
            f"pass {naming({'lat': name['lon'], 'lon': name['lat']})}; if not, {naming({'lat': name['lat']})}"
        )
    else:
        cure = f"write points with the longitude first; if not, pass {naming({'point': name['point']})}"
    first = int(absurd.argmax())
    raise parser.audit.error(
        f"latitude and longitude seem to be swapped: the latitude is {lat[first]:g}. If so, {cure}.",
        parser.table.rows[first],
    )


def _points(column: Cells) -> tuple[Floats, Floats, Bools]:
    """Latitude, longitude and unreadable cells, from WKT, WKB or `[lon, lat]`."""
    kind = getattr(column.type, "storage_type", column.type)
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        column = column.cast(kind)
        readable = np.asarray(pc.starts_with(column, b"\1\1\0\0\0").fill_null(False))
        packed = np.frombuffer(b"".join(column.filter(readable).to_pylist()), _WKB_POINT)
        lat, lon = np.full((2, len(column)), np.nan)
        lat[readable], lon[readable] = packed["lat"], packed["lon"]
        return lat, lon, ~readable & np.asarray(column.is_valid())
    text = texts(column)
    found = pc.extract_regex(text, _POINT)
    readable = np.asarray(found.is_valid())
    lat, lon = (floats(pc.struct_field(found, axis), readable) for axis in ("lat", "lon"))
    return lat, lon, ~readable & ~matches(text, rf"{NO_NUMBER}|EMPTY$")
