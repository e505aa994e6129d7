"""Updates and removals, once for the library, the command and the service.

Each shard's part is whole or absent, and doing it again changes nothing. So a change that spans shards and
was interrupted is finished by repeating it.
"""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nextplace.data.checkins import Checkins
from nextplace.predictor.removals import Removed
from nextplace.predictor.shards import Shards
from nextplace.predictor.shards.routing import Cut, Share, shares_of
from nextplace.predictor.store import UnknownUserError, WorkingCopy
from nextplace.util.progress import notice


class Updated(NamedTuple):
    read: int
    added: int
    friendships: int
    places: int  # that a list changed or added


def update(shards: Shards, source: Any, reading: dict[str, Any], cut: Cut | None = None) -> Updated:
    with shards.lock:
        integers, changed = set(shards.id_types), set[str]()
        shares = shares_of(shards, source, reading, cut)
        refuse_future(shards, shares)
        read, added, friendships = np.sum([_add(shards, share, changed) for share in shares], axis=0).tolist()
        for kind in sorted(integers - set(shards.id_types)):
            notice(f"A new {kind}'s id is not an integer, so {kind} ids now come back as text.")
    return Updated(read, added, friendships, len(changed))


def refuse_future(shards: Shards, shares: Sequence[Share]) -> None:
    """Before any shard is written, so that a refusal leaves all as they were."""
    for share in shares if len(shares) > 1 else ():
        if share.source.rows["time"].max(initial=0) > time.time():
            fitted = shards.fitted(share.number)
            fitted.refuse_future(share.read(fitted.read_next))


def _add(shards: Shards, share: Share, changed: set[str]) -> tuple[int, int, int]:
    # Other writers wait while a file is locked, so rows are read first unless they continue what it holds.
    fitted = shards.fitted(share.number)
    early = None if fitted.forms_places or len(fitted.pending) else share.read(fitted.read_next)
    del fitted

    def add(working: WorkingCopy) -> tuple[int, int, int]:
        batch, log = share.read(working.fitted.read_next) if early is None else early, working.fitted.log
        if batch.places.listed.any():
            changed.update(batch.places.ids[log.catalogue.changed_by(batch.places) & batch.places.listed])
        pairs = len(log.friendships)
        return len(batch), working.add(batch), len(working.fitted.log.friendships) - pairs

    return shards.change(share.number, add)


def remove(
    shards: Shards, source: Any, reading: dict[str, Any], cut: Cut | None = None
) -> tuple[Removed, int]:
    """What was removed, and how many rows were given."""
    parts, given = [], 0
    with shards.lock:
        for share in shares_of(shards, source, reading, cut):
            rows = share.read(shards.fitted(share.number).read_unwanted)
            parts.append(shards.change(share.number, partial(_without, rows), removes=True))
            given += len(rows)
    return in_all(parts), given


def _without(rows: Checkins, working: WorkingCopy) -> Removed:
    return working.remove(rows)


def forget(shards: Shards, user: str) -> Removed:
    numbers = np.flatnonzero(shards.holders("person", np.array([user], object))).tolist()
    parts = []
    for number in numbers:
        with suppress(UnknownUserError):
            parts.append(shards.change(number, lambda working: working.forget(user), removes=True))
    if not parts:
        raise UnknownUserError.of(user)
    return in_all(parts)


def in_all(parts: Iterable[Removed]) -> Removed:
    checkins, friendships, places, remains, users = zip(*parts, strict=True)
    return Removed(sum(checkins), sum(friendships), sum(places), remains[0], sum(users))
