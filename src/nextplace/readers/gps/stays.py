"""Positions -> stays -> places, in time order and without looking ahead.

Cutting a track short never changes the visits before the cut, so a backtest needs no special care.
"""

import numpy as np

from nextplace.data.geography import points_km
from nextplace.util.arrays import UNKNOWN, Bools, Floats, Ints
from nextplace.util.compiled import kernel, subroutine

STAY_SECONDS = 600
STAY_KM = 0.1
PLACE_KM = 0.15
DECIMALS = 4
_LEFT_KM = 2 * STAY_KM


def find_stays(user: Ints, time: Ints, lat: Floats, lon: Floats) -> tuple[Ints, Ints, Floats, Floats]:
    """The visits among positions: for each, its first row, its time and its position.

    While a user's rows so far are mostly `STAY_SECONDS` or more apart they are no track, and each is a visit.
    In a track, a stay is timed when it has lasted `STAY_SECONDS`, when anyone could first know of it.
    """
    order = np.lexsort((time, user))
    lone = _lone(user[order], time[order])
    begins, centre = _stays(user[order], time[order], points_km(lat[order], lon[order]), lone)
    first, lone, (x, y, z) = order[begins], lone[begins], centre[begins].T
    north, east = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
    north, east = np.where(lone, [lat[first], lon[first]], [north, east])
    return first, time[first] + STAY_SECONDS * ~lone, north, east


def settle(lat: Floats, lon: Floats, known_lat: Floats, known_lon: Floats) -> Ints:
    """For each visit in turn, the nearest place within `PLACE_KM`; or else the visit founds one.

    Places are numbered as the known ones, followed by the visits.
    """
    margin = 0.002  # degrees of latitude, a little over PLACE_KM
    near = np.flatnonzero((known_lat >= lat.min() - margin) & (known_lat <= lat.max() + margin))
    points = points_km(np.append(known_lat[near], lat), np.append(known_lon[near], lon))
    numbers = np.append(near, len(known_lat) + np.arange(len(lat)))
    return numbers[_nearest_or_new(points, len(near))]


def _lone(user: Ints, time: Ints) -> Bools:
    """Which rows, sorted by user and time, are no part of a track. A user's first goes with the second."""
    row = np.arange(len(user))
    opens = np.append(True, np.diff(user) != 0)
    first = np.maximum.accumulate(row * opens)
    close = np.cumsum(np.append(False, np.diff(time) < STAY_SECONDS))
    lone: Bools = 2 * (close - close[first]) <= row - first
    lone[opens] = np.append(lone[1:], True)[opens]
    return lone


@kernel
def _stays(user: Ints, time: Ints, point: Floats, lone: Bools) -> tuple[Bools, Floats]:
    """Which fixes begin a stay, and its centre. Where there is no fix, the device is taken not to move."""
    begins, centre = np.zeros(len(user), np.bool_), np.zeros((len(user), 3))
    stay = anchor = UNKNOWN
    seen_at = 0  # the latest fix that was at the stay
    total, count = np.zeros(3), 0
    for fix in range(len(user)):
        if fix and user[fix] != user[fix - 1]:
            stay = anchor = UNKNOWN
        if anchor != UNKNOWN and time[fix] - time[anchor] >= STAY_SECONDS:
            begins[anchor] = True
            for axis in range(3):
                centre[anchor, axis] = total[axis] / count
            stay, anchor, seen_at = anchor, UNKNOWN, fix - 1
        if lone[fix]:
            begins[fix] = True
            for axis in range(3):
                centre[fix, axis] = point[fix, axis]
            stay, anchor, seen_at = fix, UNKNOWN, fix
            continue
        if stay != UNKNOWN:
            # A stray fix or two do not end a stay.
            present = seen_at == fix - 1 or time[fix] - time[seen_at + 1] < STAY_SECONDS
            if present and _km(point, fix, centre, stay) <= _LEFT_KM:
                anchor, seen_at = UNKNOWN, fix
                continue
        if anchor == UNKNOWN or _km(point, fix, point, anchor) > STAY_KM:
            anchor, count = fix, 0
        for axis in range(3):
            total[axis] = point[fix, axis] + (total[axis] if count else 0)
        count += 1
    return begins, centre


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
                km = _km(point, visit, point, other)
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


@subroutine
def _km(points: Floats, row: int, others: Floats, other: int) -> float:
    square = 0.0
    for axis in range(3):
        square += (points[row, axis] - others[other, axis]) ** 2
    km: float = square**0.5
    return km
