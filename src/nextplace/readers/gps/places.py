"""Positions -> places, one visit after another and without looking ahead."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from nextplace.data.geography import haversine_km, points_km
from nextplace.data.places import coded
from nextplace.readers.gps.stays import apart
from nextplace.readers.rows import Rows
from nextplace.util.arrays import UNKNOWN, Floats, Ints, Texts
from nextplace.util.compiled import kernel, subroutine

if TYPE_CHECKING:
    from nextplace.log import Log

PLACE_KM = 0.15
DECIMALS = 4


def with_places(visits: Rows, listed: Rows | None, log: "Log | None") -> Rows:
    """The visits, each with the id and position of its place. Their order decides who founds one."""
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
    place = settle(lat, lon, known_lat, known_lon)
    if log is not None:
        visit, held = _held(visits, lat, lon, log)
        place[visit] = len(ids) - len(log.places) + held
    used, place = np.unique(place, return_inverse=True)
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


def _held(visits: Rows, lat: Floats, lon: Floats, log: "Log") -> tuple[Ints, Ints]:
    """The visits that the log has, and their places there, which a newer place may now be nearer than."""
    code, users = coded(visits["user"])
    visit, row = log.rows_at(users, code, visits["time"])
    place = log.place[row]
    km = haversine_km(lat[visit], lon[visit], log.catalogue.lat[place], log.catalogue.lon[place])
    near = np.flatnonzero(km <= PLACE_KM)
    near = near[np.argsort(-km[near])]  # with repeated indices, the last assignment stands
    return visit[near], place[near]


def settle(lat: Floats, lon: Floats, known_lat: Floats, known_lon: Floats) -> Ints:
    """For each visit in turn, the nearest place within `PLACE_KM`; or else the visit founds one.

    Places are numbered as the known ones, followed by the visits.
    """
    margin = 0.002  # degrees of latitude, a little over PLACE_KM
    near = np.flatnonzero((known_lat >= lat.min() - margin) & (known_lat <= lat.max() + margin))
    points = points_km(np.append(known_lat[near], lat), np.append(known_lon[near], lon))
    numbers = np.append(near, len(known_lat) + np.arange(len(lat)))
    return numbers[_nearest_or_new(points, len(near))]


@kernel
def _nearest_or_new(point: Floats, known: int) -> Ints:
    place = np.arange(len(point))
    # A hash table of cubes twice the radius wide, so that all places in reach are in eight of them.
    latest, earlier = np.full(2 * len(point) + 1, UNKNOWN), np.full(len(point), UNKNOWN)
    for visit in range(len(point)):
        best = PLACE_KM
        for corner in range(8 if visit >= known else 0):
            other = latest[_cube(point, visit, corner) % len(latest)]
            while other != UNKNOWN:
                km = apart(point[visit], point[other])
                if km < best:
                    best, place[visit] = km, other
                other = earlier[other]
        if place[visit] == visit:
            slot = _cube(point, visit, UNKNOWN) % len(latest)
            earlier[visit], latest[slot] = latest[slot], visit
    return place[known:]


@subroutine
def _cube(point: Floats, row: int, corner: int) -> int:
    """The number of the cube that holds a point, or one corner of the box that it can reach."""
    number = 0
    for axis in range(3):
        shift = 0.0 if corner == UNKNOWN else (corner >> axis & 1) - 0.5
        number = number * 100_003 + int(np.floor(point[row, axis] / (2 * PLACE_KM) + shift))
    return number
