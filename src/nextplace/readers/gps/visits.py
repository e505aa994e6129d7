"""Giving a place to rows that have only a position."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from nextplace.data.places import numbered
from nextplace.readers.audit import Audit
from nextplace.readers.gps.stays import DECIMALS, find_stays, settle
from nextplace.readers.roles import naming
from nextplace.readers.rows import Rows, concatenated, taken
from nextplace.readers.values import is_empty, matches
from nextplace.util.arrays import Floats, Texts

if TYPE_CHECKING:
    from nextplace.log import Log


PASSING = "a GPS fix that begins no stay"


def place_positions(rows: Rows, listed: Rows | None, log: "Log | None", audit: Audit) -> Rows:
    """The rows with their tracks reduced to stays and every place named."""
    nameless = is_empty(rows["place"])
    fixes = np.flatnonzero(rows["maybe_fix"])
    passing = rows["maybe_fix"].copy()
    rows = rows | {role: rows[role].copy() for role in ("time", "lat", "lon")}
    if len(fixes):
        track = (rows[role][fixes] for role in ("time", "lat", "lon"))
        first, *stays = find_stays(numbered(rows["user"])[0][fixes], *track)
        passing[fixes[first]] = False
        for role, values in zip(("time", "lat", "lon"), stays, strict=True):
            rows[role][fixes[first]] = values

    visits = np.flatnonzero(nameless & ~passing)
    audit.count(rows, PASSING, passing)
    if log is None or passing.any():
        audit.notes.append(
            f"Places were formed from positions (rows: {nameless.sum():,}, visits: {len(visits):,}). "
            f"If a column holds place ids, pass {naming({'place': 'NAME'})}."
        )
    parts = [taken(rows, ~nameless)]
    if len(visits):
        parts.append(
            _named(taken(rows, visits[np.argsort(rows["time"][visits], kind="stable")]), listed, log)
        )
        if matches(parts[-1]["place"], "^geo:").any():
            audit.text_ids.add("place")
    return concatenated([part for part in parts if len(part["time"])] or parts)


def _named(visits: Rows, listed: Rows | None, log: "Log | None") -> Rows:
    known: list[tuple[Texts, Floats, Floats]] = [(np.empty(0, object), np.empty(0), np.empty(0))]
    if listed is not None:
        known.append((np.asarray(listed["place"]), listed["lat"], listed["lon"]))
    if log is not None:
        places = log.places
        known.append((places.ids, places.lat, places.lon))
    ids, known_lat, known_lon = (
        known[-1] if len(known) <= 2 else map(np.concatenate, zip(*known, strict=True))
    )
    lat, lon = visits["lat"].round(DECIMALS) + 0.0, visits["lon"].round(DECIMALS) + 0.0  # so that none is -0
    used, place = np.unique(settle(lat, lon, known_lat, known_lon), return_inverse=True)
    old, new = used[used < len(ids)], used[used >= len(ids)] - len(ids)
    founded = [
        f"geo:{north:.{DECIMALS}f}_{east:.{DECIMALS}f}"
        for north, east in zip(lat[new], lon[new], strict=True)
    ]
    return visits | {
        "place": pa.array([*ids[old], *founded], pa.string()).take(place),
        "lat": np.append(known_lat[old], lat[new])[place],
        "lon": np.append(known_lon[old], lon[new])[place],
    }
