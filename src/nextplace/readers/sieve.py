"""A table's cells -> typed rows of check-ins, places or friendships, with every fault accounted for."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextplace.data.places import is_position
from nextplace.errors import NextplaceError
from nextplace.readers import cells
from nextplace.readers.account import POSITION_UNKNOWN, argument, shown
from nextplace.readers.cells import Column
from nextplace.readers.columns import assign, listing
from nextplace.readers.limits import FIELD_BYTES
from nextplace.readers.rows import Rows, taken
from nextplace.readers.table import Table
from nextplace.util.arrays import Bools, Floats
from nextplace.util.terminal import printable


class Sieve:
    """Reads a table's columns by role, and keeps track of which rows are still good."""

    def __init__(
        self, table: Table, roles: Collection[str], given: Mapping[str, str], inherited: Mapping[str, str]
    ) -> None:
        self.table, self.account = table, table.account
        self.good = np.ones(len(table.rows), bool)
        with self.naming_source():
            self.where = assign(table.names, roles, given, {**table.layout.columns, **inherited})
        self.account.layout = table.layout.name
        self.account.columns = {role: table.names[self.where[role]] for role in roles if role in self.where}

    def __contains__(self, role: str) -> bool:
        return role in self.where

    def __getitem__(self, role: str) -> Column:
        name, column = self.account.columns[role], self.table.cells[self.where[role]]
        if role != "point" and (name in self.table.not_scalar or pa.types.is_nested(column.type)):
            row = self.table.not_scalar.get(name)
            raise self.account.error(f"the {role} should be text or a number.", row)
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if column.nbytes > FIELD_BYTES and column.type in (pa.string(), pa.large_string()):
            long = np.asarray(pc.binary_length(column)) > FIELD_BYTES
            if long.any():
                message = f"the {role} is longer than {FIELD_BYTES:,} bytes, which is the limit."
                raise self.account.error(message, self.table.rows[long.argmax()])
        return column

    @contextmanager
    def naming_source(self) -> Iterator[None]:
        try:
            yield
        except (NextplaceError, pa.ArrowException) as error:
            raise self.account.error(printable(error)) from None

    def missing(self, role: str, cure: str = "") -> NextplaceError:
        cure = cure or f"Name it with --column {role}=NAME."
        return self.account.error(f"found no {role} column. {listing(self.table.names)} {cure}")

    def unused(self) -> list[str]:
        return [name for position, name in enumerate(self.table.names) if position not in self.where.values()]

    def text(self, role: str) -> Column:
        column = self[role]
        with self.naming_source():
            return cells.texts(column)

    def drop(self, reason: str, which: Bools) -> None:
        """Leave out rows that are not at fault, but are of no use."""
        self.account.drop(reason, self.table.rows[which & self.good])
        self.good &= ~which

    def reject(self, role: str, which: Bools, advice: str = "", values: Column = None) -> None:
        """Leave out rows whose cell for this role is empty or unreadable."""
        if not which.any():
            return
        self._drop_furniture(which & self.good)
        self._blame(role, which, advice, values)
        self.drop(f"missing or unreadable {role}", which)

    def forgive(self, role: str, which: Bools, advice: str) -> None:
        """Keep rows without their unreadable cell. They count towards the limit all the same."""
        if which.any():
            self._blame(role, which, advice)
            self.account.keep(f"unreadable {role}", self.table.rows[which & self.good])

    def positions(self, strict: bool, trusted: bool = False) -> tuple[Floats, Floats]:
        """Latitudes and longitudes, both NaN where the position is unknown."""
        if "lat" in self and "lon" in self:
            (lat, bad_lat), (lon, bad_lon) = cells.numbers(self["lat"]), cells.numbers(self["lon"])
            self.forgive("lat", bad_lat, "Write degrees like 40.7301.")
            self.forgive("lon", bad_lon & ~bad_lat, "Write degrees like -73.9902.")
        elif "point" in self:
            lat, lon, bad = cells.points(self["point"])
            self.forgive("point", bad, "Write it like POINT (-73.9902 40.7301).")
        elif "lat" in self or "lon" in self:
            raise self.missing("lon" if "lat" in self else "lat")
        else:
            return np.full(len(self.good), np.nan), np.full(len(self.good), np.nan)
        if not trusted and not strict:
            self._check_order(lat, lon)
        real = is_position(lat, lon)
        if real.all():
            return lat, lon
        if strict and "lat" in self:
            self._blame("lat", (np.abs(lat) > 90) | np.isnan(lat) & ~np.isnan(lon), "It runs from -90 to 90.")
            self._blame(
                "lon", (np.abs(lon) > 180) | np.isnan(lon) & ~np.isnan(lat), "It runs from -180 to 180."
            )
        self.account.keep(POSITION_UNKNOWN, self.table.rows[~real & self.good])
        return np.where(real, lat, np.nan), np.where(real, lon, np.nan)

    def finish(self, rows: Rows, strict: bool) -> Rows:
        """The good rows, unless too many are bad."""
        self.account.judge(strict)
        rows = rows if self.good.all() else taken(rows, self.good)
        with self.naming_source():
            for role in rows.keys() & {"user", "place", "friend"}:
                rows[role] = cells.restored_ids(rows[role], role, self.table.from_text)
        return rows

    def _blame(self, role: str, which: Bools, advice: str, values: Column = None) -> None:
        rows = np.flatnonzero(which & self.good)
        if len(rows):
            values = self[role] if values is None and role in self else values
            value = "" if values is None else cells.as_id(values[int(rows[0])].as_py())
            cause = f"cannot read the {role} {shown(value)}. {advice}" if value else f"the {role} is missing."
            self.account.blame(self.table.rows[rows], cause.strip())

    def _drop_furniture(self, suspect: Bools) -> None:
        """Blank rows and repeats of the header are part of a file's look, not faults."""
        rows = np.flatnonzero(suspect)
        if not self.table.from_text or not len(rows):
            return
        blank, header = suspect.copy(), suspect.copy()
        for name, column in zip(self.table.names, self.table.cells, strict=True):
            text = cells.texts(column.take(rows))
            blank[rows] &= cells.is_empty(text)
            header[rows] &= np.asarray(pc.equal(text, name))
        self.drop("blank row", blank)
        self.drop("repeat of the header", header)

    def _check_order(self, lat: Floats, lon: Floats) -> None:
        # Swapped, the Americas land in Antarctica or beyond the pole, and East Asia beyond the other.
        absurd = ((lat > 90) | (lat < -66)) & is_position(lon, lat)
        known = np.isfinite(lat).sum()
        if absurd.sum() <= max(min(2, known - 1), 2 * (np.abs(lon) > 90).sum(), 0.1 * known):
            return
        name = {role: argument(column) for role, column in self.account.columns.items()}
        cure = (
            f"pass --column lat={name['lon']} --column lon={name['lat']}; if not, --column lat={name['lat']}"
            if "lat" in self and "lon" in self
            else f"write points with the longitude first; if not, pass --column point={name['point']}"
        )
        first = int(absurd.argmax())
        raise self.account.error(
            f"latitude and longitude seem to be swapped: the latitude is {lat[first]:g}. If so, {cure}.",
            self.table.rows[first],
        )
