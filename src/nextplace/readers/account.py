"""The account of one table: how it was understood, and which rows were left out."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from nextplace.errors import NextplaceError
from nextplace.readers.limits import UNREADABLE_SHARE
from nextplace.util.arrays import Ints

EXAMPLES = 5
POSITION_UNKNOWN = "position unknown"


@dataclass
class Tally:
    count: int = 0
    example_rows: list[int] = field(default_factory=list)

    def add(self, rows: Ints) -> None:
        self.count += len(rows)
        self.example_rows = sorted(self.example_rows + rows[:EXAMPLES].tolist())[:EXAMPLES]


@dataclass
class Account:
    """Rows are numbered as a spreadsheet shows them. Records in JSON or in memory count from 1."""

    source: str
    format: str
    layout: str = "table"
    rows: int = 0
    columns: dict[str, str] = field(default_factory=dict)  # role -> name
    times: str = ""
    dropped: dict[str, Tally] = field(default_factory=dict)
    kept: dict[str, Tally] = field(default_factory=dict)  # rows kept in spite of a fault
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._faults: list[tuple[int, int, str]] = []

    def drop(self, reason: str, rows: Ints) -> None:
        if len(rows):
            self.dropped.setdefault(reason, Tally()).add(rows)

    def keep(self, fault: str, rows: Ints) -> None:
        if len(rows):
            self.kept.setdefault(fault, Tally()).add(rows)

    def blame(self, rows: Ints, cause: str) -> None:
        """Count rows as unreadable. `cause` is what is wrong with the first of them."""
        if len(rows):
            self._faults.append((int(rows[0]), len(rows), cause))

    def judge(self, strict: bool) -> None:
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
        unknown = self.kept.get(POSITION_UNKNOWN, Tally()).count
        if 2 * unknown > self.rows:
            yield f"{self.source}: {unknown:,} rows have no usable position. Positions are in degrees."
        yield from (f"{self.source}: {note}" for note in self.notes)

    def error(self, message: str, row: int | None = None) -> NextplaceError:
        where = self.source if row is None else f"{self.source}, row {row}"
        return NextplaceError(f"{where}: {message}")

    def _unreadable(self) -> int:
        return min(sum(count for _, count, _ in self._faults), self.rows)


def argument(name: str) -> str:
    """A column's name as it is typed in a shell."""
    return name if name.isidentifier() else shown(name)


def shown(value: object) -> str:
    """A cell as a message quotes it: short, and with no control character."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:60] + "...")
