"""Whether positions were sampled by a device, or are each a visit."""

import numpy as np

from nextplace.data.geography import haversine_km
from nextplace.data.places import numbered
from nextplace.readers.gps.stays import FAST_KM_PER_SECOND, STAY_KM
from nextplace.readers.rows import Rows
from nextplace.util.arrays import grouped

_DENSE_SECONDS = 300
_BEAT_SECONDS = 2100  # half an hour, and some delay
_STILL_SECONDS = 3900
_JITTER = 0.1
_LONG_RUN = 6  # steps
_TRACK_SHARE = 0.6  # bursts of check-ins reach 0.4 in Gowalla


def track_or_visits(rows: Rows) -> str | None:
    """Judge time-ordered positions by the steps between each user's. None if there is no step.

    A device's next fix comes within minutes, or on a steady beat, or from the same spot within the hour.
    People check in when they get somewhere new, at no fixed interval. A few check-ins in a row can look
    like that, so a short run of such steps counts only if the user stood still or rode in it.
    """
    user = numbered(rows["user"])[0]
    order = grouped(user)
    gap = np.diff(rows["time"][order])
    steps = (np.diff(user[order]) == 0) & (gap > 0)
    if not steps.any():
        return None
    start, stop, gap = order[:-1][steps], order[1:][steps], gap[steps]
    as_before = np.abs(np.diff(gap)) <= _JITTER * gap[1:]
    on_beat = np.append(False, as_before) | np.append(as_before, False)
    lat, lon = rows["lat"], rows["lon"]
    km = haversine_km(lat[start], lon[start], lat[stop], lon[stop])
    still = (km <= STAY_KM) & (gap <= _STILL_SECONDS)
    sampled = (gap <= _DENSE_SECONDS) | on_beat & (gap <= _BEAT_SECONDS) | still
    run = np.cumsum(~sampled | (np.diff(user[start], prepend=-1) != 0))[sampled]
    telling = (still | (km > FAST_KM_PER_SECOND * gap))[sampled]
    length = np.bincount(run)
    by_device = length[(length >= _LONG_RUN) | (np.bincount(run, telling) > 0)].sum()
    return "track" if by_device > _TRACK_SHARE * len(gap) else "visits"
