"""The options of a prediction, checked once for the library, the command and the service."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Integral, Real
from os import PathLike
from typing import Any, Self

import numpy as np

from nextplace.errors import NextplaceError, spelled
from nextplace.predictor.question_times import NOT_GIVEN, GivenTimes
from nextplace.readers import as_id, read_place_ids
from nextplace.util.arrays import Texts

DEFAULT_K = 10
MAX_K = 1000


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
            circle=_circle(near, radius_km),
            among=None if among is None else _place_ids(among, "among"),
            category=None if category is None else _column(category, "category"),
            exclude=None if exclude is None else _place_ids(exclude, "exclude"),
            explain=bool(explain),
        )

    def take(self, which: slice) -> Self:
        """The options of some rows of a table."""
        return replace(self, at=self.at.take(which), as_of=self.as_of.take(which))


def wall_clock() -> int:
    """The end of this second, so that a question asked now sees a check-in that was made just before it."""
    return int(time.time()) + 1


def option(name: str) -> str:
    """An option's name in the interface in use."""
    return spelled(name, "--" + name.replace("_", "-"))


def as_ids(ids: Any) -> Texts:
    """One id or several, as the texts that reading a file gives."""
    several = isinstance(ids, Iterable) and not isinstance(ids, str | bytes)
    return np.array([as_id(each) for each in (ids if several else [ids])], object)


def listed(ids: Texts) -> str:
    """The first few ids, quoted."""
    shown = ", ".join(repr(each[:80]) for each in ids[:3])
    return shown if len(ids) <= 3 else f"{shown} and {len(ids) - 3:,} more"


def _place_ids(given: Any, name: str) -> Texts:
    return _column(read_place_ids(given) if isinstance(given, PathLike) else given, name)


def _column(given: Any, name: str) -> Texts:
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


def _circle(near: Any, radius_km: float | None) -> tuple[float, float, float] | None:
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
