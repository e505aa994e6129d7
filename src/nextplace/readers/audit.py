"""The audit trail of a reading: how each table was understood, and which rows were left out."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nextplace.errors import NextplaceError
from nextplace.readers.limits import FAULTY_SHARE, UNREADABLE_SHARE
from nextplace.readers.rows import Rows, taken
from nextplace.util.arrays import Bools, Ints, grouped

EXAMPLES = 5
POSITION_UNKNOWN = "position unknown"
BLANK = "blank row"
_TOTAL_WORDS = "totals?|totale|sum|summe|gesamt|итого|всего|[合総总小][計计]|합계"
TOTAL = rf"(?i)^ *((grand|sub)[ -]?)?({_TOTAL_WORDS})([ :]|$)"
_FILES_NAMED = 20


class NotATableError(NextplaceError):
    """A file holds nothing like a table. In a folder that is no fault."""

    def __init__(self, source: str, reason: str, cure: str = "") -> None:
        super().__init__(f"{source}: {reason}. {cure}".strip())
        self.source, self.reason = source, reason

    def __reduce__(self) -> tuple[type, tuple[str]]:  # so that it can come back from a worker
        return NextplaceError, (str(self),)


class _Fault(NamedTuple):
    row: int
    cause: str
    ordinary: bool
    rows: Ints


@dataclass
class RowCount:
    count: int = 0
    example_rows: list[int] = field(default_factory=list)

    def add(self, rows: Ints) -> None:
        self.count += len(rows)
        self.example_rows = sorted(self.example_rows + np.sort(rows)[:EXAMPLES].tolist())[:EXAMPLES]


@dataclass
class TableAudit:
    """Rows are numbered as a spreadsheet shows them. Records in JSON or in memory count from 1."""

    source: str
    format: str
    layout: str = "table"
    rows: int = 0
    columns: dict[str, str] = field(default_factory=dict)  # role -> name
    ignored: list[str] = field(default_factory=list)  # the other columns
    times: str = ""
    dropped: dict[str, RowCount] = field(default_factory=dict)
    kept: dict[str, RowCount] = field(default_factory=dict)  # rows kept in spite of a fault
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.text_ids: set[str] = set()  # of "user" and "place": those that came in no integer column
        self.unfinished = False  # more pieces of it may follow
        self._faults: list[_Fault] = []

    def drop(self, reason: str, rows: Ints) -> None:
        if len(rows):
            self.dropped.setdefault(reason, RowCount()).add(rows)

    def keep(self, fault: str, rows: Ints) -> None:
        if len(rows):
            self.kept.setdefault(fault, RowCount()).add(rows)

    def blame(self, rows: Ints, cause: str, ordinary: bool = False) -> None:
        """Count rows as faulty; gaps and totals are `ordinary`. `cause` is what is wrong with the first."""
        if len(rows):
            self._faults.append(_Fault(int(rows[0]), cause, ordinary, rows))

    def check_limit(self, strict: bool) -> None:
        """Stop if so many rows are faulty that the table seems to be misunderstood."""
        if not self._faults or self.unfinished:
            return
        if strict:
            raise self.error(_first(self._faults).cause, _first(self._faults).row)
        rows = self.rows - self.dropped.get(BLANK, RowCount()).count
        unreadable = [fault for fault in self._faults if not fault.ordinary]
        for faults, share, state in (
            (self._faults, FAULTY_SHARE, "are incomplete or unreadable"),
            (unreadable, UNREADABLE_SHARE, "cannot be read"),
        ):
            if faults and (count := _count(faults)) > share * rows:
                worst = max(faults, key=lambda fault: (len(fault.rows), -fault.row))
                total = f"In all, {count:,} of {rows:,} rows {state}, and the limit is {share:.0%}."
                raise self.error(f"{worst.cause} {total} Correct or remove them.", worst.row)

    def warnings(self) -> Iterator[str]:
        if self._faults:
            count, first = _count(self._faults), _first(self._faults)
            rows = f"{count:,} incomplete or unreadable row{'s' * (count > 1)}"
            yield f"{self.source}: {rows}. The first is row {first.row}: {first.cause}"
        unknown = self.kept.get(POSITION_UNKNOWN, RowCount()).count
        if 2 * unknown > self.rows:
            yield f"{self.source}: {unknown:,} rows have no usable position. Positions are in degrees."
        yield from (f"{self.source}: {note}" for note in self.notes)

    def error(self, message: str, row: int | None = None) -> NextplaceError:
        where = self.source if row is None else f"{self.source}, row {row}"
        return NextplaceError(f"{where}: {message}")


@dataclass
class Audit:
    """What every stage has to tell. Rows name their table by its position in `visits`."""

    visits: list[TableAudit] = field(default_factory=list)
    lists: list[TableAudit] = field(default_factory=list)  # of places and friendships
    local_times: dict[str, int] = field(default_factory=dict)  # rows, by where their offset came from
    notes: list[str] = field(default_factory=list)
    passed_over: dict[str, str] = field(default_factory=dict)  # file -> why
    positions: str | None = None  # "track" or "visits", once they have been judged
    text_ids: set[str] = field(default_factory=set)  # as a table's, for ids that no table gave

    def blank(self) -> "Audit":
        """One of the same tables, in which nothing has been counted or noted."""
        tables = [TableAudit(each.source, each.format, each.layout) for each in self.visits]
        return Audit(tables, positions=self.positions, text_ids={"user", "place"} - self.integer_ids())

    def count(self, rows: Rows, reason: str, which: Bools) -> None:
        """Record these rows as dropped, each with its own table."""
        if not which.any():
            return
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
        if self.passed_over:
            more = len(self.passed_over) - _FILES_NAMED
            rest = f", and {more:,} more, which inspect names" * (more > 0)
            yield f"Passed over {', '.join(list(self.passed_over)[:_FILES_NAMED])}{rest}."


def _first(faults: list[_Fault]) -> _Fault:
    return min(faults, key=lambda fault: fault.row)


def _count(faults: list[_Fault]) -> int:
    return len(np.unique(np.concatenate([fault.rows for fault in faults])))


def shown(value: object) -> str:
    """A cell as a message quotes it: short, and with no control character."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:60] + "...")
