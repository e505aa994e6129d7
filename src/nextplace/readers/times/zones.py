"""Time zones: which one a position is in, and how far its clock is from UTC at a given time."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pyarrow as pa
from tzfpy import get_tz

from nextplace.data.places import is_position, numbered
from nextplace.errors import NextplaceError
from nextplace.readers.audit import shown
from nextplace.readers.times.parsing import offset_minutes
from nextplace.util.arrays import Bools, Floats, Ints

_DAY = 86_400
_STEPS_PER_DEGREE = 10_000


@lru_cache(maxsize=1024)
def zone_named(name: str) -> tzinfo:
    """A zone by its IANA name in any case, or a fixed offset such as +02:00 or UTC-5."""
    bare = name.strip().upper().removeprefix("UTC").removeprefix("GMT")
    if bare[:1] in ("+", "-") and bare[1:].replace(":", "").isdigit() and len(bare) <= 6:
        minutes = offset_minutes(bare)
        if not np.isnan(minutes):
            return fixed_zone(minutes)
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        wanted = name.strip().replace(" ", "_").lower()
        for known in available_timezones():
            if known.lower() == wanted:
                return ZoneInfo(known)
    raise NextplaceError(f"{shown(name)} is not a time zone. Give one like UTC, Europe/Berlin or +02:00.")


def fixed_zone(minutes: float) -> tzinfo:
    return timezone(timedelta(minutes=int(minutes)))


def zone_at(lat: float, lon: float) -> tzinfo | None:
    """The zone of a position, or None if the position is unknown."""
    if not is_position(np.array(lat), np.array(lon)):
        return None
    code, zones = zones_at(np.array([lat]), np.array([lon]))
    return zones[int(code[0])]


def zones_at(lat: Floats, lon: Floats) -> tuple[Ints, list[tzinfo]]:
    """For each real position a code, and the zones that the codes stand for."""
    north = np.rint((lat + 90) * _STEPS_PER_DEGREE).astype(np.int64)
    east = np.rint((lon + 180) * _STEPS_PER_DEGREE).astype(np.int64)
    cell, cells = _distinct(north << 32 | east)
    lons, lats = (cells & 0xFFFFFFFF) / _STEPS_PER_DEGREE - 180, (cells >> 32) / _STEPS_PER_DEGREE - 90
    codes: dict[str, int] = {}
    code = [codes.setdefault(name, len(codes)) for name in map(get_tz, lons, lats)]
    return np.array(code, np.int32)[cell], [zone_named(name or "UTC") for name in codes]


def zone_offsets(seconds: Ints, zoned: Bools, zone: Ints, zones: Sequence[tzinfo]) -> Ints:
    """Minutes from UTC in each row's zone, at an instant where `zoned` and at a clock time elsewhere.

    A clock time that a change of clocks repeats or skips gets the offset from before the change.
    """

    def offset(second: int, kind: int) -> int:
        moment, here = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=second), zones[kind >> 1]
        local = moment.astimezone(here) if kind & 1 else moment.replace(tzinfo=here)
        return round((local.utcoffset() or timedelta()).total_seconds() / 60)

    def at(steps: Ints, step: int, kind: Ints, *within: int) -> list[Ints]:
        which, keys = _distinct(steps << 20 | kind)
        pairs = list(zip((keys >> 20).tolist(), (keys & 0xFFFFF).tolist(), strict=True))
        return [np.array([offset(n * step + late, k) for n, k in pairs], np.int16)[which] for late in within]

    # Ask once for each zone and day, and by the minute only on the days when clocks change.
    kind = zone << 1 | zoned
    minutes, at_end = at(seconds // _DAY, _DAY, kind, 0, _DAY - 1)
    changing = minutes != at_end
    if changing.any():
        minutes[changing] = at(seconds[changing] // 60, 60, kind[changing], 0)[0]
    return minutes


def _distinct(keys: Ints) -> tuple[Ints, Ints]:
    """Each key's code, and the keys that the codes stand for. On a few rows, Arrow is quicker than pandas."""
    code, distinct = numbered(pa.array(keys))
    return code, np.asarray(distinct)
