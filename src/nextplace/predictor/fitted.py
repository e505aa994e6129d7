"""A fitted model with the log that it answers from: all that a predictor holds, and all that is saved."""

import time
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nextplace.data.checkins import Checkins
from nextplace.data.ids import IdType, id_type, typed
from nextplace.data.pending import Pending
from nextplace.data.places import ALWAYS, NEVER, Places
from nextplace.errors import NextplaceError
from nextplace.log import Log
from nextplace.log.catalogue import Ids
from nextplace.log.log import Calendar
from nextplace.log.stamps import ROW_MASK
from nextplace.models.contract import Model
from nextplace.predictor.removals import Removal, Removed, new_id, remainder, spares, unsaved_remainder
from nextplace.readers import read_later
from nextplace.util.arrays import UNKNOWN, Bools, Ints, Texts
from nextplace.util.units import DAY

JUDGED = "positions_judged"
"""The one key of `reading` that a later batch may settle."""


class FutureTimeError(NextplaceError):
    """A batch holds a check-in that cannot have happened yet."""

    user: str


@dataclass(frozen=True, eq=False)
class Fitted:
    """A value: each change makes a new one. Only `with_batch` shares the log, and appends to it."""

    name: str
    model: Model[Any]
    log: Log
    reading: Mapping[str, Any] = field(default_factory=dict)  # the options that later rows inherit
    integer_ids: frozenset[str] = frozenset()  # of "user" and "place": were integers at the fit
    pending: Pending = field(default_factory=Pending.empty)
    # For the log's first rows: came by an update. All later rows did.
    arrived: Bools = field(default_factory=lambda: np.zeros(0, bool))
    weights_id: str = field(default_factory=new_id)
    # An id of the fit on files that this log grew from, then those of the models whose files it took over.
    lineage: tuple[str, ...] = field(default_factory=lambda: (new_id(),))
    removals: tuple[Removal, ...] = ()  # all that it has seen

    @cached_property
    def facts(self) -> Bools:
        return facts_given(self.log.places)

    @cached_property
    def id_types(self) -> dict[str, IdType]:
        """The kinds of id that go back to the caller as integers: those that came so, and all still are."""
        types = {kind: id_type(self._ids(kind)) for kind in self.integer_ids}
        return {kind: found for kind, found in types.items() if found is not np.object_}

    @property
    def salt(self) -> str:
        return self.lineage[0]

    @property
    def forms_places(self) -> bool:
        """Whether it was fitted on rows that had a position and no place, and so takes more of them."""
        return bool(self.reading.get("places_formed"))

    def typed(self, kind: str, ids: Texts) -> NDArray[Any]:
        return typed(ids, self.id_types.get(kind))

    def as_shard(self, calendar: Calendar, facts: Bools, id_types: dict[str, IdType]) -> Self:
        """For answering: with the whole log's end and outages, and the whole model's columns and types."""
        self.log.calendar, shard = calendar, copy(self)
        vars(shard).update(facts=facts, id_types=id_types)
        return shard

    def _ids(self, kind: str) -> Texts:
        return (self.log.users if kind == "user" else self.log.catalogue.ids).texts

    def checkins(self) -> Checkins:
        return replace(
            self.log.checkins(),
            reading=self.reading,
            integer_ids=frozenset(self.id_types),
            pending=self.pending,
            from_model=True,
        )

    def arrivals(self) -> Bools:
        """Which rows of `checkins()` came by an update, and so may exist nowhere else."""
        by_row = np.concatenate([self.arrived, np.ones(len(self.log) - len(self.arrived), bool)])
        return np.take(by_row, self.log.timeline[0] & ROW_MASK)

    def active_users(self) -> Texts:
        """The ids of the users who have check-ins."""
        ids = self.log.users.texts
        return np.compress(self.log.by_user.lists.size[: len(ids)] > 0, ids)

    def knows(self, user: str) -> bool:
        ids = np.array([user], object)
        return bool(self.log.users.find(ids)[0] != UNKNOWN or len(self.pending.among(ids)))

    def read(self, source: Any, **options: Any) -> Checkins:
        """Read rows as this model's own were read, but apart from them, as a raw history is."""
        return read_later(source, self.log, remembered=self.reading, **options)

    def read_next(self, source: Any, **options: Any) -> Checkins:
        """Read rows that continue the log, so that tracks go on where they stopped."""
        batch = self.read(source, pending=self.pending, **options)
        return replace(batch, places=self._gaps_filled_by(batch.places)) if batch.from_model else batch

    def read_unwanted(self, source: Any, **options: Any) -> Checkins:
        """Read rows to remove. Each counts, even if it repeats the place before it."""
        return self.read(source, **options | {"merge_minutes": 0})

    def continued_by(self, batch: Checkins) -> Iterator[Checkins]:
        """A batch that another state of the model read, as this one reads it. Take in each part in turn.

        A user whose later rows got here first keeps the visits that were found at the time.
        """
        if batch.raw is None:
            yield batch
            return
        overtaken = batch.raw.users[batch.raw.last <= self.pending.of(batch.raw.users).last_times()]
        rows = (Ids(overtaken).find(batch.users) != UNKNOWN)[batch.user_code]
        rows[self.log.rows_at(batch.users, batch.user_code, batch.time)[0]] = False
        yield batch.raw.read(self.log, self.pending)
        if rows.any():
            yield remainder(replace(batch.select(rows), pending=Pending.empty(), raw=None), []).checkins

    def _gaps_filled_by(self, places: Places) -> Places:
        """Another model's places, less what this one's lists have said."""
        own, code = self.log.places, self.log.catalogue.ids.find(places.ids)
        listed = np.vstack([own.since == ALWAYS, [False] * 3])[code]
        closed = np.where(np.append(own.closed, UNKNOWN)[code] == UNKNOWN, places.closed, np.int8(UNKNOWN))
        return replace(places.without(listed), closed=closed)

    def refuse_future(self, batch: Checkins) -> None:
        """Refuse a batch with a new row or fix more than a day past the wall clock.

        A log that was fitted further ahead, such as a simulated one, goes by its own end.
        """
        times = np.concatenate([batch.time, batch.pending.last_times()])
        limit = time.time() + DAY
        if times.max(initial=ALWAYS) <= limit:
            return
        limit = self.log.end + DAY if self.log.end > limit else limit
        rows = np.flatnonzero((batch.time > limit) & ~self.log.holds(batch))
        tracks = batch.pending.ahead_of(self.pending)
        if len(rows):
            row = rows[-1]
            user, place = batch.users[batch.user_code[row]], batch.places.ids[batch.place_code[row]]
            what, when = f"The check-in of {user[:80]!r} at {place[:80]!r}", batch.time[row]
            when += 60 * int(batch.offset[row])
        elif (last := tracks.last_times()).max(initial=ALWAYS) > limit:
            user, when = tracks.users[last.argmax()], last.max()
            what = f"The last position of {user[:80]!r}"
        else:
            return
        error = FutureTimeError(
            f"{what} is dated {np.datetime64(int(when), 's')}, more than a day past the clock"
            f"{f', as are {len(rows) - 1:,} more' * (len(rows) > 1)}. "
            "Nothing was added. Correct the time, or leave the row out."
        )
        error.user = user
        raise error

    def news(self, batch: Checkins) -> Checkins | None:
        """The part of a batch that would change the model, if any."""
        judged = (
            {JUDGED: batch.reading[JUDGED]} if JUDGED in batch.reading.keys() - self.reading.keys() else {}
        )
        pending = batch.pending.ahead_of(self.pending)
        news = replace(self.log.news(batch), pending=pending, reading=judged, raw=None)
        return news if len(news.users) or len(news.places) or len(news.pending) or judged else None

    def with_batch(self, news: Checkins) -> Self:
        """The model with what `news` returned."""
        facts, id_types = self.facts | facts_given(news.places), self.id_types
        known = {kind: len(self._ids(kind)) for kind in id_types}
        self.log.append(news)
        grown = replace(
            self, reading={**self.reading, **news.reading}, pending=self.pending.updated(news.pending)
        )
        # Both take time in proportion to the log, so they are carried over.
        vars(grown)["facts"] = facts
        new = {kind: self._ids(kind)[size:] for kind, size in known.items()}
        if all(not len(ids) or id_type(ids) is id_types[kind] for kind, ids in new.items()):
            vars(grown)["id_types"] = id_types
        return grown

    def unseen(self, removals: Sequence[Removal]) -> tuple[Removal, ...]:
        seen = {each.id for each in self.removals}
        return tuple(each for each in removals if each.id not in seen)

    def without(self, removals: Sequence[Removal]) -> tuple[Self, Removed]:
        """The model less what these removals name. Users and places are renumbered."""
        before = self.checkins()
        left = remainder(before, removals)
        log = Log(left.checkins)
        smaller = replace(
            self,
            model=self._model_of(left.users, left.places, log),
            log=log,
            pending=left.checkins.pending,
            arrived=self.arrivals()[left.rows],
            removals=(*self.removals, *removals),
        )
        remains = (
            "The weights that all users share still reflect whatever they learned from the removed "
            "check-ins, until the next fit."
            if self.model.has_weights()
            else "This model has no fitted weights, so no influence remains."
        )
        checkins, places, users = (int((~kept).sum()) for kept in (left.rows, left.places, left.users))
        return smaller, Removed(
            checkins, len(before.friends) - len(left.checkins.friends), places, remains, users
        )

    def left_of(self, batch: Checkins, removals: Sequence[Removal]) -> Checkins:
        """What is left of one of its batches, now that the model has had these removals."""
        users, places = self.log.users.find(batch.users), self.log.catalogue.ids.find(batch.places.ids)
        left = unsaved_remainder(batch, removals, users != UNKNOWN, places != UNKNOWN)
        pending = self.pending.among(batch.pending.users)
        whole = users.min(initial=0) != UNKNOWN and len(left.places) == len(batch.places)
        whole = whole and (len(left), len(pending)) == (len(batch), len(batch.pending))
        raw = batch.raw if batch.raw is not None and whole and spares(batch.raw, removals) else None
        return replace(left, pending=pending, labels={}, raw=raw)

    def with_weights_of(self, other: Self) -> Self:
        """This log with another's model. It takes the other's order of users and places, which those use."""
        own = self.checkins()
        user, place = (
            self.log.users.find(other.log.users.texts),
            self.log.catalogue.ids.find(other.log.places.ids),
        )
        users, places = _led_by(user, len(own.users)), _led_by(place, len(own.places))
        new_user, new_place = (np.argsort(order).astype(np.int32) for order in (users, places))
        renumbered = replace(
            own,
            user_code=new_user[own.user_code],
            place_code=new_place[own.place_code],
            users=own.users[users],
            places=own.places.subset(places),
            friends=new_user[own.friends],
        )
        log = Log(renumbered)
        return replace(
            self,
            name=other.name,
            model=other._model_of(user != UNKNOWN, place != UNKNOWN, log),
            weights_id=other.weights_id,
            log=log,
            arrived=self.arrivals(),
        )

    def _model_of(self, users: Bools, places: Bools, log: Log) -> Model[Any]:
        """The model for a log that has kept these of its users and places."""
        model = copy(self.model)
        if not (users.all() and places.all()):
            model.forget(users, places)
        model.forget_rows(log)
        return model


def facts_given(places: Places) -> Bools:
    """Whether any of these places has a POSITION, a CATEGORY and a NAME."""
    return np.asarray((places.since != NEVER).any(axis=0))


def _led_by(first: Ints, size: int) -> Ints:
    """All codes below `size`, with these in front."""
    first = first[first != UNKNOWN]
    return np.concatenate([first, np.setdiff1d(np.arange(size), first, assume_unique=True)])
