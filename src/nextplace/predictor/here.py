"""`here`: queries as if each user had just checked in at a position. Nothing is stored."""

import numpy as np

from nextplace.data.geography import haversine_km
from nextplace.data.places import POSITION
from nextplace.log import Queries, Visits
from nextplace.log.stamps import ROW_BITS
from nextplace.predictor.filters import known_from, places_within
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.question_times import offset_in
from nextplace.readers import zones_at
from nextplace.util.arrays import UNKNOWN, Ints, spans

SAME_PLACE_KM = 0.04
"""About a phone's error in a street."""


def checked_in(fitted: Fitted, queries: Queries, lat: float, lon: float, pseudo_place: int) -> Queries:
    """The queries with one more visit each, at their own moment.

    It is to the user's nearest own place within reach, else to the nearest known one, else to `pseudo_place`.
    """
    sizes = queries.stop - queries.start
    ends, query = np.cumsum(sizes), np.repeat(np.arange(queries.size), sizes)
    steps = spans(queries.start, sizes)
    past = Visits._make(column[steps] for column in queries.history)
    time = np.minimum(queries.now, (queries.as_of >> ROW_BITS) - 1)
    # A stay that is recorded as ending later has, in this story, ended unobserved.
    past.duration[past.time + past.duration > time[query]] = UNKNOWN

    new = Visits(
        place=np.full(queries.size, pseudo_place, np.int32),
        time=time,
        offset=_offsets(queries, lat, lon, time),
        duration=np.full(queries.size, UNKNOWN, np.int32),
        lat=np.full(queries.size, lat),
        lon=np.full(queries.size, lon),
        category=np.full(queries.size, UNKNOWN, np.int32),
    )
    table, close = fitted.log.places, places_within(fitted, lat, lon, SAME_PLACE_KM, "here")
    if len(close):
        close = close[np.argsort(haversine_km(lat, lon, table.lat[close], table.lon[close]), kind="stable")]
        earliest_so_far = np.minimum.accumulate(known_from(fitted.log, close, [POSITION]))
        nearest = len(close) - np.searchsorted(earliest_so_far[::-1], queries.as_of)
        found = nearest < len(close)
        place = close[nearest[found]]
        new.place[found], new.category[found] = place, table.category[place]
        new.lat[found], new.lon[found] = table.lat[place], table.lon[place]

    km = haversine_km(lat, lon, past.lat, past.lon)
    own = np.flatnonzero(km <= SAME_PLACE_KM)
    own = own[np.argsort(-km[own], kind="stable")]  # with repeated indices, the last assignment stands
    for fact in ("place", "lat", "lon", "category"):
        getattr(new, fact)[query[own]] = getattr(past, fact)[own]

    history = Visits._make(np.insert(old, ends, added) for old, added in zip(past, new, strict=True))
    stop = ends + np.arange(1, queries.size + 1)
    return queries._replace(start=stop - sizes - 1, stop=stop, offset=new.offset, history=history)


def _offsets(queries: Queries, lat: float, lon: float, time: Ints) -> Ints:
    """Each user's clock moves by as much as the time zones do between their last position and this one."""
    history, seen = queries.history, np.flatnonzero(queries.stop > queries.start)
    seen = seen[~np.isnan(history.lat[queries.stop[seen] - 1])]
    last = queries.stop[seen] - 1
    zone, zones = zones_at(
        np.append(np.full(queries.size, lat), history.lat[last]),
        np.append(np.full(queries.size, lon), history.lon[last]),
    )
    instants = np.append(time, history.time[last]).tolist()
    minutes = np.array([offset_in(zones[z], when) for z, when in zip(zone, instants, strict=True)], np.int16)
    offset = minutes[: queries.size]
    offset[seen] += history.offset[last] - minutes[queries.size :]
    return offset
