"""Which shard a user, a row or a listed place goes to."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nextplace.data.checkins import Checkins, friendships, time_order
from nextplace.data.digest import hashed_ids
from nextplace.data.places import coded, numbered
from nextplace.errors import NextplaceError
from nextplace.log import Log
from nextplace.predictor.shards.single import Shards
from nextplace.readers import parse_later
from nextplace.readers.pipeline import Parsed
from nextplace.readers.rows import Rows, concatenated, place_facts, taken
from nextplace.readers.times.localise import positions_of
from nextplace.readers.values import is_empty, positions_in
from nextplace.util.arrays import UNKNOWN, Bools, Floats, Ints, Texts
from nextplace.util.progress import notice
from nextplace.util.terminal import counted

Cut = Callable[[Checkins], Checkins]
NO_PLACE_IDS = (
    "Shards need a place id in every row, since places that are formed from positions would differ between "
    "them. Add a place column, or fit without shards."
)


class Share(NamedTuple):
    """One shard's share of a source, which that shard has yet to read."""

    number: int
    source: Any
    options: dict[str, Any]
    cut: Cut | None = None

    def read(self, reader: Callable[..., Checkins]) -> Checkins:
        checkins = reader(self.source, **self.options)
        return checkins if self.cut is None else self.cut(checkins)


def first_holders(shards: Shards, kind: str, ids: Texts) -> Ints:
    held = shards.holders(kind, ids)
    return np.where(held.any(axis=0), held.argmax(axis=0), UNKNOWN)


def shards_of(
    shards: Shards, users: Texts, lat: Floats | float = np.nan, lon: Floats | float = np.nan
) -> Ints:
    """Each user's own shard. Strangers go by their position."""
    own = first_holders(shards, "user", np.where(pd.isna(users), "", users))
    if (own != UNKNOWN).all():
        return own
    near = shards.nearest(np.broadcast_to(lat, len(users)), np.broadcast_to(lon, len(users)))
    return np.where(own == UNKNOWN, answering(shards, near), own)


def answering(shards: Shards, near: Ints, otherwise: Ints | None = None) -> Ints:
    """For strangers: these shards, but for none or an emptied one, by default the first with check-ins."""
    occupied = np.array([size.checkins > 0 for size in shards.sizes()])
    otherwise = np.full(len(near), occupied.argmax()) if otherwise is None else otherwise
    return np.where((near != UNKNOWN) & occupied[near], near, otherwise)


def by_id(ids: Texts, count: int) -> Ints:
    """An even and lasting split."""
    return (hashed_ids(ids) % np.uint64(count)).astype(np.int64)


def narrowed(shards: Shards, number: int, kind: str, ids: Texts | None) -> Texts | None:
    """Less the ids that only other shards hold, which this one would call unknown."""
    if ids is None or shards.count == 1:
        return ids
    held = shards.holders(kind, ids)
    kept: Texts = ids[held[number] | ~held.any(axis=0)]
    return kept


def shares_of(
    shards: Shards,
    source: Any,
    options: dict[str, Any],
    cut: Cut | None = None,
    newcomers: dict[str, int] | None = None,
    only: int | None = None,
) -> list[Share]:
    """Rows and friendships go to their user's shard, and a listed place to all that hold it.

    `newcomers` keeps the new users' shards between sources that are written together. With `only`, all goes
    to that shard.
    """
    if shards.count == 1:
        return [Share(0, source, options, cut)]
    later = {name: value for name, value in options.items() if name not in ("friends", "places")}
    if cut is not None:  # an area is cut from the whole, since it may miss some shares
        source, options = cut(shards.fitted().read(source, **options | {"merge_minutes": 0})), later
    rows, pairs, listed, audit = parse_later(source, shards.reading, **options)
    if is_empty(rows["place"]).any():
        raise NextplaceError(NO_PLACE_IDS)
    user, users = numbered(rows["user"])
    own = _placed(shards, rows, listed, {} if newcomers is None else newcomers) if only is None else only
    shard = np.broadcast_to(own, len(users))[user]

    pair_shard, concerned = np.empty(0, np.int64), np.zeros((shards.count, 0), bool)
    if pairs is not None:
        ends = [_known(shards, pairs[end], rows["user"], shard) for end in ("user", "friend")]
        pair_shard = shards_of_pairs(*ends)
        note_parted(int((pair_shard == UNKNOWN).sum()))
    if listed is not None:
        concerned = _concerned(shards, listed, rows, shard)

    shares = []
    for number in sorted({*shard.tolist(), *pair_shard, *concerned.nonzero()[0]} - {UNKNOWN}) or [only or 0]:
        some, lent = _with_lent_facts(shards, number, taken(rows, shard == number))
        lists = [each for each in (listed and taken(listed, concerned[number]), lent) if each]
        friends = pairs and taken(pairs, pair_shard == number)
        parsed = Parsed(some, friends, concatenated(lists) if lists else None, audit.blank())
        shares.append(Share(int(number), parsed, later))
    return shares


def shards_of_pairs(one: Ints, other: Ints) -> Ints:
    """From the shards of two friends, where they have any: that of their friendship, or UNKNOWN if two."""
    parted = (one != other) & (one != UNKNOWN) & (other != UNKNOWN)
    return np.where(parted, UNKNOWN, np.maximum(one, other).clip(0))


def note_parted(friendships: int) -> None:
    if friendships:
        notice(f"Left out {counted(friendships, 'friendship')} between people in different shards.")


def joined(parts: Iterable[Checkins]) -> Checkins:
    """Several shards' check-ins as one log."""
    whole, log = next(rest := iter(parts)), None
    for part in rest:
        log = Log(whole) if log is None else log
        log.append(part)
        whole = replace(
            whole,
            integer_ids=whole.integer_ids & part.integer_ids,
            pending=whole.pending.updated(part.pending),
        )
    if log is None:
        return whole
    kept = {name: getattr(whole, name) for name in ("reading", "integer_ids", "pending", "from_model")}
    code, users = coded(log.users.texts)  # in the order that reading gives them
    merged = log.checkins()
    return replace(
        merged,
        users=users,
        user_code=code[merged.user_code],
        friends=friendships(code[merged.friends]),
        **kept,
    )


def near_first_rows(shards: Shards, rows: Rows, listed: Rows | None, wanted: Ints) -> Ints:
    """For some of the rows' users, numbered in order of appearance: the shard near their first position.

    Where no row of theirs gives one, the model may know their first place's. Else it is UNKNOWN.
    """
    lat, lon = np.array(positions_of(rows, listed, None))
    order = time_order(rows["time"])
    order = order[np.argsort(np.isnan(lat[order]), kind="stable")]
    first = order[np.unique(numbered(rows["user"])[0][order], return_index=True)[1]][wanted]
    unlocated = first[np.isnan(lat[first])]
    if len(unlocated) and (facts := _facts_of(shards, pc.unique(rows["place"].take(unlocated)))):
        lat[unlocated], lon[unlocated] = positions_of(taken(rows, unlocated), facts, None)
    return shards.nearest(lat[first], lon[first])


def _placed(shards: Shards, rows: Rows, listed: Rows | None, newcomers: dict[str, int]) -> Ints:
    """The shard of each of these users, in order of appearance. A new one goes by their first position."""
    users = np.asarray(numbered(rows["user"])[1], object)
    own = first_holders(shards, "user", users)
    if not len(new := np.flatnonzero(own == UNKNOWN)):
        return own
    near = near_first_rows(shards, rows, listed, new)
    near = np.where(near == UNKNOWN, by_id(users[new], shards.count), near)
    own[new] = list(map(newcomers.setdefault, users[new], near.tolist()))
    return own


def _known(shards: Shards, ids: Any, users: Any, shard: Ints) -> Ints:
    """The shards of people who are among these rows' users, or in the model."""
    among_rows = np.append(shard, UNKNOWN)[positions_in(ids, users)]
    return np.where(among_rows == UNKNOWN, first_holders(shards, "user", np.asarray(ids, object)), among_rows)


def _concerned(shards: Shards, listed: Rows, rows: Rows, shard: Ints) -> Bools:
    """[shards, listed places]. One that nobody has visited goes by its position."""
    held = shards.holders("place", np.asarray(listed["place"], object))
    for number in np.unique(shard):
        held[number] |= positions_in(listed["place"], rows["place"].filter(shard == number)) != UNKNOWN
    new = np.flatnonzero(~held.any(axis=0))
    held[shards.nearest(listed["lat"][new], listed["lon"][new]).clip(0), new] = True
    return held


def _with_lent_facts(shards: Shards, number: int, rows: Rows) -> tuple[Rows, Rows | None]:
    """A place that is new to this shard keeps what another knows of it, and stays listed or closed."""
    ids = pc.unique(rows["place"])
    facts = _facts_of(shards, ids.filter(~shards.holders("place", np.asarray(ids, object))[number]))
    if facts is None:
        return rows, None
    listed, venue, rows = facts.pop("listed"), pc.index_in(rows["place"], facts["place"]), dict(rows)
    for axis in ("lat", "lon"):
        lent = np.asarray(pa.array(facts[axis]).take(venue))
        rows[axis] = np.where(np.isnan(lent), rows[axis], lent)
    for role in ("category", "name"):
        text = facts[role].take(venue).fill_null("")
        rows[role] = pc.if_else(is_empty(text), rows.get(role, ""), text)
    return rows, taken(facts, listed)


def _facts_of(shards: Shards, places: Any) -> Rows | None:
    """What the model knows of these places. It opens a shard that holds each."""
    ids, parts = np.asarray(places, object), []
    holder = first_holders(shards, "place", ids)
    for number in np.unique(holder[holder != UNKNOWN]).tolist():
        log = shards.fitted(number).log
        codes = log.catalogue.ids.find(ids[holder == number])
        table = log.places.subset(codes[codes != UNKNOWN])
        parts.append(place_facts(table) | {"listed": table.listed})
    return concatenated(parts) if parts else None
