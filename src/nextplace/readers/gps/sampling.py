"""Whether positions were sampled by a device, or are each a visit."""

import numpy as np

from nextplace.data.geography import haversine_km
from nextplace.data.places import numbered
from nextplace.readers.gps.stays import STAY_KM
from nextplace.readers.rows import Rows
from nextplace.util.arrays import grouped

_DENSE_SECONDS = 300
_BEAT_SECONDS = 2100  # half an hour, and some delay
_STILL_SECONDS = 3900
_JITTER = 0.1
_TRACK_SHARE = 0.6  # bursts of check-ins reach 0.4 in Gowalla


def track_or_visits(rows: Rows) -> str | None:
    """Judge time-ordered positions by the steps between each user's. None if there is no step.

    A device's next fix comes within minutes, or on a steady beat, or from the same spot within the hour.
    People check in when they get somewhere new, at no fixed interval.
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
    sampled = (gap <= _DENSE_SECONDS) | on_beat & (gap <= _BEAT_SECONDS)
    unsure = np.flatnonzero(~sampled & (gap <= _STILL_SECONDS))
    start, stop, lat, lon = start[unsure], stop[unsure], rows["lat"], rows["lon"]
    sampled[unsure] = haversine_km(lat[start], lon[start], lat[stop], lon[stop]) <= STAY_KM
    return "track" if sampled.mean() > _TRACK_SHARE else "visits"
