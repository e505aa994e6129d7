"""Batches of check-ins as journal entries, and many entries back as one batch."""

import json
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextplace.data.checkins import Checkins
from nextplace.data.pending import Pending
from nextplace.data.places import ALWAYS, CATEGORY, NAME, NEVER, POSITION, Places, coded
from nextplace.log.catalogue import Ids
from nextplace.util.arrays import UNKNOWN, Bools, Ints, Texts


def size_of(batch: Checkins) -> int:
    """A measure of the work that replaying a batch takes."""
    return max(len(batch), len(batch.places), len(batch.friends), len(batch.pending), 1)


def encode(batch: Checkins) -> bytes:
    """An entry names users and places by id, so that it means the same to every process."""
    places = batch.places
    columns = {
        "user": batch.users[batch.user_code],
        "place": places.ids[batch.place_code],
        "time": batch.time,
        "offset": batch.offset,
        "duration": batch.duration,
        "users": batch.users,
        "friends": batch.users[batch.friends].ravel(),
        "places": places.ids,
        "lat": places.lat,
        "lon": places.lon,
        "category": places.category_names(np.arange(len(places))),
        "name": places.name,
        "listed": places.listed,
        "since": places.since.ravel(),
        "closed": places.closed,
    }
    if len(batch.pending):
        columns |= {f"pending/{name}": values for name, values in batch.pending.arrays().items()}
    entry: dict[str, Any] = {name: column.tolist() for name, column in columns.items()}
    return json.dumps(entry | {"reading": dict(batch.reading)}, separators=(",", ":")).encode()


def decode(entries: Sequence[bytes]) -> Checkins:
    """One batch that does to a log what the entries would, one after another, and gives the same codes."""
    parsed = json.loads(b"[" + b",".join(entries) + b"]")
    for entry in parsed:  # format 1 has neither
        entry.setdefault("duration", [UNKNOWN] * len(entry["time"]))
        entry.setdefault("closed", [UNKNOWN] * len(entry["places"]))

    def column(name: str, dtype: Any = object) -> NDArray[Any]:
        return np.array(list(chain.from_iterable(entry.get(name, ()) for entry in parsed)), dtype)

    users, places = _in_order(column("users")), _in_order(column("places"))
    mentioned, since = places.find(column("places")), column("since", np.int64).reshape(-1, 3)
    position, category, name = (
        _deciding(mentioned, since[:, fact] == ALWAYS, since[:, fact] != NEVER)
        for fact in (POSITION, CATEGORY, NAME)
    )
    closed, earliest = column("closed", np.int8), np.full((len(places), 3), NEVER)
    np.minimum.at(earliest, mentioned, since)
    codes, categories = coded(column("category")[category])
    table = Places(
        ids=places.texts,
        lat=column("lat", np.float64)[position],
        lon=column("lon", np.float64)[position],
        category=codes,
        categories=categories,
        name=column("name")[name],
        listed=np.isin(np.arange(len(places)), mentioned[column("listed", bool)]),
        since=earliest,
        closed=closed[_deciding(mentioned, closed != UNKNOWN, closed != UNKNOWN)],
    )
    tracks = {
        name: column(f"pending/{name}", blank.dtype) for name, blank in Pending.empty().arrays().items()
    }
    latest = len(tracks["users"]) - 1 - np.unique(tracks["users"][::-1], return_index=True)[1]
    time = column("time", np.int64)
    order = np.argsort(time, kind="stable")
    return Checkins(
        user_code=users.find(column("user"))[order],
        place_code=places.find(column("place"))[order],
        time=time[order],
        offset=column("offset", np.int16)[order],
        duration=column("duration", np.int32)[order],
        users=users.texts,
        places=table,
        friends=users.find(column("friends")).reshape(-1, 2),
        reading={key: value for entry in parsed for key, value in entry.get("reading", {}).items()},
        pending=Pending.from_arrays(tracks).select(latest) if len(latest) else Pending.empty(),
    )


def _in_order(texts: Texts) -> Ids:
    return Ids(np.array(list(dict.fromkeys(texts)), object))


def _deciding(place: Ints, listed: Bools, given: Bools) -> Ints:
    """For each place, the mention that settles a fact: the last by a list, else the first that gives it."""
    mention = np.arange(len(place))
    order = np.lexsort((np.where(listed, -1 - mention, mention), ~given, place))
    return order[np.unique(place[order], return_index=True)[1]]
