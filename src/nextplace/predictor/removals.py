"""Removals as values. One names what it removes by salted hashes alone, so a model can keep it for ever."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nextplace.data.checkins import Checkins
from nextplace.data.pending import Pending
from nextplace.data.places import ALWAYS, NEVER
from nextplace.data.raw import RawRows
from nextplace.util.arrays import Bools, Ints, Texts

Hashes = NDArray[np.uint64]

_HASHED_AT_ONCE = 1 << 18


def new_id() -> str:
    return secrets.token_hex(16)


@dataclass(frozen=True, eq=False)
class Removal:
    """It applies to all that its maker held, or had not yet seen. It does not bar the same data later."""

    salt: str
    users: Hashes = field(default_factory=lambda: np.empty(0, np.uint64))
    rows: Hashes = field(default_factory=lambda: np.empty(0, np.uint64))
    before: int = ALWAYS  # seconds since 1970
    local: bool = False  # `before` is read on each row's own clock
    id: str = field(default_factory=new_id)
    made: int = field(default_factory=time.time_ns)  # by the wall clock


class Removed(NamedTuple):
    """How much was removed, and in plain words what could not be."""

    checkins: int
    friendships: int
    places: int
    remains: str
    users: int


class Remainder(NamedTuple):
    """What removals leave of a log, and masks of the rows, users and places that were kept."""

    checkins: Checkins
    rows: Bools
    users: Bools
    places: Bools


def id_hashes(ids: NDArray[Any], salt: str) -> Hashes:
    """SipHash-2-4 of texts or bytes, keyed by the salt."""
    return pd.util.hash_array(ids, hash_key=salt[:16], categorize=False)


def row_hashes(checkins: Checkins, salt: str) -> Hashes:
    """Of each row's user, place and time. They are hashed as bytes, since pandas only scrambles numbers."""
    user, place = id_hashes(checkins.users, salt), id_hashes(checkins.places.ids, salt)
    hashes = np.empty(len(checkins), np.uint64)
    for start in range(0, len(checkins), _HASHED_AT_ONCE):
        some = slice(start, start + _HASHED_AT_ONCE)
        codes = checkins.user_code[some], checkins.place_code[some]
        hashes[some] = _joint_hashes(user[codes[0]], place[codes[1]], checkins.time[some], salt)
    return hashes


def last_hashes(pending: Pending, salt: str) -> Hashes:
    """[2, users]: of the last fix, as a row with no place, and of the last polled row."""
    user, state = id_hashes(pending.users, salt), pending.state
    lasts = (np.full(len(user), "", object), state["fix_time"]), (state["poll_place"], state["poll_time"])
    return np.stack([_joint_hashes(user, id_hashes(place, salt), times, salt) for place, times in lasts])


def _joint_hashes(user: Hashes, place: Hashes, times: Ints, salt: str) -> Hashes:
    words = np.column_stack([user, place, times.astype(np.uint64)])
    return id_hashes(words.astype("<u8").view("V24").ravel().astype(object), salt)


def removal_of(rows: Checkins, salt: str) -> Removal:
    """Of these rows, and of the unfinished stays that end with the last of their fixes."""
    fixes = last_hashes(rows.pending, salt)[0, rows.pending.state["fix_time"] != ALWAYS]
    return Removal(salt, rows=np.sort(np.concatenate([row_hashes(rows, salt), fixes])))


def remainder(checkins: Checkins, removals: Sequence[Removal]) -> Remainder:
    """A log less what these removals name, and less the users and places that are then left with nothing."""
    forgotten = _named_users(checkins.users, removals)
    theirs = forgotten[checkins.user_code]
    rows = ~theirs & ~_named_rows(checkins, removals)
    left = checkins.select(rows)

    gone = forgotten | _used(checkins.user_code, checkins.users) & ~_used(left.user_code, checkins.users)
    pairs = checkins.friends[~gone[checkins.friends].any(axis=1)]
    users = _used(left.user_code, checkins.users) | _used(pairs, checkins.users)
    # A listed place that only a forgotten user visited may be their home.
    listed = checkins.places.listed & ~_used(checkins.place_code[theirs], checkins.places.ids)
    places = _used(left.place_code, checkins.places.ids) | listed

    pending = _pending_left(checkins, rows, removals)
    left = replace(_redated(checkins, rows), friends=pairs, pending=pending)
    return Remainder(left.restrict(users, places), rows, users, places)


def unsaved_remainder(batch: Checkins, removals: Sequence[Removal], users: Bools, places: Bools) -> Checkins:
    """The same for one batch of a log, of whose users and places the log has kept those marked."""
    left = _redated(batch, ~_named_rows(batch, removals) & users[batch.user_code])
    return left.restrict(users, places & (left.places.listed | _used(left.place_code, left.places.ids)))


def spares(raw: RawRows, removals: Sequence[Removal]) -> bool:
    """Whether these removals name none of its users, and would expire none of its rows in any time zone."""
    expired = raw.first < _cutoff(np.array([-24 * 60]), removals)[0]
    return not (expired or _named_users(raw.users, removals).any())


def without_unused(checkins: Checkins) -> Checkins:
    """A selection of rows still names the users and places that are not in it. This does not."""
    left = remainder(checkins, []).checkins
    unused = pd.Index(left.pending.users).isin(checkins.users[~_used(checkins.user_code, checkins.users)])
    since, first = left.places.since, left.first_visits()[:, None]
    since = np.where((since == ALWAYS) | (first == NEVER), since, np.maximum(since, first))
    return replace(left, places=replace(left.places, since=since), pending=left.pending.select(~unused))


def _used(codes: Ints, ids: Texts) -> Bools:
    return np.bincount(codes.ravel(), minlength=len(ids)) > 0


def _named_users(users: Texts, removals: Sequence[Removal]) -> Bools:
    named = np.zeros(len(users), bool)
    for salt, hashes in _by_salt(removals, "users").items():
        named |= _among(id_hashes(users, salt), hashes)
    return named


def _named_rows(checkins: Checkins, removals: Sequence[Removal]) -> Bools:
    named: Bools = checkins.time < _cutoff(checkins.offset, removals)
    for salt, hashes in _by_salt(removals, "rows").items():
        named |= pd.Index(row_hashes(checkins, salt)).isin(hashes)
    return named


def _by_salt(removals: Sequence[Removal], kind: str) -> dict[str, Hashes]:
    parts: dict[str, list[Hashes]] = {}
    for removal in removals:
        if len(hashes := getattr(removal, kind)):
            parts.setdefault(removal.salt, []).append(hashes)
    return {salt: np.concatenate(each) for salt, each in parts.items()}


def _cutoff(offset: Ints, removals: Sequence[Removal]) -> Ints:
    """For rows with these offsets from UTC, the instant before which they have expired."""
    utc, local = (
        max((each.before for each in removals if each.local == kind), default=ALWAYS)
        for kind in (False, True)
    )
    cutoff: Ints = np.maximum(utc, local - 60 * offset.astype(np.int64))
    return cutoff


def _redated(checkins: Checkins, rows: Bools) -> Checkins:
    """Only these rows. A fact is dated by the check-in that gave it, so its date goes with that check-in."""
    left, since = checkins.select(rows), checkins.places.since.copy()
    visited, when = checkins.place_code[~rows], checkins.time[~rows]
    row, fact = np.nonzero(since[visited] == when[:, None])
    first = left.first_visits()[visited[row]]
    # A listed place may have no visit left, and its facts are then as old as the list.
    since[visited[row], fact] = np.where(first == NEVER, ALWAYS + 1, first)
    return replace(left, places=replace(checkins.places, since=since))


def _pending_left(checkins: Checkins, rows: Bools, removals: Sequence[Removal]) -> Pending:
    """An unfinished stay repeats its user's last check-in and last fix, so it goes with either."""
    pending = checkins.pending
    if not len(pending):
        return pending
    last = np.full(len(checkins.users), -1)
    np.maximum.at(last, checkins.user_code, np.arange(len(checkins)))
    last = last[last >= 0]
    last = last[~rows[last] & (checkins.time[last] >= _cutoff(checkins.offset[last], removals))]
    stale = pd.Index(pending.users).isin(checkins.users[checkins.user_code[last]])
    for salt, hashes in _by_salt(removals, "rows").items():
        stale |= _among(last_hashes(pending, salt), hashes).any(axis=0)
    pending = pending.select(~stale & ~_named_users(pending.users, removals))
    return pending.since(_cutoff(pending.state["fix_offset"], removals))


def _among(values: Any, known: Any) -> Bools:
    """NumPy 2.0's default method overflows on unsigned 64-bit hashes."""
    return np.isin(values, known, kind="sort")
