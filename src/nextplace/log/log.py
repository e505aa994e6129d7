"""A log that can grow: a sorted base, a tail of later arrivals, and one index over both."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nextplace.data.checkins import Checkins, friendships, pair_keys
from nextplace.data.places import NEVER, Places
from nextplace.errors import NextplaceError
from nextplace.log.catalogue import Catalogue, Ids
from nextplace.log.clock import log_end
from nextplace.log.index import Index
from nextplace.log.outages import Outages, find_outages
from nextplace.log.postings import PostingLists, Postings, first_at_least, visible
from nextplace.log.quadtree import Quadtree
from nextplace.log.queries import NO_TIME, Queries, Visits
from nextplace.log.stamps import END, ROW_BITS, ROW_MASK, stamps
from nextplace.util.arrays import UNKNOWN, Bools, Ints, Texts, extended, grouped, spans
from nextplace.util.compiled import kernel

_MOST_AT_ONE_TIME = 32  # enough for a log of dates alone, and keeps `rows_at` linear


class Calendar(NamedTuple):
    end: int
    outages: Outages


class LogMark(NamedTuple):
    """A log as it stood, in constant space: an append overwrites nothing that these views show."""

    appends: int
    rows: int
    users: Texts
    places: Places
    friendships: Ints


class Log:
    """Rows keep the number that they arrived with; those of the first `Checkins` keep theirs.

    Appending rows costs time in proportion to the batch, however late they are. A new position also copies
    the quadtree, and new friendships rebuild their lists. Do not append while another thread reads.
    """

    def __init__(self, checkins: Checkins) -> None:
        self.users = Ids(checkins.users)
        self.catalogue = Catalogue(checkins.places)
        self.timeline, self.by_user, self.by_place, self.by_region, self.friends = (
            Postings() for _ in range(5)
        )
        self._quadtree = Quadtree()
        self._size = self._appends = 0
        # These are shared with the check-ins, until the first new row needs more room.
        self._user = np.require(checkins.user_code, np.int32, ["C", "W"])
        self._place = np.require(checkins.place_code, np.int32, ["C", "W"])
        self._time = np.require(checkins.time, np.int64, ["C", "W"])
        self._offset = np.require(checkins.offset, np.int16, ["C", "W"])
        self._duration = np.require(checkins.duration, np.int32, ["C", "W"])
        self._preceding, self._following = np.empty(0, np.int64), np.empty(0, np.int64)
        self._pairs = np.empty((0, 2), np.int32)
        self._own_calendar: Calendar | None = None
        self.calendar: Calendar | None = None  # that of the whole log, if this is a shard of one

        self._reserve()
        self._locate(np.flatnonzero(~np.isnan(checkins.places.lat)).astype(np.int32))
        self._befriend(checkins.friends)
        self._index_rows(len(checkins))

    def __len__(self) -> int:
        return self._size

    @property
    def user(self) -> Ints:
        return self._user[: self._size]

    @property
    def place(self) -> Ints:
        return self._place[: self._size]

    @property
    def time(self) -> Ints:
        return self._time[: self._size]

    @property
    def offset(self) -> Ints:
        return self._offset[: self._size]

    @property
    def duration(self) -> Ints:
        return self._duration[: self._size]

    @property
    def end(self) -> int:
        """The time at which a question is asked, unless it says otherwise."""
        return (self.calendar or self.own_calendar).end

    @property
    def outages(self) -> Outages:
        return (self.calendar or self.own_calendar).outages

    @property
    def own_calendar(self) -> Calendar:
        if self._own_calendar is None:
            timeline, user = self.timeline[0], self._user
            self._own_calendar = Calendar(
                log_end(timeline, user, len(self.users)), find_outages(timeline, user)
            )
        return self._own_calendar

    @property
    def places(self) -> Places:
        return self.catalogue.table()

    @property
    def friendships(self) -> Ints:
        """[friendships, 2] user codes, each pair once."""
        return self._pairs

    @property
    def index(self) -> Index:
        return Index(
            user=self._user,
            place=self._place,
            preceding=self._preceding,
            following=self._following,
            timeline=self.timeline.lists,
            by_user=self.by_user.lists,
            by_place=self.by_place.lists,
            by_region=self.by_region.lists,
            friends=self.friends.lists,
            places=len(self.catalogue.ids),
            category=self.catalogue.category,
            listed=self.catalogue.listed,
            tiebreak=self.catalogue.tiebreak,
            cells=self._quadtree.cells,
            categories=len(self.catalogue.categories),
        )

    def checkins(self) -> Checkins:
        """Everything so far, with the tail merged into the base and every code unchanged."""
        rows = self.timeline[0] & ROW_MASK
        columns = (self._user, self._place, self._time, self._offset, self._duration)
        user, place, time, offset, duration = (column[rows] for column in columns)
        places = self.places.without(np.zeros(self.places.since.shape, bool))
        return Checkins(user, place, time, offset, duration, self.users.texts, places, self._pairs)

    def holds(self, batch: Checkins) -> Bools:
        """Which rows of a batch are already here."""
        if not len(self) or not len(batch) or batch.time.min() > self.timeline[0][-1] >> ROW_BITS:
            return np.zeros(len(batch), bool)
        user = self.users.find(batch.users)[batch.user_code]
        place = self.catalogue.ids.find(batch.places.ids)[batch.place_code]
        known = np.flatnonzero((user != UNKNOWN) & (place != UNKNOWN))
        known, held = known[grouped(user[known])], np.zeros(len(batch), bool)
        places, which = np.unique(place[known], return_inverse=True)
        seen = np.zeros(len(places), np.int32)
        held[known] = _holds(
            self.by_user.lists, self._place, user[known], batch.time[known], places, which, seen
        )
        return held

    def rows_at(self, users: Texts, user_code: Ints, time: Ints) -> tuple[Ints, Ints]:
        """For entries of another table, the rows here with the same user and second: entries and rows."""
        user = self.users.find(users)[user_code]
        entry = np.flatnonzero(user != UNKNOWN)
        first, stop = (self.by_user.count_before(user[entry], stamps(time[entry] + late)) for late in (0, 1))
        pool, start, _ = self.by_user.lists
        sizes = np.minimum(stop - first, _MOST_AT_ONE_TIME)
        return np.repeat(entry, sizes), pool[spans(start[user[entry]] + first, sizes)] & ROW_MASK

    def news(self, batch: Checkins) -> Checkins:
        """A batch less the rows, places and friendships that would change nothing."""
        batch, user = batch.select(~self.holds(batch)), self.users.propose(batch.users)
        pairs = batch.friends
        if len(pairs):
            pairs = pairs[~np.isin(pair_keys(user[pairs]), pair_keys(self._pairs))]
        users, places = np.zeros(len(user), bool), self.catalogue.changed_by(batch.places)
        users[batch.user_code] = users[pairs] = places[batch.place_code] = True
        batch = replace(batch, friends=pairs)
        return batch if users.all() and places.all() else batch.restrict(users, places)

    def append(self, batch: Checkins) -> int:
        """Take in a batch's check-ins, places and friendships. Returns how many check-ins were new.

        If it is interrupted, the log must be rewound before any other use.
        """
        new = batch.select(~self.holds(batch))
        self._appends += 1
        user = self.users.add(batch.users)
        place, moved = self.catalogue.add(batch.places)
        self._reserve()
        if len(moved):
            self._locate(moved)
        if len(batch.friends):
            self._befriend(user[batch.friends])
        self._add_rows(user[new.user_code], place[new.place_code], new)
        return len(new)

    def mark(self) -> LogMark:
        return LogMark(self._appends, self._size, self.users.texts, self.places, self._pairs)

    def rewind(self, mark: LogMark) -> None:
        """Undo every append since a mark, finished or not, by building the index anew."""
        if mark.appends == self._appends:
            return
        columns = (self._user, self._place, self._time, self._offset, self._duration)
        user, place, time, offset, duration = (column[: mark.rows] for column in columns)
        rebuilt = Log(
            Checkins(user, place, time, offset, duration, mark.users, mark.places, mark.friendships)
        )
        vars(self).update(vars(rebuilt), _appends=mark.appends)

    def existing(self, as_of: int) -> Bools:
        """Which places exist at this point: those that are listed or have been visited."""
        places = len(self.catalogue.ids)
        pool, start, size = self.by_place.lists
        visited: Bools = (size[:places] > 0) & (pool[start[:places]] < as_of)
        return visited | self.catalogue.listed[:places]

    def visits(self, rows: Ints) -> Visits:
        place, table = self._place[rows], self.catalogue
        facts = (table.lat[place], table.lon[place], table.category[place])
        return Visits(place, self._time[rows], self._offset[rows], self._duration[rows], *facts)

    def previous_rows(self, rows: Ints) -> Ints:
        """The same user's row before each of these or, for their first, that row itself."""
        return np.where(self._preceding[rows] != END, self._preceding[rows] & ROW_MASK, rows)

    def ask_before(self, rows: Ints, time_known: bool | Bools, now: Ints | int = NO_TIME) -> Queries:
        """The queries whose answers are these rows, each seeing only what was known when it was asked.

        `now` is a time after the user's previous check-in and not after the row. By default it is the row's
        own time if that is known, and else the instant after the previous check-in.
        """
        user, time = self._user[rows], self._time[rows]
        own = stamps(time, rows)
        earlier = self.by_user.count_before(user, own)
        pool, start, _ = self.by_user.lists
        # Without the target's time, anyone's check-in after the user's last would betray the gap's length.
        after_previous = np.where(earlier > 0, pool[start[user] + earlier - 1] + 1, own)
        as_of = np.where(time_known, stamps(time), after_previous)
        latest = np.searchsorted(self.timeline[0], as_of) - 1
        soonest = np.where(time_known, time, np.where(latest >= 0, self.timeline[0][latest] >> ROW_BITS, 0))
        as_of, now = np.where(now == NO_TIME, as_of, stamps(now)), np.where(now == NO_TIME, soonest, now)
        return self._queries(user, earlier, as_of, now, np.where(time_known, time, NO_TIME))

    def ask(self, users: Ints, at: Ints | int = NO_TIME, now: Ints | int = NO_TIME) -> Queries:
        """Queries asked at the time `now`, which see what came before both it and the target's time `at`.

        With no `now`, no row is hidden for it, and they are asked at the log's end or, if that is later, at
        the end of the user's own history.
        """
        at, now = (np.broadcast_to(np.asarray(time, np.int64), len(users)).copy() for time in (at, now))
        until = np.minimum(*(np.where(time == NO_TIME, NEVER, time) for time in (at, now)))
        as_of = stamps(until)
        earlier = np.zeros(len(users), np.int64)
        known = users != UNKNOWN
        earlier[known] = self.by_user.count_before(users[known], as_of[known])
        queries = self._queries(users, earlier, as_of, until, at)
        ended = np.minimum(until, np.maximum(self.end, queries.last_seen()))
        return queries._replace(now=np.where(now == NO_TIME, ended, until))

    def _queries(self, user: Ints, earlier: Ints, as_of: Ints, now: Ints, at: Ints) -> Queries:
        distinct, which = np.unique(user, return_inverse=True)
        sizes = np.where(distinct == UNKNOWN, 0, self.by_user.lists.size[distinct])
        history = self.visits(self.by_user.gather(distinct[distinct != UNKNOWN]) & ROW_MASK)
        start = (np.cumsum(sizes) - sizes)[which]
        offset = np.zeros(len(user), np.int16)
        seen = earlier > 0
        offset[seen] = history.offset[(start + earlier)[seen] - 1]
        if not seen.all():
            # A stranger's time zone is taken to be that of the log's latest check-in.
            latest = np.searchsorted(self.timeline[0], as_of) - 1
            guessed = ~seen & (latest >= 0)
            offset[guessed] = self._offset[self.timeline[0][latest[guessed]] & ROW_MASK]
        return Queries(user.astype(np.int32), start, start + earlier, as_of, now, at, offset, history)

    def _reserve(self) -> None:
        self.by_user.reserve(len(self.users))
        self.friends.reserve(len(self.users))
        self.by_place.reserve(len(self.catalogue.ids))
        self._quadtree.reserve(len(self.catalogue.ids))

    def _locate(self, places: Ints) -> None:
        """Put places in the quadtree, and file the check-ins that they already have under their regions."""
        visits, sizes = self.by_place.gather(places), self.by_place.lists.size[places]
        former = np.repeat(self._quadtree.cells.region[places], sizes)
        for region in np.unique(former[former != UNKNOWN]):
            self.by_region.remove(region, visits[former == region])
        self._quadtree.put(places, self.catalogue.lat[places], self.catalogue.lon[places])
        self.by_region.reserve(len(self._quadtree.regions))
        order = np.argsort(visits)
        self.by_region.add(np.repeat(self._quadtree.cells.region[places], sizes)[order], visits[order])

    def _befriend(self, pairs: Ints) -> None:
        self._pairs = friendships(np.concatenate([self._pairs, pairs]))
        user, friend = np.concatenate([self._pairs, self._pairs[:, ::-1]]).astype(np.int64).T
        order = grouped(friend)
        self.friends = Postings()
        self.friends.reserve(len(self.users))
        self.friends.add(user[order], friend[order])

    def _add_rows(self, user: Ints, place: Ints, rows: Checkins) -> None:
        """Add rows, whose users and places have these codes here."""
        first, size = self._size, self._size + len(rows)
        self._user, self._place = extended(self._user, size), extended(self._place, size)
        self._time, self._offset = extended(self._time, size), extended(self._offset, size)
        self._duration = extended(self._duration, size)
        self._user[first:size], self._place[first:size] = user, place
        self._time[first:size], self._offset[first:size] = rows.time, rows.offset
        self._duration[first:size] = rows.duration
        self._index_rows(size)

    def _index_rows(self, size: int) -> None:
        """Make the rows up to this number part of the log."""
        if size > ROW_MASK:
            raise NextplaceError(f"A log holds at most {ROW_MASK:,} check-ins. Fit it in shards.")
        new = slice(self._size, size)
        self._size, self._own_calendar = size, None
        self._preceding, self._following = extended(self._preceding, size), extended(self._following, size)
        self._preceding[new] = self._following[new] = END

        user, place, stamp = (
            self._user[new],
            self._place[new],
            stamps(self._time[new], np.arange(new.start, size)),
        )
        if (stamp[1:] < stamp[:-1]).any():  # a rewound log keeps its rows' numbers
            order = np.argsort(stamp)
            user, place, stamp = user[order], place[order], stamp[order]
        self.timeline.add(np.zeros(len(stamp), np.int32), stamp)
        self.by_user.add(user, stamp)
        self.by_place.add(place, stamp)
        self.by_region.add(self._quadtree.cells.region[place], stamp)
        _link(self.by_user.lists, self._preceding, self._following, user, stamp)


@kernel
def _link(by_user: PostingLists, preceding: Ints, following: Ints, user: Ints, stamp: Ints) -> None:
    """Link each user's chain of check-ins anew, from their earliest new row on."""
    for i in range(len(stamp)):
        if preceding[stamp[i] & ROW_MASK] != END:
            continue
        start, at = visible(by_user, user[i], stamp[i])
        for link in range(max(at, start + 1), start + by_user.size[user[i]]):
            earlier, later = by_user.stamps[link - 1], by_user.stamps[link]
            following[earlier & ROW_MASK], preceding[later & ROW_MASK] = later, earlier


@kernel
def _holds(
    by_user: PostingLists, row_place: Ints, user: Ints, time: Ints, places: Ints, which: Ints, seen: Ints
) -> Bools:
    """Rows of one user and second come together, and mark in `seen`, once, the `places` held for it."""
    held, group = np.zeros(len(user), np.bool_), 0
    for i in range(len(user)):
        if i == 0 or user[i] != user[i - 1] or time[i] != time[i - 1]:
            group += 1
            start, stop = visible(by_user, user[i], (time[i] + 1) << ROW_BITS)
            for at in range(first_at_least(by_user.stamps, start, stop, time[i] << ROW_BITS), stop):
                place = row_place[by_user.stamps[at] & ROW_MASK]
                slot = first_at_least(places, 0, len(places), place)
                if slot < len(places) and places[slot] == place:
                    seen[slot] = group
        held[i] = seen[which[i]] == group
    return held
