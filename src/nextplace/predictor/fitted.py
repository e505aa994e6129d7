"""A fitted model with the log that it answers from: all that a predictor holds, and all that is saved."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nextplace.data.checkins import Checkins
from nextplace.data.ids import IdType, id_type
from nextplace.data.places import NEVER, Places
from nextplace.errors import NextplaceError
from nextplace.log import Log
from nextplace.log.stamps import ROW_MASK
from nextplace.models.contract import Model
from nextplace.readers import read_later
from nextplace.util.arrays import UNKNOWN, Bools, Texts

DAY = 86_400


class FutureTimeError(NextplaceError):
    """A batch holds a check-in that cannot have happened yet."""

    user: str


class UnknownUserError(NextplaceError):
    @classmethod
    def of(cls, user: str) -> Self:
        return cls(f"There is no user {user!r} in the model, so nothing was removed.")


class Forgotten(NamedTuple):
    """What `forget` removed, and in plain words what it could not."""

    checkins: int
    friendships: int
    places: int
    remains: str


@dataclass(eq=False)
class Fitted:
    name: str
    model: Model[Any]
    log: Log
    reading: Mapping[str, Any] = field(default_factory=dict)  # the options that later rows inherit
    arrived: Bools | None = None  # for the log's first rows: came by an update. All later rows did.
    integer_ids: frozenset[str] = frozenset()  # of "user" and "place": were integers at the fit

    def __post_init__(self) -> None:
        if self.arrived is None:
            self.arrived = np.zeros(len(self.log), bool)

    @cached_property
    def facts(self) -> Bools:
        return facts_given(self.log.places)

    @cached_property
    def id_types(self) -> dict[str, IdType]:
        """The kinds of id that go back to the caller as integers: those that came so, and all still are."""
        types = {kind: id_type(self._ids(kind)) for kind in self.integer_ids}
        return {kind: found for kind, found in types.items() if found is not np.object_}

    def typed(self, kind: str, ids: Texts) -> NDArray[Any]:
        """Ids in the caller's type. If one, such as an unknown user's, is no integer, all are text."""
        if kind not in self.id_types:
            return ids
        try:
            numbers = ids.astype(self.id_types[kind])
        except (TypeError, ValueError, OverflowError):
            return ids
        return numbers if (numbers.astype(str) == ids).all() else ids

    def _ids(self, kind: str) -> Texts:
        return (self.log.users if kind == "user" else self.log.catalogue.ids).texts

    def checkins(self) -> Checkins:
        return replace(self.log.checkins(), reading=self.reading, integer_ids=frozenset(self.id_types))

    def arrivals(self) -> Bools:
        """Which rows of `checkins()` came by an update, and so may exist nowhere else."""
        assert self.arrived is not None
        by_row = np.concatenate([self.arrived, np.ones(len(self.log) - len(self.arrived), bool)])
        return np.take(by_row, self.log.timeline[0] & ROW_MASK)

    def read(self, source: Any, **options: Any) -> Checkins:
        """Read later rows as this model's own were read."""
        return read_later(source, self.log, remembered=self.reading, **options)

    def append(self, batch: Checkins) -> int:
        """Take in a batch. Returns how many of its check-ins were new."""
        self.facts |= facts_given(batch.places)
        known = {kind: len(self._ids(kind)) for kind in self.integer_ids}
        added = self.log.append(batch)
        for kind, integer in vars(self).get("id_types", {}).items():
            if len(new := self._ids(kind)[known[kind] :]) and id_type(new) is not integer:
                vars(self).pop("id_types", None)
        return added

    def refuse_future(self, batch: Checkins) -> None:
        """Refuse a batch with a new row more than a day past both the wall clock and the log's end."""
        if not len(batch) or batch.time.max() <= time.time() + DAY:
            return
        ahead = np.flatnonzero((batch.time > max(time.time(), self.log.end) + DAY) & ~self.log.holds(batch))
        if len(ahead):
            row = ahead[-1]
            user, place = batch.users[batch.user_code[row]], batch.places.ids[batch.place_code[row]]
            when = np.datetime64(int(batch.time[row]) + 60 * int(batch.offset[row]), "s")
            error = FutureTimeError(
                f"The check-in of {user[:80]!r} at {place[:80]!r} is dated {when}, more than a day past both "
                f"the clock and the log's end{f', as are {len(ahead) - 1:,} more' * (len(ahead) > 1)}. "
                "Nothing was added. Correct the time, or leave the row out."
            )
            error.user = user
            raise error

    def active_users(self) -> Texts:
        """The ids of the users who have check-ins."""
        ids = self.log.users.texts
        return np.compress(self.log.by_user.lists.size[: len(ids)] > 0, ids)

    def knows(self, user: str) -> bool:
        return bool(self.log.users.find(np.array([user], object))[0] != UNKNOWN)

    def forget(self, user: str) -> Forgotten:
        """Remove a user from the log and the model. Users and places are renumbered."""
        if not self.knows(user):
            raise UnknownUserError.of(user)
        before, arrivals = self.checkins(), self.arrivals()
        after, users, places = without_user(before, user)
        self.model.forget(users, places)
        self.log, self.arrived = Log(after), arrivals[users[before.user_code]]
        for cached in ("facts", "id_types"):
            vars(self).pop(cached, None)
        remains = (
            "The weights that all users share still reflect whatever they learned from this user's "
            "check-ins, until the next fit."
            if self.model.arrays()
            else "This model has no fitted weights, so no influence remains."
        )
        friendships = len(before.friends) - len(after.friends)
        return Forgotten(len(before) - len(after), friendships, int((~places).sum()), remains)


def facts_given(places: Places) -> Bools:
    """Whether any of these places has a POSITION, a CATEGORY and a NAME."""
    return np.asarray((places.since != NEVER).any(axis=0))


def without_user(checkins: Checkins, user: str) -> tuple[Checkins, Bools, Bools]:
    """The log less a user and all that is there only because of them, and the users and places kept."""
    leaving = checkins.users == user
    theirs = leaving[checkins.user_code]
    their_pairs = leaving[checkins.friends].any(axis=1)

    users = np.ones(len(checkins.users), bool)
    users[checkins.friends[their_pairs]] = False
    users[checkins.friends[~their_pairs]] = users[checkins.user_code] = True
    users &= ~leaving
    places = np.ones(len(checkins.places), bool)
    places[checkins.place_code[theirs]] = False
    places[checkins.place_code[~theirs]] = True

    # A fact is dated by the check-in that gave it, so its date would say when the user was there.
    since = checkins.places.since.copy()
    visited, when = checkins.place_code[theirs], checkins.time[theirs]
    row, fact = np.nonzero(since[visited] == when[:, None])
    since[visited[row], fact] = checkins.select(~theirs).first_visits()[visited[row]]
    redated = replace(checkins, places=replace(checkins.places, since=since))
    return redated.restrict(users, places), users, places
