"""Reading one table's columns by role, with every faulty row accounted for."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextplace.errors import NextplaceError
from nextplace.readers import values
from nextplace.readers.audit import BLANK, TOTAL, shown
from nextplace.readers.columns.ids import restored_ids
from nextplace.readers.formats.table import RawTable
from nextplace.readers.limits import FIELD_BYTES
from nextplace.readers.roles import assign, listing, naming
from nextplace.readers.rows import Rows, taken
from nextplace.readers.values import TEXT_TYPES, Cells
from nextplace.util.arrays import Bools, Ints
from nextplace.util.terminal import printable

Advice = str | Callable[[str], str]
"""The cure for an unreadable cell, or how to find it from the cell."""

_NOTHING = rf"{values.NO_NUMBER}|^(nat|0|-+|0000-00-00.*)$"  # what programs write where they have no value


class ColumnParser:
    """Reads a table's columns by role, and keeps track of which rows are still good."""

    def __init__(
        self, table: RawTable, roles: Collection[str], given: Mapping[str, str], inherited: Mapping[str, str]
    ) -> None:
        self.table, self.audit = table, table.audit
        self.good = np.ones(len(table.row_numbers), bool)
        self._kept: dict[str, Bools] = {}
        with self.naming_source():
            self.where = assign(table.names, roles, given, {**table.layout.columns, **inherited})
        self.of_places = "user" not in roles
        self.audit.ignored = [name for name in self.unused() if name]
        self.audit.layout = table.layout.name
        self.audit.columns = {role: table.names[self.where[role]] for role in roles if role in self.where}

    def __contains__(self, role: str) -> bool:
        return role in self.where

    def __getitem__(self, role: str) -> Cells:
        name, column = self.audit.columns[role], self.table.cells[self.where[role]]
        if role != "point" and (name in self.table.not_scalar or pa.types.is_nested(column.type)):
            row = self.table.not_scalar.get(name)
            raise self.audit.error(f"the {role} should be text or a number.", row)
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if column.type in TEXT_TYPES and column.get_total_buffer_size() > FIELD_BYTES:
            long = np.asarray(pc.binary_length(column)) > FIELD_BYTES
            if long.any():
                message = f"the {role} is longer than {FIELD_BYTES:,} bytes, which is the limit."
                raise self.audit.error(message, self.table.row_numbers[long.argmax()])
        return column

    @contextmanager
    def naming_source(self) -> Iterator[None]:
        try:
            yield
        except (NextplaceError, pa.ArrowException) as error:
            raise self.audit.error(printable(error)) from None

    def missing(self, role: str, cure: str = "") -> NextplaceError:
        cure = cure or f"Name it with {self.naming({role: 'NAME'})}."
        return self.audit.error(f"found no {role} column. {listing(self.table.names)} {cure}")

    def naming(self, columns: Mapping[str, str]) -> str:
        return naming(columns, self.of_places)

    def unused(self) -> list[str]:
        return [name for position, name in enumerate(self.table.names) if position not in self.where.values()]

    def text(self, role: str) -> Cells:
        column = self[role]
        with self.naming_source():
            return values.texts(column)

    def drop(self, reason: str, which: Bools) -> None:
        """Leave out rows that are not at fault, but are of no use."""
        self.audit.drop(reason, self.table.row_numbers[which & self.good])
        self.good &= ~which

    def reject(self, role: str, which: Bools, advice: Advice = "", cells: Cells = None) -> None:
        """Leave out rows whose cell for this role is empty or unreadable."""
        if not which.any():
            return
        self._drop_padding(which & self.good)
        self.blame(role, which, advice, cells)
        self.drop(f"missing or unreadable {role}", which)

    def tolerate(self, role: str, which: Bools, advice: str) -> None:
        """Keep rows without their unreadable cell. They count towards the limit all the same."""
        if which.any():
            self._drop_padding(which & self.good)
            self.blame(role, which, advice)
            self.keep(f"unreadable {role}", which)

    def keep(self, fault: str, which: Bools) -> None:
        """Tell of a fault in these rows, unless they come to be dropped."""
        self._kept[fault] = which

    def finish(self, rows: Rows, strict: bool) -> Rows:
        """The good rows, unless too many are bad."""
        self.audit.check_limit(strict)
        for fault, which in self._kept.items():
            self.audit.keep(fault, self.table.row_numbers[which & self.good])
        rows = rows if self.good.all() else taken(rows, self.good)
        with self.naming_source():
            for role in rows.keys() & {"user", "place", "friend"}:
                if not self._holds_integers(role) and not values.is_empty(rows[role]).all():
                    rows[role] = restored_ids(rows[role], role, self.table.from_text)
                    self.audit.text_ids.add("user" if role == "friend" else role)
        return rows

    def _holds_integers(self, role: str) -> bool:
        if role not in self or self.table.from_text:
            return False
        kind = self.table.cells[self.where[role]].type
        return bool(pa.types.is_integer(kind.value_type if pa.types.is_dictionary(kind) else kind))

    def blame(self, role: str, which: Bools, advice: Advice, cells: Cells = None) -> None:
        """Count rows towards the limit on faults."""
        rows = np.flatnonzero(which & self.good)
        if not len(rows):
            return
        cells = (self[role] if cells is None else cells).take(rows)
        name = self.audit.columns.get(role, self.audit.columns.get("date"))
        column = f" in the column {shown(name)}" * (name != role)
        other = f" If that is the wrong column, pass {self.naming({role: 'NAME'})}." * (name != role)
        empty = (
            values.matches(values.texts(cells), _NOTHING)
            if cells.type in TEXT_TYPES
            else np.asarray(cells.is_null(nan_is_null=True))
        )
        total = ~empty & self._totals(rows)
        for some, ordinary in ((empty, True), (total, True), (~empty & ~total, False)):
            if some.any():
                value = values.as_id(cells[int(some.argmax())].as_py())
                cure = advice(value) if callable(advice) else advice
                cause = f"cannot read the {role} {shown(value)}{column}. {cure}"
                cause = f"the {role}{column} is missing." if some is empty else cause
                self.audit.blame(self.table.row_numbers[rows[some]], cause + other, ordinary)

    def _totals(self, rows: Ints) -> Bools:
        """Which of these faulty rows sum up the others."""
        found = np.zeros(len(rows), bool)
        for column in self.table.cells:
            if column.type in TEXT_TYPES:
                found |= values.matches(column.take(rows).fill_null(""), TOTAL)
        # In any language: the last row, with a count where the others have a time.
        if rows[-1] == len(self.good) - 1 and "time" in self:
            found[-1] |= values.matches(values.texts(self["time"][-1:]), r"^\d{1,8}([.,]\d+)?$")[0]
        return found

    def _drop_padding(self, suspect: Bools) -> None:
        """Blank rows and repeats of the header are part of a file's look, not faults."""
        rows = np.flatnonzero(suspect)
        if not self.table.from_text or not len(rows):
            return
        blank, header = suspect.copy(), suspect.copy()
        for name, column in zip(self.table.names, self.table.cells, strict=True):
            text = values.texts(column.take(rows))
            blank[rows] &= values.is_empty(text)
            header[rows] &= np.asarray(pc.equal(text, name))
        self.drop(BLANK, blank)
        self.drop("repeat of the header", header)
