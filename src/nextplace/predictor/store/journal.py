"""Batches of check-ins as journal entries, and many entries back as one batch."""

import json
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextplace.data.checkins import Checkins
from nextplace.data.places import CATEGORY, NAME, POSITION, Places, coded
from nextplace.log import Log
from nextplace.log.catalogue import Ids
from nextplace.util.arrays import UNKNOWN, Ints, Texts


def size_of(batch: Checkins) -> int:
    """A measure of the work that replaying a batch takes."""
    return max(len(batch), len(batch.places), len(batch.friends), 1)


def is_news(batch: Checkins, log: Log) -> bool:
    """Whether appending a batch would change a log."""
    if not log.holds(batch).all():
        return True
    user, place = log.users.find(batch.users), log.catalogue.ids.find(batch.places.ids)
    if UNKNOWN in user or UNKNOWN in place:
        return True
    if (batch.places.since < log.catalogue.since[place]).any():
        return True
    if (batch.places.listed > log.catalogue.listed[place]).any():
        return True
    return len(batch.friends) > 0 and not np.isin(_keys(user[batch.friends]), _keys(log.friendships)).all()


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
    }
    return json.dumps(
        {name: column.tolist() for name, column in columns.items()}, separators=(",", ":")
    ).encode()


def decode(entries: Sequence[bytes]) -> Checkins:
    """One batch that does to a log what the entries would, one after another, and gives the same codes."""
    parsed = json.loads(b"[" + b",".join(entries) + b"]")
    for entry in parsed:  # format 1 has no durations
        entry.setdefault("duration", [UNKNOWN] * len(entry["time"]))

    def column(name: str, dtype: Any = object) -> NDArray[Any]:
        return np.array(list(chain.from_iterable(entry[name] for entry in parsed)), dtype)

    users, places = _in_order(column("users")), _in_order(column("places"))
    mentioned, since = places.find(column("places")), column("since", np.int64).reshape(-1, 3)
    position, category, name = (_earliest(mentioned, since[:, fact]) for fact in (POSITION, CATEGORY, NAME))
    codes, categories = coded(column("category")[category])
    table = Places(
        ids=places.texts,
        lat=column("lat", np.float64)[position],
        lon=column("lon", np.float64)[position],
        category=codes,
        categories=categories,
        name=column("name")[name],
        listed=np.isin(np.arange(len(places)), mentioned[column("listed", bool)]),
        since=np.column_stack([since[position, POSITION], since[category, CATEGORY], since[name, NAME]]),
    )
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
    )


def _in_order(texts: Texts) -> Ids:
    return Ids(np.array(list(dict.fromkeys(texts)), object))


def _earliest(place: Ints, since: Ints) -> Ints:
    """For each place, the mention with the earliest date; of equals, the first."""
    order = np.lexsort((since, place))
    return order[np.unique(place[order], return_index=True)[1]]


def _keys(pairs: Ints) -> Ints:
    low, high = np.sort(pairs, axis=1).astype(np.int64).T
    keys: Ints = low << 32 | high
    return keys
