"""Whether positions were sampled by a device, or are each a visit."""

import numpy as np

from nextplace.data.geography import haversine_km
from nextplace.data.places import numbered
from nextplace.readers.gps.stays import FAST_KM_PER_SECOND, STAY_KM
from nextplace.readers.rows import Rows
from nextplace.util.arrays import Bools, Floats, Ints, grouped

_DENSE_SECONDS = 300
_BEAT_SECONDS = 2100  # half an hour, and some delay
_STILL_SECONDS = 3900
_JITTER = 0.1
_LONG_RUN = 6  # steps
_TRACK_SHARE = 0.6  # bursts of check-ins reach 0.4 in Gowalla
_BEAT_SHARE = 0.3  # thinned GeoLife tracks have 0.36 or more, and logs of check-ins 0.06 at most
_STILL_SHARE = 0.1


def track_or_visits(rows: Rows) -> str | None:
    """Judge time-ordered positions by the steps between each user's. None if there is no step.

    People check in when they get somewhere new, at no fixed interval. A device goes on regardless.
    """
    user = numbered(rows["user"])[0]
    order = grouped(user)
    gap = np.diff(rows["time"][order])
    steps = (np.diff(user[order]) == 0) & (gap > 0)
    if not steps.any():
        return None
    start, stop, gap, lat, lon = order[:-1][steps], order[1:][steps], gap[steps], rows["lat"], rows["lon"]
    km = haversine_km(lat[start], lon[start], lat[stop], lon[stop])
    still = (km <= STAY_KM) & (gap <= _STILL_SECONDS)
    return "track" if _has_one_beat(gap, still) or _mostly_sampled(user[start], gap, km, still) else "visits"


def _has_one_beat(gap: Ints, still: Bools) -> bool:
    """Whether one interval keeps coming, at rest too. That shows a sparse track with many silences."""
    beat = np.median(gap)
    on_beat = (np.abs(gap - beat) <= _JITTER * beat).sum()
    steady = beat <= _BEAT_SECONDS and on_beat >= max(_LONG_RUN, _BEAT_SHARE * len(gap))
    return bool(steady and still.mean() >= _STILL_SHARE)


def _mostly_sampled(user: Ints, gap: Ints, km: Floats, still: Bools) -> bool:
    """Whether most steps take minutes, or as long as a neighbour, or go nowhere.

    A few check-ins in a row can look like that, so a short run counts only if the user stood or rode in it.
    """
    as_before = np.abs(np.diff(gap)) <= _JITTER * gap[1:]
    on_beat = np.append(False, as_before) | np.append(as_before, False)
    sampled = (gap <= _DENSE_SECONDS) | on_beat & (gap <= _BEAT_SECONDS) | still
    run = np.cumsum(~sampled | (np.diff(user, prepend=-1) != 0))[sampled]
    telling = (still | (km > FAST_KM_PER_SECOND * gap))[sampled]
    length = np.bincount(run)
    counted = (length >= _LONG_RUN) | (np.bincount(run, telling) > 0)
    return bool(length[counted].sum() > _TRACK_SHARE * len(gap))
