"""The options of a prediction, checked once for the library, the command and the service."""

import math
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import timedelta
from numbers import Integral, Real
from os import PathLike
from typing import Any, Self

import numpy as np

from nextplace.errors import NextplaceError, spelled
from nextplace.log import NO_TIME
from nextplace.models.forecasts import LONGEST_HORIZON, SHORTEST_HORIZON
from nextplace.predictor.question_times import NOT_GIVEN, GivenTimes
from nextplace.readers import as_id, read_place_ids
from nextplace.util.arrays import Ints, Texts
from nextplace.util.units import DAY, HOUR, MINUTE, WEEK

DEFAULT_K = 10
MAX_K = 1000
_SECONDS = {"s": 1, "min": MINUTE, "h": HOUR, "d": DAY, "w": WEEK}
_WORDS = {"second": "s", "minute": "min", "hour": "h", "day": "d", "week": "w"}


@dataclass(frozen=True)
class PredictOptions:
    at: GivenTimes = NOT_GIVEN
    as_of: GivenTimes = NOT_GIVEN
    k: int = DEFAULT_K
    here: tuple[float, float] | None = None
    new_only: bool = False
    circle: tuple[float, float, float] | None = None  # latitude, longitude and radius in km
    among: Texts | None = None
    category: Texts | None = None
    exclude: Texts | None = None
    explain: bool = False
    horizon: int = 0  # seconds, or 0 to ask about the next visit

    def __post_init__(self) -> None:
        if self.horizon and (self.at.seconds != NO_TIME).any():
            raise NextplaceError(
                f"{option('horizon')} asks about a window and {option('at')} about one visit, so give only "
                f"one of them. To start the window at a time, give {option('as_of')}."
            )

    @classmethod
    def parse(
        cls,
        at: Any = None,
        k: int = DEFAULT_K,
        as_of: Any = None,
        here: Any = None,
        new_only: bool = False,
        near: Any = None,
        radius_km: float | None = None,
        among: Any = None,
        category: Any = None,
        exclude: Any = None,
        explain: bool = False,
        horizon: Any = None,
    ) -> Self:
        if not isinstance(k, Integral) or not 1 <= k <= MAX_K:
            raise NextplaceError(
                f"{spelled('k', '-k')} must be a whole number from 1 to {MAX_K:,}, not {k!r}."
            )
        now = wall_clock()
        return cls(
            at=GivenTimes.of(at, now),
            as_of=GivenTimes.of(as_of, now),
            k=int(k),
            here=None if here is None else _position(here, "here"),
            new_only=bool(new_only),
            circle=as_circle(near, radius_km),
            among=None if among is None else _place_ids(among, "among"),
            category=None if category is None else as_column(category, "category"),
            exclude=None if exclude is None else _place_ids(exclude, "exclude"),
            explain=bool(explain),
            horizon=0 if horizon is None else as_horizon(horizon),
        )

    def take(self, which: slice | Ints) -> Self:
        """The options of some rows of a table."""
        return replace(self, at=self.at.take(which), as_of=self.as_of.take(which))


def wall_clock() -> int:
    """The end of this second, so that a question asked now sees a check-in that was made just before it."""
    return int(time.time()) + 1


def option(name: str) -> str:
    """An option's name in the interface in use."""
    return spelled(name, "--" + name.replace("_", "-"))


def seconds_in(span: Any, name: str, example: str) -> float:
    """A bare number has no unit, and `m` could mean minutes or months, so both are refused."""
    if isinstance(span, timedelta) and span > timedelta():
        return span.total_seconds()
    if found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]+)", str(span).strip().lower()):
        unit = _WORDS.get(found[2].removesuffix("s"), found[2])
        if unit in _SECONDS and float(found[1]) > 0:
            return float(found[1]) * _SECONDS[unit]
    raise NextplaceError(
        f"{option(name)} takes a length of time above 0, in s, min, h, d or w, such as {example}, "
        f"not {str(span)[:80]!r}."
    )


def as_horizon(span: Any) -> int:
    seconds = seconds_in(span, "horizon", "7d")
    if not SHORTEST_HORIZON <= seconds <= LONGEST_HORIZON:
        raise NextplaceError(f"{option('horizon')} must be from 1h to 30d, not {str(span)[:80]!r}.")
    return round(seconds)


def as_ids(ids: Any) -> Texts:
    """One id or several, as the texts that reading a file gives."""
    several = isinstance(ids, Iterable) and not isinstance(ids, str | bytes)
    return np.array([as_id(each) for each in (ids if several else [ids])], object)


def listed(ids: Texts) -> str:
    """The first few ids, quoted."""
    shown = ", ".join(repr(each[:80]) for each in ids[:3])
    return shown if len(ids) <= 3 else f"{shown} and {len(ids) - 3:,} more"


def _place_ids(given: Any, name: str) -> Texts:
    return as_column(read_place_ids(given) if isinstance(given, PathLike) else given, name)


def as_column(given: Any, name: str) -> Texts:
    if hasattr(given, "columns"):  # iterating over a table would give its columns
        column = "category" if name == "category" else "place"
        raise NextplaceError(f'{name} takes a list, not a table. Pass one column, as in table["{column}"].')
    return as_ids(given)


def _position(given: Any, name: str) -> tuple[float, float]:
    try:
        lat, lon = map(float, given.split(",") if isinstance(given, str) else given)
    except (TypeError, ValueError):
        lat = lon = math.nan
    if not (abs(lat) <= 90 and abs(lon) <= 180):
        example = spelled("(40.73, -73.99)", "40.73,-73.99")
        raise NextplaceError(
            f"{option(name)} takes a latitude and a longitude, as in {example}, not {given!r}."
        )
    return lat, lon


def as_circle(near: Any, radius_km: float | None) -> tuple[float, float, float] | None:
    if near is None and radius_km is None:
        return None
    if near is None or radius_km is None:
        raise NextplaceError(
            f"{option('near')} and {option('radius_km')} go together: give a position and a radius in km."
        )
    lat, lon = _position(near, "near")
    if not isinstance(radius_km, Real) or not radius_km > 0:
        raise NextplaceError(f"{option('radius_km')} must be a number above 0, not {radius_km!r}.")
    return lat, lon, float(radius_km)
