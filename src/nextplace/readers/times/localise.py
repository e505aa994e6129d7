"""Giving every row an instant and a local offset."""

from datetime import UTC, tzinfo
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from nextplace.data.checkins import time_order
from nextplace.data.places import numbered
from nextplace.readers.audit import Audit
from nextplace.readers.rows import Rows, taken
from nextplace.readers.times.zones import fixed_zone, zone_at, zone_named, zone_offsets, zones_at
from nextplace.readers.values import positions_in
from nextplace.util.arrays import UNKNOWN, Floats, Ints

if TYPE_CHECKING:
    from nextplace.log import Log


def localise(rows: Rows, listed: Rows | None, log: "Log | None", timezone: str | None, audit: Audit) -> Rows:
    """The rows with `time` in UTC, `utc_offset_minutes` filled, and any `end` as a `duration`."""
    rows = dict(rows)
    zoned, offset = rows.pop("zoned"), rows["utc_offset_minutes"].copy()
    end_offset = offset.copy() if "end" in rows else offset
    open_rows = np.isnan(offset)
    sources = {"the file's own offsets": int((~open_rows).sum())}
    if open_rows.any():
        lat, lon = _positions(rows, listed, log)
        located = ~np.isnan(lat)
        zone = np.full(len(lat), UNKNOWN, np.int32)
        zone[located], zones = zones_at(lat[located], lon[located])
        sources["the time zone of the position"] = int((open_rows & located).sum())
        if not located.all():
            sources[_fill(zone, zones, rows, log, timezone)] = int((open_rows & ~located).sum())
        offset[open_rows] = zone_offsets(rows["time"], zoned, zone, zones)[open_rows]
        if "end" in rows:  # the clocks may change during a stay
            end = np.nan_to_num(rows["end"]).astype(np.int64)
            end_offset[open_rows] = zone_offsets(end, np.zeros_like(zoned), zone, zones)[open_rows]
    audit.local_times = {source: count for source, count in sources.items() if count}
    rows["utc_offset_minutes"] = offset.astype(np.int16)
    rows["time"] = rows["time"] - np.where(zoned, 0, 60 * offset.astype(np.int64))
    if "end" in rows:
        seconds = rows.pop("end") - np.where(rows.pop("end_zoned") == 1, 0, 60 * end_offset) - rows["time"]
        rows["duration"] = np.where((seconds >= 0) & (seconds < 2**31), seconds, UNKNOWN).astype(np.int32)
    fraction = rows.pop("fraction", None)
    return rows if fraction is None else _by_fraction(rows, np.nan_to_num(fraction))


def _by_fraction(rows: Rows, fraction: Floats) -> Rows:
    """The log keeps whole seconds, with ties in row order, so put the rows of each second in order."""
    order = time_order(rows["time"])
    tied = np.diff(rows["time"][order]) == 0
    if not (tied & (np.diff(fraction[order]) < 0)).any():
        return rows
    crowded = order[np.append(tied, False) | np.append(False, tied)]
    which = np.arange(len(order))
    which[crowded] = crowded[np.lexsort((fraction[crowded], rows["time"][crowded]))]
    return taken(rows, which)


def _positions(rows: Rows, listed: Rows | None, log: "Log | None") -> tuple[Floats, Floats]:
    """Each row's own position, or else its place's."""
    lat, lon = rows["lat"], rows["lon"]
    missing = np.isnan(lat)
    if not missing.any():
        return lat, lon
    place, ids = numbered(rows["place"])
    position = np.full((2, len(ids)), np.nan)
    latest_first = np.flatnonzero(~missing)[::-1]
    position[:, place[latest_first]] = lat[latest_first], lon[latest_first]

    def prefer(found: Ints, known_lat: Floats, known_lon: Floats) -> None:
        known = np.flatnonzero(found != UNKNOWN)
        known = known[~np.isnan(known_lat[found[known]])]
        position[:, known] = known_lat[found[known]], known_lon[found[known]]

    if log is not None:
        prefer(log.catalogue.ids.find(np.asarray(ids)), log.catalogue.lat, log.catalogue.lon)
    if listed is not None:
        prefer(positions_in(ids, listed["place"]), listed["lat"], listed["lon"])
    return np.where(missing, position[0, place], lat), np.where(missing, position[1, place], lon)


def _fill(zone: Ints, zones: list[tzinfo], rows: Rows, log: "Log | None", timezone: str | None) -> str:
    """Choose zones for the rows that have no position, and say how."""
    missing = zone == UNKNOWN
    user, users = numbered(rows["user"])
    if not missing.all():
        order = time_order(rows["time"])
        known = pd.Series(np.where(missing, np.nan, zone)[order])
        zone[order] = known.groupby(user[order]).ffill().fillna(known.ffill()).bfill().to_numpy()
        return "the time zone of the user's last position"
    # A zone given as UTC says how times are written, which is seldom where people live.
    if (
        log is not None
        and len(log)
        and (timezone is None or zone_named(timezone).utcoffset(None) is not None)
    ):
        latest = [_latest_zone(log, code) for code in log.users.find(np.asarray(users))]
        zones += dict.fromkeys(latest)
        zone[:] = np.array(list(map(zones.index, latest)))[user]
        return "the time zone of the user's last check-in"
    zones.append(UTC if timezone is None else zone_named(timezone))
    zone[:] = 0
    return "UTC, for want of a position or an offset" if timezone is None else f"the zone {timezone}"


def _latest_zone(log: "Log", user: int) -> tzinfo:
    """The zone of a user's last check-in, or for a stranger that of anyone's."""
    from nextplace.log.stamps import ROW_MASK

    own = log.by_user[user] if user != UNKNOWN else np.empty(0, np.int64)
    row = (own if len(own) else log.timeline[0])[-1] & ROW_MASK
    place = log.place[row]
    return zone_at(log.catalogue.lat[place], log.catalogue.lon[place]) or fixed_zone(log.offset[row])
