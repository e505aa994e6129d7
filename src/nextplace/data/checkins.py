"""The validated log: check-ins in time order, with their users, places and friendships."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nextplace.data.ids import IdColumn, id_type
from nextplace.data.pending import Pending
from nextplace.data.places import ALWAYS, NEVER, Columns, Places, coded
from nextplace.data.raw import RawRows
from nextplace.util.arrays import UNKNOWN, Bools, Ints, Texts, grouped, renumbering

DUPLICATE = "duplicate of user, place and time"
_ODD_MULTIPLIER = 0x2545F4914F6CDD1D
LABELS = ("session", "split", "scored")
"""Columns that only a backtest's protocol reads."""


@dataclass(frozen=True, eq=False, repr=False)
class Checkins:
    """An immutable log, sorted by time with ties in file order. `nextplace.read` makes one.

    `user`, `place` and `time` (seconds since 1970) have an entry for each row. `to_frame` gives a table.

    Example:
        >>> import nextplace
        >>> nextplace.simulate(users=5, places=20, checkins=100)
        <Checkins: 100 check-ins, 5 users, ...>
    """

    user_code: Ints  # int32, into `users`
    place_code: Ints  # int32, into `places`
    time: Ints  # int64 seconds since 1970, UTC
    offset: Ints  # int16 minutes from UTC to the local clock
    duration: Ints  # int32 seconds until the stay ended, or UNKNOWN
    users: Texts  # includes people known only as somebody's friend
    places: Places
    friends: Ints  # [friendships, 2] user codes, each pair once
    labels: Mapping[str, pd.Categorical] = field(default_factory=dict)  # those of LABELS that it has
    dropped: Mapping[str, int] = field(default_factory=dict)  # rows left out, by reason
    reading: Mapping[str, Any] = field(default_factory=dict)  # as JSON, the options that later rows inherit
    integer_ids: frozenset[str] = frozenset()  # of "user" and "place": all came in integer columns
    pending: Pending = field(default_factory=Pending.empty)  # where its users' tracks and polls stopped
    from_model: bool = False  # a model's own log, so its place list is not a new one
    raw: RawRows | None = None  # what a later batch of positions or polled rows was made from

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        return (
            f"<Checkins: {len(self):,} check-ins, {len(self.users):,} users, "
            f"{len(self.places):,} places, {len(self.friends):,} friendships>"
        )

    @property
    def user(self) -> IdColumn:
        """Each row's user, by your own id. It compares equal to the id as a number or as text."""
        return self.user_ids(self.user_code).view(IdColumn)

    @property
    def place(self) -> IdColumn:
        """Each row's place, by your own id. It compares equal to the id as a number or as text."""
        return self.place_ids(self.place_code).view(IdColumn)

    def user_ids(self, codes: Ints) -> NDArray[Any]:
        """Users' ids: integers if they all came as integers, else text.

        Args:
            codes: Positions in `users`, such as those in `user_code`, in an array of any shape.

        Returns:
            An array of the same shape.

        Example:
            >>> import nextplace
            >>> log = nextplace.simulate(users=5, places=20, checkins=100)
            >>> log.user_ids([0, 1]).tolist()
            ['u0', 'u1']
        """
        return self._typed_users[codes]

    def place_ids(self, codes: Ints) -> NDArray[Any]:
        """Places' ids: integers if they all came as integers, else text.

        Args:
            codes: Positions in `places`, such as those in `place_code`, in an array of any shape.

        Returns:
            An array of the same shape.

        Example:
            >>> import nextplace
            >>> log = nextplace.simulate(users=5, places=20, checkins=100)
            >>> log.place_ids(log.place_code[:1]).tolist()
            ['p...']
        """
        return self._typed_places[codes]

    @cached_property
    def _typed_users(self) -> NDArray[Any]:
        return self.users.astype(id_type(self.users)) if "user" in self.integer_ids else self.users

    @cached_property
    def _typed_places(self) -> NDArray[Any]:
        ids = self.places.ids
        return ids.astype(id_type(ids)) if "place" in self.integer_ids else ids

    @classmethod
    def build(cls, rows: Columns, friends: Columns | None = None, places: Columns | None = None) -> Self:
        """Sort, number and deduplicate rows that are already clean and typed.

        Args:
            rows: `user` and `place` (text) and `time` (seconds), and any of `utc_offset_minutes`, `lat`,
                `lon`, `category`, `name`, `duration`, `session`, `split` and `scored`.
            friends: `user` and `friend`.
            places: `place`, and any of `lat`, `lon`, `category`, `name` and `closed` (1, 0 or NaN).

        Returns:
            The log. For rows that still need checking, use `nextplace.read`.

        Example:
            >>> import nextplace, pandas
            >>> rows = pandas.DataFrame({"user": "ann", "place": ["gym", "cafe"], "time": [7200, 3600]})
            >>> nextplace.Checkins.build(rows).place.tolist()
            ['cafe', 'gym']
        """
        time = np.asarray(rows["time"], np.int64)
        offset = np.asarray(rows.get("utc_offset_minutes", np.zeros(len(time))), np.int16)
        duration = np.asarray(rows.get("duration", np.full(len(time), UNKNOWN)), np.int32)
        ends = [] if friends is None else [friends["user"], friends["friend"]]
        users, (user, *pair) = _coded_together(rows["user"], *ends)
        ids, (place, *listed) = _coded_together(rows["place"], *([] if places is None else [places["place"]]))

        order = time_order(time)
        order = order[~_repeats(user, place, time)[order]]
        table = Places.describe(ids, place, time, rows, order)
        if places is not None:
            table = _with_list(table, listed[0], places)
        return cls(
            user_code=user[order],
            place_code=place[order],
            time=time[order],
            offset=offset[order],
            duration=duration[order],
            users=users,
            places=table,
            friends=friendships(np.column_stack(pair) if pair else np.empty((0, 2), np.int32)),
            labels={name: pd.Categorical(rows[name])[order] for name in LABELS if name in rows},
            dropped={DUPLICATE: len(time) - len(order)} if len(order) < len(time) else {},
        )

    def select(self, rows: Bools | Ints) -> Self:
        """Only some rows. Users and places keep their codes, so some may be left with no check-in.

        Args:
            rows: A mask with an entry for each row, or row numbers in rising order.

        Returns:
            A new log.

        Example:
            >>> import nextplace
            >>> log = nextplace.simulate(users=5, places=20, checkins=100)
            >>> set(log.select(log.user == "u1").user)
            {'u1'}
        """
        if isinstance(rows, np.ndarray) and rows.dtype == bool and len(rows) == len(self) and rows.all():
            return self
        return replace(
            self,
            user_code=self.user_code[rows],
            place_code=self.place_code[rows],
            time=self.time[rows],
            offset=self.offset[rows],
            duration=self.duration[rows],
            labels={name: values[rows] for name, values in self.labels.items()},
        )

    def restrict(self, users: Bools, places: Bools) -> Self:
        """Only some users and places, renumbered, with the check-ins and friendships among them.

        Args:
            users: A mask with an entry for each of `users`.
            places: A mask with an entry for each of `places`.

        Returns:
            A new log.

        Example:
            >>> import nextplace
            >>> log = nextplace.simulate(users=5, places=20, checkins=100)
            >>> log.restrict(log.users != "u1", log.places.ids != "p1").users.tolist()
            ['u0', 'u2', 'u3', 'u4']
        """
        kept = self.select(users[self.user_code] & places[self.place_code])
        new_user = renumbering(users)
        return replace(
            kept,
            user_code=new_user[kept.user_code],
            place_code=renumbering(places)[kept.place_code],
            users=self.users[users],
            places=self.places.subset(places),
            friends=new_user[self.friends[users[self.friends].all(axis=1)]],
        )

    def first_visits(self) -> Ints:
        """When each place was first visited.

        Returns:
            Seconds since 1970 for each of `places`, or NEVER.

        Example:
            >>> import nextplace
            >>> log = nextplace.simulate(users=5, places=20, checkins=100)
            >>> bool(log.first_visits().min() == log.time[0])
            True
        """
        first = np.full(len(self.places), NEVER, np.int64)
        np.minimum.at(first, self.place_code, self.time)
        return first

    def previous_rows(self) -> Ints:
        """Link each row to the same user's row before it.

        Returns:
            A row number for each row, or -1 for a user's first.

        Example:
            >>> import nextplace
            >>> log = nextplace.simulate(users=5, places=20, checkins=100)
            >>> int((log.previous_rows() == -1).sum())
            5
        """
        order = grouped(self.user_code)
        follows = self.user_code[order[1:]] == self.user_code[order[:-1]]
        previous = np.full(len(self), -1)
        previous[order[1:][follows]] = order[:-1][follows]
        return previous

    def to_frame(self) -> pd.DataFrame:
        """The log as a table, which `nextplace.read` takes back.

        Returns:
            The standard columns, with your own ids and UTC times, less those that are all empty.

        Example:
            >>> import nextplace
            >>> list(nextplace.simulate(users=5, places=20, checkins=100).to_frame())
            ['user', 'place', 'time', 'lat', 'lon', 'category', ...]
        """
        places = self.places
        columns: dict[str, Any] = {
            "user": self.user_ids(self.user_code),
            "place": self.place_ids(self.place_code),
            "time": pd.to_datetime(self.time, unit="s", utc=True),
        }
        if (ended := self.duration != UNKNOWN).any():
            columns["end"] = pd.to_datetime(self.time + self.duration, unit="s", utc=True).where(ended)
        if not np.isnan(places.lat).all():
            columns |= {"lat": places.lat[self.place_code], "lon": places.lon[self.place_code]}
        if len(places.categories):
            columns["category"] = places.category_names(self.place_code)
        if (places.name != "").any():
            columns["name"] = places.name[self.place_code]
        return pd.DataFrame(columns | {"utc_offset_minutes": self.offset} | dict(self.labels))


def time_order(time: Ints) -> Ints:
    """Row numbers by time, with ties in row order. One sort of packed keys beats a stable sort of rows."""
    order: Ints = time << 30 | np.arange(len(time))
    order.sort()
    order &= (1 << 30) - 1
    return order


def friendships(pairs: Ints) -> Ints:
    """Pairs of user codes as sorted, distinct pairs of two different people."""
    packed = np.unique(pair_keys(pairs[pairs[:, 0] != pairs[:, 1]]))
    return np.column_stack([packed >> 32, packed & 0xFFFFFFFF]).astype(np.int32)


def pair_keys(pairs: Ints) -> Ints:
    """One integer for each pair of user codes, whichever comes first."""
    low, high = np.sort(pairs, axis=1).astype(np.int64).T
    keys: Ints = low << 32 | high
    return keys


def _coded_together(*columns: Any) -> tuple[Texts, list[Ints]]:
    parts = [coded(column) for column in columns]
    if len(parts) == 1:
        return parts[0][1], [parts[0][0]]
    shared, ids = coded(np.concatenate([distinct for _, distinct in parts]))
    starts = np.cumsum([0, *(len(distinct) for _, distinct in parts)])
    return ids, [shared[start + code] for start, (code, _) in zip(starts, parts, strict=False)]


def _repeats(user: Ints, place: Ints, time: Ints) -> Bools:
    """Which of these rows repeat an earlier one."""
    # Only rows whose hashes meet are compared, since sorting one key is many times faster than two.
    hashes = (user.astype(np.int64) << 32 | place) * _ODD_MULTIPLIER + time
    met = np.sort(hashes)
    met = met[1:][met[1:] == met[:-1]]
    rows = np.flatnonzero(pd.Index(hashes, copy=False).isin(met)) if len(met) else met
    rows = rows[np.lexsort((user[rows], place[rows], time[rows]))]
    later, earlier = rows[1:], rows[:-1]
    repeats = np.zeros(len(time), bool)
    repeats[later] = np.logical_and.reduce([part[later] == part[earlier] for part in (user, place, time)])
    return repeats


def _with_list(table: Places, place: Ints, rows: Columns) -> Places:
    """The table with the place list's facts in place of those from check-ins."""
    given = Places.describe(table.ids, place, np.full(len(place), ALWAYS), rows, np.arange(len(place)))
    position, category, name = (given.since == ALWAYS).T
    everywhere, closed = np.arange(len(table)), table.closed.copy()
    if "closed" in rows:
        said = np.flatnonzero(~np.isnan(rows["closed"]))[::-1]  # the first stands, as for the other facts
        closed[place[said]] = np.asarray(rows["closed"])[said]
    codes, categories = coded(
        np.where(category, given.category_names(everywhere), table.category_names(everywhere))
    )
    return Places(
        ids=table.ids,
        lat=np.where(position, given.lat, table.lat),
        lon=np.where(position, given.lon, table.lon),
        category=codes,
        categories=categories,
        name=np.where(name, given.name, table.name),
        listed=np.isin(everywhere, place),
        since=np.minimum(given.since, table.since),
        closed=closed,
    )
