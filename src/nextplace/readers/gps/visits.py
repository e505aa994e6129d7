"""Giving a place to rows that have only a position."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow.compute as pc

from nextplace.data.checkins import time_order
from nextplace.data.geography import haversine_km
from nextplace.data.pending import Pending
from nextplace.errors import spelled
from nextplace.readers.audit import Audit
from nextplace.readers.gps.places import with_places
from nextplace.readers.gps.repeats import count_old
from nextplace.readers.gps.sampling import track_or_visits
from nextplace.readers.gps.stays import LEFT_KM, find_stays
from nextplace.readers.layouts import ONE_PERSON
from nextplace.readers.options import ReadOptions
from nextplace.readers.roles import naming
from nextplace.readers.rows import FIX, UNSTATED, VISIT, Rows, concatenated, taken
from nextplace.readers.values import is_empty, matches
from nextplace.util.arrays import UNKNOWN, Bools

if TYPE_CHECKING:
    from nextplace.log import Log

PASSING = "a GPS fix that confirms no stay"
VAGUE = f"a position that is not accurate to {1000 * LEFT_KM:.0f} m"
_AIRLINER_KM_PER_SECOND = 0.3
_JUMPS = 3


def place_positions(
    rows: Rows, listed: Rows | None, log: "Log | None", pending: Pending, options: ReadOptions, audit: Audit
) -> tuple[Rows, Pending]:
    """The rows with tracks reduced to stays and every place named, and the state of those tracks."""
    nameless = is_empty(rows["place"])
    named, order = taken(rows, ~nameless), np.flatnonzero(nameless)
    rows = taken(rows, order[time_order(rows["time"][order])])
    if "accuracy" in rows:
        vague = rows["accuracy"] > 1000 * LEFT_KM
        rows = audit.drop(rows, VAGUE, vague)
        if vague.mean() > 0.5:
            audit.notes.append(
                f"Most positions are vague. To use them anyway, pass {naming({'accuracy': ''})}."
            )
        if vague.all():
            return named, Pending.empty()
    unstated = rows["kind"] == UNSTATED
    rows["kind"] = np.where(_fixes(rows, options, audit), FIX, VISIT)
    fixes, changed = int((rows["kind"] == FIX).sum()), Pending.empty()
    if fixes:
        rows, changed = _with_stays(rows, pending, audit)
    if log is None or audit.positions != options.judged:
        audit.notes.append(_summary(fixes, rows, bool(unstated.any()), bool(nameless.all())))
    if not len(rows["time"]):
        return named, changed

    # Stays are still in the order of the fixes that confirmed them, which is the same in any batching.
    rows = with_places(rows, listed, log)
    if matches(rows["place"], "^geo:").any():
        audit.text_ids.add("place")
    return concatenated([named, rows] if len(named["time"]) else [rows]), changed


def _fixes(rows: Rows, options: ReadOptions, audit: Audit) -> Bools:
    """Which rows are points of a track: by the option, else by their format, else as judged once."""
    kind = rows["kind"]
    if options.positions is not None:
        return np.isin(kind, (FIX, UNSTATED)) & (options.positions == "track")
    unstated, stated = kind == UNSTATED, kind == FIX
    if audit.positions is None:
        basis = {role: rows[role] for role in ("user", "time", "lat", "lon")}
        audit.positions = track_or_visits(taken(basis, unstated)) or ("track" if stated.any() else None)
    fixes: Bools = stated | unstated & (audit.positions == "track")
    return fixes


def _with_stays(rows: Rows, pending: Pending, audit: Audit) -> tuple[Rows, Pending]:
    """Each fix that confirms a stay becomes that stay, and the other fixes go."""
    kept = rows["kind"] != FIX
    fixes = np.flatnonzero(~kept)
    track = rows if len(fixes) == len(kept) else taken(rows, fixes)
    _check_one_person(track, audit)
    stays, changed, old = find_stays(pending, track)
    count_old(track, old, pending, "fix_time", audit)
    passing = ~old
    passing[stays.fix] = False
    audit.count(track, PASSING, passing)

    kept[fixes[stays.fix]] = True
    rows = taken(rows, kept)
    stayed = rows["kind"] == FIX
    found = {"time": stays.time, "utc_offset_minutes": stays.offset, "lat": stays.lat, "lon": stays.lon}
    for role, values in found.items():
        rows[role][stayed] = values
    if "duration" in rows:
        rows["duration"][stayed] = UNKNOWN
    elsewhere = stayed.copy()
    elsewhere[stayed] = ~stays.present
    for role in rows.keys() & {"name", "category"}:
        rows[role] = pc.if_else(elsewhere, "", rows[role])
    return rows, changed


def _check_one_person(track: Rows, audit: Audit) -> None:
    """Stop if files that name no user are in two places at once, since they would be read as one track."""
    if len(audit.visits) == 1:
        return
    own = np.flatnonzero(pc.equal(track["user"], ONE_PERSON))
    switch = np.flatnonzero(np.diff(track["table"][own]))
    start, stop, lat, lon, time = own[switch], own[switch + 1], track["lat"], track["lon"], track["time"]
    km = haversine_km(lat[start], lon[start], lat[stop], lon[stop])
    jumps = np.flatnonzero(km > 1 + _AIRLINER_KM_PER_SECOND * (time[stop] - time[start]))
    if len(jumps) >= _JUMPS:
        one, other = (audit.visits[track["table"][fix[jumps[0]]]] for fix in (start, stop))
        raise one.error(
            f"it is far from {other.source} at the same time, so they are not one person's. "
            "Read them apart, or give the fixes as a table with a user column."
        )


def _summary(fixes: int, rows: Rows, judged: bool, no_ids: bool) -> str:
    def option(value: str) -> str:
        return spelled(f"positions={value!r}", f"--positions {value}")

    if fixes:
        stays = (rows["kind"] == FIX).sum()
        told = f"Positions were read as a GPS track (fixes: {fixes:,}, stays: {stays:,})."
        told += f" If each is a visit, pass {option('visits')}." * judged
    else:
        told = f"Positions were read as visits (rows: {len(rows['time']):,}), and places formed from them."
        told += f" If they are a GPS track, pass {option('track')}." * judged
    return told + f" If a column holds place ids, pass {naming({'place': 'NAME'})}." * (judged and no_ids)
