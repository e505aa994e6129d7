"""The audit trail of a reading: how each table was understood, and which rows were left out."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from nextplace.errors import NextplaceError
from nextplace.readers.limits import UNREADABLE_SHARE
from nextplace.readers.rows import Rows, taken
from nextplace.util.arrays import Bools, Ints, grouped

EXAMPLES = 5
POSITION_UNKNOWN = "position unknown"


@dataclass
class RowCount:
    count: int = 0
    example_rows: list[int] = field(default_factory=list)

    def add(self, rows: Ints) -> None:
        self.count += len(rows)
        self.example_rows = sorted(self.example_rows + rows[:EXAMPLES].tolist())[:EXAMPLES]


@dataclass
class TableAudit:
    """Rows are numbered as a spreadsheet shows them. Records in JSON or in memory count from 1."""

    source: str
    format: str
    layout: str = "table"
    rows: int = 0
    columns: dict[str, str] = field(default_factory=dict)  # role -> name
    times: str = ""
    dropped: dict[str, RowCount] = field(default_factory=dict)
    kept: dict[str, RowCount] = field(default_factory=dict)  # rows kept in spite of a fault
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.text_ids: set[str] = set()  # of "user" and "place": those that came in no integer column
        self._faults: list[tuple[int, int, str]] = []

    def drop(self, reason: str, rows: Ints) -> None:
        if len(rows):
            self.dropped.setdefault(reason, RowCount()).add(rows)

    def keep(self, fault: str, rows: Ints) -> None:
        if len(rows):
            self.kept.setdefault(fault, RowCount()).add(rows)

    def blame(self, rows: Ints, cause: str) -> None:
        """Count rows as unreadable. `cause` is what is wrong with the first of them."""
        if len(rows):
            self._faults.append((int(rows[0]), len(rows), cause))

    def check_limit(self, strict: bool) -> None:
        """Stop if too many rows are unreadable."""
        if not self._faults:
            return
        row, _, cause = min(self._faults)
        count = self._unreadable()
        if strict:
            raise self.error(cause, row)
        if count > UNREADABLE_SHARE * self.rows:
            raise self.error(
                f"{cause} In all, {count:,} of {self.rows:,} rows cannot be read, and the limit is "
                f"{UNREADABLE_SHARE:.0%}. Correct or remove them.",
                row,
            )

    def warnings(self) -> Iterator[str]:
        if self._faults:
            row, _, cause = min(self._faults)
            yield f"{self.source}: {self._unreadable():,} unreadable rows. The first is row {row}: {cause}"
        unknown = self.kept.get(POSITION_UNKNOWN, RowCount()).count
        if 2 * unknown > self.rows:
            yield f"{self.source}: {unknown:,} rows have no usable position. Positions are in degrees."
        yield from (f"{self.source}: {note}" for note in self.notes)

    def error(self, message: str, row: int | None = None) -> NextplaceError:
        where = self.source if row is None else f"{self.source}, row {row}"
        return NextplaceError(f"{where}: {message}")

    def _unreadable(self) -> int:
        return min(sum(count for _, count, _ in self._faults), self.rows)


@dataclass
class Audit:
    """What every stage has to tell. Rows name their table by its position in `visits`."""

    visits: list[TableAudit] = field(default_factory=list)
    lists: list[TableAudit] = field(default_factory=list)  # of places and friendships
    local_times: dict[str, int] = field(default_factory=dict)  # rows, by where their offset came from
    notes: list[str] = field(default_factory=list)
    text_ids: set[str] = field(default_factory=set)  # as a table's, for ids that no table gave

    def count(self, rows: Rows, reason: str, which: Bools) -> None:
        """Record these rows as dropped, each with its own table."""
        table, row = rows["table"][which], rows["row"][which]
        order = grouped(table)
        starts = np.searchsorted(table[order], np.arange(1, len(self.visits)))
        for audit, own in zip(self.visits, np.split(row[order], starts), strict=True):
            audit.drop(reason, own)

    def drop(self, rows: Rows, reason: str, which: Bools) -> Rows:
        """The other rows."""
        if not which.any():
            return rows
        self.count(rows, reason, which)
        return taken(rows, ~which)

    def integer_ids(self) -> frozenset[str]:
        tables = self.visits + self.lists
        return frozenset({"user", "place"}.difference(self.text_ids, *(table.text_ids for table in tables)))

    def dropped(self) -> Counter[str]:
        dropped: Counter[str] = Counter()
        for audit in self.visits:
            dropped.update({reason: rows.count for reason, rows in audit.dropped.items()})
        return dropped

    def warnings(self) -> Iterator[str]:
        """What someone who did not ask for an inspection should still hear of."""
        for audit in self.visits + self.lists:
            yield from audit.warnings()
        yield from self.notes


def shown(value: object) -> str:
    """A cell as a message quotes it: short, and with no control character."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:60] + "...")
