"""GPS fixes -> stays. Each fix moves its user's state one step, so batches cannot change the result."""

from typing import NamedTuple

import numpy as np

from nextplace.data.geography import points_km
from nextplace.data.pending import Pending
from nextplace.data.places import NEVER, coded
from nextplace.readers.rows import Rows
from nextplace.util.arrays import Bools, Floats, Ints
from nextplace.util.compiled import kernel, subroutine

STAY_SECONDS = 600
STAY_KM = 0.1
LEFT_KM = 2 * STAY_KM
FAST_KM_PER_SECOND = 0.005  # a vehicle
_SLACK_SECONDS = 120  # how near the fixes on both sides must be for a stay to be timed between them
_SLOW_KM_PER_SECOND = 0.0005  # a winding walk, as the crow flies
_PARKED_KM = 0.5
_SMOOTHING_SECONDS = 30


class Stays(NamedTuple):
    fix: Ints  # the row that confirmed each stay
    time: Ints
    offset: Ints
    lat: Floats
    lon: Floats
    present: Bools  # whether that row is itself at the stay


class _Tracks(NamedTuple):
    """The part of `Pending.state` that the kernel moves on."""

    fix_time: Ints
    fix_offset: Ints
    fix_point: Floats
    velocity: Floats
    fixes: Ints
    arrived: Ints
    anchor: Floats
    total: Floats
    centre: Floats
    left: Ints


def find_stays(before: Pending, fixes: Rows) -> tuple[Stays, Pending, Bools]:
    """The stays that these time-ordered fixes confirm, their users' new state, and which fixes were old.

    A fix is old, and changes nothing, if it is no later than its user's last.
    """
    user, users = coded(fixes["user"])
    after = before.of(users)
    tracks = _Tracks(*(after.state[name] for name in _Tracks._fields))
    radius = np.fmax(STAY_KM, fixes.get("accuracy", np.zeros(len(user))) / 1000)
    point = points_km(fixes["lat"], fixes["lon"])
    # One set of array types, so that the kernel is compiled once.
    time, offset = (np.array(fixes[role], np.int64) for role in ("time", "utc_offset_minutes"))
    stay_time, stay_offset, centre, old = _follow(user, time, offset, point, radius, tracks)

    fix = np.flatnonzero(stay_time != NEVER)
    x, y, z = centre[fix].T
    lat, lon = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
    present = np.linalg.norm(point[fix] - centre[fix], axis=1) <= LEFT_KM
    return Stays(fix, stay_time[fix], stay_offset[fix], lat, lon, present), after, old


@kernel
def _follow(
    users: Ints, time: Ints, offset: Ints, point: Floats, radius: Floats, tracks: _Tracks
) -> tuple[Ints, Ints, Floats, Bools]:
    """For each fix: the time (or NEVER), offset and centre of the stay that it confirms, and if it is old."""
    stay_time, stay_offset = np.full(len(users), NEVER), np.zeros(len(users), np.int16)
    centre, old = np.zeros((len(users), 3)), np.zeros(len(users), np.bool_)
    for fix, user in enumerate(users):
        now, here = time[fix], point[fix]
        if now <= tracks.fix_time[user]:
            old[fix] = True
            continue
        stay_time[fix] = _confirmed_at(tracks, user, now, here, radius[fix])
        if stay_time[fix] != NEVER:
            for axis in range(3):
                centre[fix, axis] = tracks.centre[user, axis] = tracks.total[user, axis] / tracks.fixes[user]
            stay_offset[fix], tracks.fixes[user], tracks.left[user] = tracks.fix_offset[user], 0, NEVER

        # A stray fix or two do not end a stay.
        if now - tracks.left[user] < STAY_SECONDS and apart(here, tracks.centre[user]) <= LEFT_KM:
            tracks.fixes[user], tracks.left[user] = 0, NEVER
        else:
            tracks.left[user] = min(tracks.left[user], now)
            _gather(tracks, user, now, here, radius[fix])
        _advance(tracks, user, now, here)
        tracks.fix_offset[user] = offset[fix]
    return stay_time, stay_offset, centre, old


@subroutine
def _confirmed_at(tracks: _Tracks, user: int, now: int, here: Floats, radius: float) -> int:
    """The time of the stay that a new fix confirms, or NEVER. No fix after that time has a say in it."""
    due: int = tracks.arrived[user] + STAY_SECONDS
    if not tracks.fixes[user] or now < due:
        return NEVER
    if due - tracks.fix_time[user] <= _SLACK_SECONDS and 0 < now - due <= _SLACK_SECONDS:
        return due
    if apart(here, tracks.anchor[user]) <= radius:
        return now

    # The track resumes elsewhere. It was a stay if even a slow journey there leaves time for one.
    km, velocity = apart(here, tracks.fix_point[user]), tracks.velocity[user]
    fast = velocity[0] ** 2 + velocity[1] ** 2 + velocity[2] ** 2 > FAST_KM_PER_SECOND**2
    waited = now - km / _SLOW_KM_PER_SECOND >= due and not (fast and km > _PARKED_KM)
    return now if waited else NEVER


@subroutine
def _gather(tracks: _Tracks, user: int, now: int, here: Floats, radius: float) -> None:
    """Add a fix to those that may be a stay, or begin anew from it."""
    if not tracks.fixes[user] or apart(here, tracks.anchor[user]) > radius:
        tracks.fixes[user], tracks.arrived[user] = 0, now
        for axis in range(3):
            tracks.anchor[user, axis], tracks.total[user, axis] = here[axis], 0
    tracks.fixes[user] += 1
    for axis in range(3):
        tracks.total[user, axis] += here[axis]


@subroutine
def _advance(tracks: _Tracks, user: int, now: int, here: Floats) -> None:
    """Make a fix the last one. The velocity is smoothed as a vector, in which the noise of fixes cancels."""
    seconds = now - tracks.fix_time[user]
    weight = min(1.0, seconds / _SMOOTHING_SECONDS)
    for axis in range(3):
        step = (here[axis] - tracks.fix_point[user, axis]) / seconds
        tracks.velocity[user, axis] += weight * (step - tracks.velocity[user, axis])
        tracks.fix_point[user, axis] = here[axis]
    tracks.fix_time[user] = now


@subroutine
def apart(one: Floats, other: Floats) -> float:
    """The km between two points."""
    km: float = ((one[0] - other[0]) ** 2 + (one[1] - other[1]) ** 2 + (one[2] - other[2]) ** 2) ** 0.5
    return km
