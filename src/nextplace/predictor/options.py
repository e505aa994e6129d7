"""The options of a prediction, checked once for the library, the command and the service."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from numbers import Integral, Real
from os import PathLike
from typing import Any, Self

import numpy as np

from nextplace.data.geography import EARTH_RADIUS_KM, haversine_km
from nextplace.data.places import POSITION
from nextplace.errors import NextplaceError
from nextplace.models.contract import Scope
from nextplace.predictor.fitted import Fitted
from nextplace.readers import as_id, parse_time, read_place_ids
from nextplace.util.arrays import UNKNOWN, Ints, Texts

DEFAULT_K = 10
MAX_K = 1000


@dataclass(frozen=True)
class Options:
    at: datetime | None = None
    k: int = DEFAULT_K
    new_only: bool = False
    circle: tuple[float, float, float] | None = None  # latitude, longitude and radius in km
    among: Texts | None = None
    explain: bool = False

    @classmethod
    def parse(
        cls,
        at: Any = None,
        k: int = DEFAULT_K,
        new_only: bool = False,
        near: Any = None,
        radius_km: float | None = None,
        among: Any = None,
        explain: bool = False,
    ) -> Self:
        if not isinstance(k, Integral) or not 1 <= k <= MAX_K:
            raise NextplaceError(f"k must be a whole number from 1 to {MAX_K:,}, not {k!r}.")
        time = None if at is None else parse_time(at)
        places = None if among is None else _place_ids(among)
        return cls(time, int(k), bool(new_only), _circle(near, radius_km), places, bool(explain))

    def scope(self, fitted: Fitted, notices: list[str]) -> Scope:
        """The places that may be answers."""
        allowed = None
        if self.among is not None:
            codes = fitted.log.catalogue.ids.find(self.among)
            if UNKNOWN in codes:
                notices.append(f"among: left out {listed(self.among[codes == UNKNOWN])}, not in the model.")
            allowed = np.unique(codes[codes != UNKNOWN])
        if self.circle is not None:
            inside = _inside(fitted, *self.circle)
            allowed = inside if allowed is None else np.intersect1d(allowed, inside)
        if allowed is None:
            return Scope(self.new_only)
        if not len(allowed):
            notices.append("No place of the model passes the filters.")
            allowed = np.array([UNKNOWN])
        return Scope(self.new_only, allowed.astype(np.int32)[None])


def as_ids(ids: Any) -> Texts:
    """One id or several, as the texts that reading a file gives."""
    several = isinstance(ids, Iterable) and not isinstance(ids, str | bytes)
    return np.array([as_id(each) for each in (ids if several else [ids])], object)


def listed(ids: Texts) -> str:
    """The first few ids, quoted."""
    shown = ", ".join(repr(each[:80]) for each in ids[:3])
    return shown if len(ids) <= 3 else f"{shown} and {len(ids) - 3:,} more"


def _place_ids(among: Any) -> Texts:
    if isinstance(among, PathLike):
        return as_ids(read_place_ids(among))
    if hasattr(among, "columns"):  # iterating over a table would give its columns
        raise NextplaceError('among takes ids, not a table. Pass one column, as in table["place"].')
    return as_ids(among)


def _circle(near: Any, radius_km: float | None) -> tuple[float, float, float] | None:
    if near is None and radius_km is None:
        return None
    if near is None or radius_km is None:
        raise NextplaceError("near and radius_km go together: give a position and a radius in km.")
    try:
        lat, lon = map(float, near.split(",") if isinstance(near, str) else near)
    except (TypeError, ValueError):
        lat = lon = math.nan
    if not (abs(lat) <= 90 and abs(lon) <= 180):
        raise NextplaceError(f"near takes a latitude and a longitude, as in 40.73,-73.99, not {near!r}.")
    if not isinstance(radius_km, Real) or not radius_km > 0:
        raise NextplaceError(f"radius_km must be a number above 0, not {radius_km!r}.")
    return lat, lon, float(radius_km)


def _inside(fitted: Fitted, lat: float, lon: float, radius_km: float) -> Ints:
    if not fitted.facts[POSITION]:
        raise NextplaceError("near needs positions, and this model's places have none. Use among instead.")
    places = fitted.log.places
    reach = math.degrees(radius_km / EARTH_RADIUS_KM)
    band = np.flatnonzero((places.lat >= lat - reach) & (places.lat <= lat + reach))
    return band[haversine_km(lat, lon, places.lat[band], places.lon[band]) <= radius_km]
