"""Giving every row an instant and a local offset."""

from datetime import UTC, tzinfo
from typing import TYPE_CHECKING

import numpy as np

from nextplace.data.checkins import time_order
from nextplace.data.places import numbered
from nextplace.readers.audit import Audit
from nextplace.readers.rows import Rows, taken
from nextplace.readers.times.zones import fixed_zone, zone_named, zone_offsets, zones_at
from nextplace.readers.values import positions_in
from nextplace.util.arrays import UNKNOWN, Bools, Floats, Ints, grouped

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
        lat, lon = positions_of(rows, listed, log)
        located = ~np.isnan(lat)
        zone = np.full(len(lat), UNKNOWN, np.int32)
        zone[located], zones = zones_at(lat[located], lon[located])
        sources["the time zone of the position"] = int((open_rows & located).sum())
        if not located.all():
            sources[_fill(zone, zones, rows, zoned, log, timezone)] = int((open_rows & ~located).sum())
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


def positions_of(rows: Rows, listed: Rows | None, log: "Log | None") -> tuple[Floats, Floats]:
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


def _fill(
    zone: Ints, zones: list[tzinfo], rows: Rows, zoned: Bools, log: "Log | None", timezone: str | None
) -> str:
    """Choose zones for the rows that have no position, and say how. A user's own rows go before others'."""
    from nextplace.log.stamps import ROW_MASK

    anywhere, time, offset = (zone != UNKNOWN).any(), rows["time"], rows["utc_offset_minutes"]
    named = None if timezone is None else zone_named(timezone)
    # A zone given as UTC says how times are written, which is seldom where people live.
    lived_in = named is not None and named.utcoffset(None) is None
    if log is not None and (lived_in or not len(log)):
        log = None
    if not anywhere and log is None:
        zones.append(named or UTC)
        zone[:] = 0
        return "UTC, for want of a position or an offset" if timezone is None else f"the zone {timezone}"

    stated = (zone == UNKNOWN) & ~np.isnan(offset)
    zone[stated] = _fixed(offset[stated], zones)
    missing, (user, users) = zone == UNKNOWN, numbered(rows["user"])
    stored = stored_user = stored_time = np.empty(0, np.int64)
    if log is not None:
        wanted, code = np.unique(user[missing]), log.users.find(np.asarray(users))
        wanted = wanted[code[wanted] != UNKNOWN]
        stored = log.by_user.gather(code[wanted]) & ROW_MASK
        stored_user = np.repeat(wanted, log.by_user.lists.size[code[wanted]])
        # On the clock that the rows are written in, so that a resent row finds itself.
        stored_time = log.time[stored] + 60 * log.offset[stored].astype(np.int64) * (not zoned[missing].all())
    known = np.append(np.ones(len(stored), bool), ~missing)
    lender = _nearest_known(np.append(stored_user, user), np.append(stored_time, time), known)[len(stored) :]
    if log is not None:
        lent = missing & (lender != UNKNOWN) & (lender < len(stored))
        zone[lent] = _zones_of(log, stored[lender[lent]], zones)
    lent = missing & (lender >= len(stored))
    zone[lent] = zone[lender[lent] - len(stored)]

    if (strangers := zone == UNKNOWN).any():
        if named is not None and lived_in:
            zone[strangers] = len(zones)
            zones.append(named)
        elif log is not None:
            zone[strangers] = _zones_of(log, log.timeline[0][-1:] & ROW_MASK, zones)
        else:
            zone[strangers] = zone[_nearest_known(np.zeros(len(zone), np.int32), time, ~missing)[strangers]]
    return (
        "the time zone of the user's last position"
        if anywhere
        else "the time zone of the user's last check-in"
    )


def _nearest_known(user: Ints, time: Ints, known: Bools) -> Ints:
    """For each row, the same user's last known row up to it, else their next, else UNKNOWN."""
    order = time_order(time)
    order = order[grouped(user[order])]
    at, user, nearest = np.arange(len(order)), user[order], np.full(len(order), UNKNOWN)
    after = np.minimum.accumulate(np.where(known[order], at, len(at) - 1)[::-1])[::-1]
    for found in (after, np.maximum.accumulate(np.where(known[order], at, 0))):
        own = known[order[found]] & (user[found] == user)
        nearest[order[own]] = order[found[own]]
    return nearest


def _zones_of(log: "Log", rows: Ints, zones: list[tzinfo]) -> Ints:
    """The codes of stored check-ins' zones, which join `zones`: the place's, else the offset."""
    lat, lon = log.catalogue.lat[log.place[rows]], log.catalogue.lon[log.place[rows]]
    code, located = _fixed(log.offset[rows], zones), ~np.isnan(lat)
    there, more = zones_at(lat[located], lon[located])
    code[located] = len(zones) + there
    zones += more
    return code


def _fixed(minutes: Floats | Ints, zones: list[tzinfo]) -> Ints:
    distinct, which = np.unique(minutes, return_inverse=True)
    zones += map(fixed_zone, distinct)
    return which + len(zones) - len(distinct)
