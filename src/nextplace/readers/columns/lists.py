"""Tables of places and of friendships -> typed rows."""

from collections.abc import Callable

import numpy as np
import pyarrow.compute as pc

from nextplace.readers import values
from nextplace.readers.audit import Audit
from nextplace.readers.columns.parser import ColumnParser
from nextplace.readers.columns.positions import read_positions
from nextplace.readers.formats.table import RawTable
from nextplace.readers.options import ReadOptions
from nextplace.readers.roles import candidates, normalised
from nextplace.readers.rows import Rows, concatenated

_PLACE_ROLES = ("place", "lat", "lon", "point", "category", "name")


def read_list(
    convert: Callable[[RawTable, ReadOptions], Rows],
    tables: list[RawTable],
    options: ReadOptions,
    audit: Audit,
) -> Rows | None:
    """The `place_rows` or `friend_rows` of these tables, as one."""
    audit.lists += [table.audit for table in tables]
    parts = [convert(table, options) for table in tables if table.names]
    return concatenated(parts) if parts else None


def place_rows(table: RawTable, options: ReadOptions) -> Rows:
    implied = {} if "place" in candidates(table.names) else {"place": "id"}
    present = set(map(normalised, table.names))
    named = {**options.inherited, **options.columns}
    implied |= {role: name for role, name in named.items() if normalised(name) in present}
    parser = ColumnParser(table, _PLACE_ROLES, {}, {} if table.layout.columns else implied)
    if "place" not in parser:
        raise parser.missing("place", "Call it place.")
    rows = {role: parser.text(role) for role in ("place", "category", "name") if role in parser}
    parser.reject("place", values.is_empty(rows["place"]))
    rows["lat"], rows["lon"] = read_positions(
        parser, options.strict, trusted="lat" in implied or "point" in implied
    )
    return parser.finish(rows, options.strict)


def friend_rows(table: RawTable, options: ReadOptions) -> Rows:
    if len(table.names) == 2:
        table.names = ["user", "friend"]
    parser = ColumnParser(table, ("user", "friend"), {}, {})
    rows = {}
    for role in ("user", "friend"):
        if role not in parser:
            raise parser.missing(role, "Call the two columns user and friend.")
        rows[role] = parser.text(role)
        parser.reject(role, values.is_empty(rows[role]))
    if "rel_id" in table.names and "type" in table.names:
        kind = values.texts(table.cells[table.names.index("type")])
        parser.drop("a relation between places", np.asarray(pc.not_equal(kind, "usr")))
    return parser.finish(rows, options.strict)


def with_facts(rows: Rows, venues: Rows) -> Rows:
    """Visits with their gaps filled from a venue file. Unlike a place list, it brings no place into being."""
    venue = pc.index_in(rows["place"], venues["place"])
    found, unknown = np.asarray(venue.fill_null(-1)), np.isnan(rows["lat"])
    filled = {
        axis: np.where(unknown, np.append(venues[axis], np.nan)[found], rows[axis]) for axis in ("lat", "lon")
    }
    for role in venues.keys() & {"category", "name"}:
        fact = venues[role].take(venue).fill_null("")
        filled[role] = pc.if_else(values.is_empty(rows[role]), fact, rows[role]) if role in rows else fact
    return rows | filled
