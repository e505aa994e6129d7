"""Tables -> one log, with the account of how it came about."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nextplace.data.checkins import DUPLICATE, Checkins
from nextplace.data.places import coded, numbered
from nextplace.errors import NextplaceError
from nextplace.readers import layouts
from nextplace.readers.account import Account
from nextplace.readers.cells import is_empty
from nextplace.readers.columns import plain
from nextplace.readers.doubts import doubts
from nextplace.readers.exports import TIMELINE
from nextplace.readers.lists import friend_rows, holds, place_rows, with_facts
from nextplace.readers.localtime import localise
from nextplace.readers.options import Options
from nextplace.readers.rows import Rows, concatenated, taken
from nextplace.readers.sources import tables_in, with_companions
from nextplace.readers.table import Table
from nextplace.readers.visits import visit_rows
from nextplace.util.arrays import Bools

if TYPE_CHECKING:
    from nextplace.log import Log

PASSING = "a GPS fix that begins no stay"
_SAME_VISIT_SECONDS = 300
_MANY_ROWS = 1_000_000


@dataclass
class Assembly:
    """One reading. With a `log`, the rows are later ones, and share its places and time zones."""

    options: Options
    log: "Log | None" = None
    accounts: list[Account] = field(default_factory=list)  # of the tables of visits
    others: list[Account] = field(default_factory=list)  # of places and friendships
    local_times: dict[str, int] = field(default_factory=dict)  # rows, by where their offset came from
    notes: list[str] = field(default_factory=list)

    def read(self, source: Any, friends: Any, places: Any, find_duplicates: bool = False) -> Checkins:
        found = self._sorted(self._tables(with_companions(source, friends is None), "the check-ins"))
        pairs = self._list(friend_rows, found["friends"] + self._tables(friends, "the friendships"))
        listed = self._list(place_rows, self._tables(places, "the place list"))
        rows = self._visits(found["visits"], self._list(place_rows, found["places"]))
        nameless = is_empty(rows["place"])
        if not nameless.any():  # number the places once, for every step that follows
            rows["place"] = pa.DictionaryArray.from_arrays(*numbered(rows["place"]))
        self.local_times = localise(rows, listed, self.log, self.options.timezone)
        if nameless.any():
            rows = self._placed(rows, nameless, listed)
        if any(account.layout.startswith(TIMELINE) for account in self.accounts):
            rows = self._without(rows, "the same visit in another export", _echoes(rows))
        if not len(rows["time"]) and self.log is None:
            raise NextplaceError(f"{self._sources()}: there are no check-ins to read.{self._why_none()}")

        labels = {role: _label(rows[role]) for role in ("session", "split") if role in rows}
        checkins = Checkins.build(rows | labels, pairs, listed)
        dropped = dict(self._dropped() + Counter(checkins.dropped))
        if find_duplicates and checkins.dropped:
            keys = {role: numbered(rows[role])[0] for role in ("user", "place")}
            self._count(rows, DUPLICATE, pd.DataFrame(keys | {"time": rows["time"]}).duplicated().to_numpy())
        if self.log is None:
            self.notes += doubts(checkins)
        return replace(checkins, dropped=dropped, reading=self.options.remembered())

    def warnings(self) -> Iterator[str]:
        """What someone who did not ask for an inspection should still hear of."""
        for account in self.accounts + self.others:
            yield from account.warnings()
        yield from self.notes

    def _tables(self, source: Any, name: str) -> list[Table]:
        return [] if source is None else list(tables_in(source, self.options.names, name))

    def _sorted(self, tables: list[Table]) -> dict[str, list[Table]]:
        found: dict[str, list[Table]] = {"visits": [], "places": [], "friends": []}
        for table in tables:
            found[holds(table, self.options)].append(table)
        if not found["visits"]:  # let the first say what it lacks
            return {"visits": tables, "places": [], "friends": []}
        for kind in ("places", "friends"):
            self.notes += [f"Took {kind} from {table.account.source}." for table in found[kind]]
        if any("venuecategoryid" in map(plain, table.names) for table in found["places"]):
            for table in found["visits"]:
                table.layout = layouts.LIBCITY_FOURSQUARE if table.layout is layouts.LIBCITY else table.layout
        return found

    def _list(self, convert: Any, tables: list[Table]) -> Rows | None:
        self.others += [table.account for table in tables]
        parts = [convert(table, self.options) for table in tables if table.names]
        return concatenated(parts) if parts else None

    def _visits(self, tables: list[Table], venues: Rows | None) -> Rows:
        parts: list[Rows] = []
        while tables:  # each table's text is let go as soon as it is read
            table = tables.pop(0)
            if not table.names and not len(table.rows):
                table.names, table.cells = ["user", "place", "time"], [pa.array([], pa.string())] * 3
            rows = visit_rows(table, self.options, later=self.log is not None)
            parts.append(rows | {"table": np.full(len(rows["time"]), len(parts), np.int32)})
            self.accounts.append(table.account)
        rows = concatenated(parts)
        if len(rows["time"]) > _MANY_ROWS:
            del table
            pa.default_memory_pool().release_unused()  # or NumPy's arrays come on top of the freed text
        return rows if venues is None else with_facts(rows, venues)

    def _placed(self, rows: Rows, nameless: Bools, listed: Rows | None) -> Rows:
        from nextplace.readers.placing import place_positions  # only this needs the compiler

        placed, passing = place_positions(rows, nameless, listed, self.log)
        self._count(rows, PASSING, passing)
        visits = int((nameless & ~passing).sum())
        if self.log is None or passing.any():
            self.notes.append(
                f"Places were formed from positions (rows: {nameless.sum():,}, visits: {visits:,}). "
                "If a column holds place ids, pass --column place=NAME."
            )
        return placed

    def _without(self, rows: Rows, reason: str, which: Bools) -> Rows:
        self._count(rows, reason, which)
        return taken(rows, ~which)

    def _count(self, rows: Rows, reason: str, which: Bools) -> None:
        table, row = rows["table"][which], rows["row"][which]
        for number, account in enumerate(self.accounts):
            account.drop(reason, row[table == number])

    def _dropped(self) -> Counter[str]:
        dropped: Counter[str] = Counter()
        for account in self.accounts:
            dropped.update({reason: tally.count for reason, tally in account.dropped.items()})
        return dropped

    def _sources(self) -> str:
        return self.accounts[0].source + " and the others" * (len(self.accounts) > 1)

    def _why_none(self) -> str:
        return "".join(f" Dropped {count:,}: {reason}." for reason, count in self._dropped().items())


def _label(texts: Any) -> Any:
    code, distinct = coded(texts)
    return pd.Categorical.from_codes(code, pd.Index(distinct))


def _echoes(rows: Rows) -> Bools:
    """Which visits another file also has. Takeout and a phone time the same visit a little apart."""
    place = numbered(rows["user"])[0].astype(np.int64) << 32 | numbered(rows["place"])[0]
    order = np.lexsort((rows["time"], place))
    same_place, other_file = np.diff(place[order]) == 0, np.diff(rows["table"][order]) != 0
    echoes = np.zeros(len(order), bool)
    echoes[order[1:]] = same_place & other_file & (np.diff(rows["time"][order]) <= _SAME_VISIT_SECONDS)
    return echoes
