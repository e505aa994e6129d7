"""Coordinates in a file's own reference system -> degrees of WGS 84."""

import re
from typing import Any

import numpy as np

from nextplace.errors import NextplaceError
from nextplace.util.arrays import Floats
from nextplace.util.terminal import printable

_WGS84 = r"(?i)(.*[:/])?(CRS84h?|4326|4979)"


def crs_of(geojson: dict[str, Any]) -> Any:
    """The reference system that a GeoJSON document names in the way of the 2008 specification, or None."""
    crs = geojson.get("crs")
    about = crs.get("properties") if isinstance(crs, dict) else None
    if not isinstance(about, dict):
        return crs
    return f"EPSG:{about['code']}" if "code" in about else about.get("name") or about.get("href")


def in_wgs84(x: Floats, y: Floats, crs: Any) -> tuple[Floats, Floats]:
    """Longitudes and latitudes. `crs` is a name or PROJJSON, and x comes first whatever its own order."""
    known = crs.get("id") if isinstance(crs, dict) else None
    code = f"{known.get('authority')}:{known.get('code')}" if isinstance(known, dict) else crs
    if crs is None or re.fullmatch(_WGS84, str(code)):
        return x, y
    name = printable(crs.get("name", code) if isinstance(crs, dict) else crs)[:100]
    try:
        import pyproj
    except ModuleNotFoundError:
        raise NextplaceError(
            f"its positions are in the projection {name}. Save them as WGS 84 or, in the nextplace checkout, "
            'run: pip install ".[projections]"'
        ) from None
    try:
        lon, lat = pyproj.Transformer.from_crs(crs, "OGC:CRS84", always_xy=True).transform(x, y)
    except (pyproj.exceptions.ProjError, TypeError):
        raise NextplaceError(f"its projection {name} is not known. Save the positions as WGS 84.") from None
    return np.asarray(lon), np.asarray(lat)
