"""Tables of places and of friendships -> typed rows."""

from collections.abc import Callable

import numpy as np
import pyarrow.compute as pc

from nextplace.readers import layouts, values
from nextplace.readers.audit import Audit
from nextplace.readers.columns.parser import ColumnParser
from nextplace.readers.columns.positions import read_positions
from nextplace.readers.formats.table import RawTable
from nextplace.readers.options import ReadOptions
from nextplace.readers.roles import PLACE_ROLES, candidates, naming, normalised
from nextplace.readers.rows import Rows, concatenated

_YES, _NO = r"^(true|t|yes|y|x|1(\.0)?|closed)$", r"^(false|f|no|n|0(\.0)?|open)$"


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
    implied: dict[str, str] = {}
    if "place" not in candidates(table.names) and "place" not in table.layout.columns:
        # Of the check-ins' columns, only the name of the key can be trusted to mean the same here.
        key = str({**options.inherited, **options.columns}.get("place", ""))
        present = set(map(normalised, table.names))
        keys = [name for name in (key, "id", "feature.id") if name and not name.isdigit()]
        implied["place"] = next((name for name in keys if normalised(name) in present), "place")
    parser = ColumnParser(
        table, PLACE_ROLES, options.place_columns, implied | dict(options.inherited_for_places)
    )
    if "place" not in parser:
        raise parser.missing("place")
    if parser.unused() and not {"lat", "lon", "point"} & {*parser.where, *options.place_columns}:
        cure = naming({"lat": "NAME", "lon": "NAME"}, of_places=True)
        parser.audit.notes.append(f"It gives no positions. If it has them, pass {cure}.")
    rows = {role: parser.text(role) for role in ("place", "category", "name") if role in parser}
    parser.reject("place", values.is_empty(rows["place"]))
    if "closed" in parser:
        with parser.naming_source():  # the parser's own columns refuse true and false
            said = pc.utf8_lower(values.texts(table.cells[parser.where["closed"]]))
        yes, no = values.matches(said, _YES), values.matches(said, _NO)
        parser.reject(
            "closed", ~yes & ~no & ~values.matches(said, values.NO_NUMBER), "Write true or false.", said
        )
        rows["closed"] = np.select([yes, no], [1, 0], np.nan)
    trusted = bool({"lat", "point"} & {*options.place_columns, *options.inherited_for_places})
    rows["lat"], rows["lon"] = read_positions(parser, options.strict, trusted)
    return parser.finish(rows, options.strict)


def friend_rows(table: RawTable, options: ReadOptions) -> Rows:
    if len(table.names) == 2:
        table.names = ["user", "friend"]
    parser = ColumnParser(table, ("user", "friend"), {}, {})
    if why := layouts.why_unused(table.audit.source):
        table.audit.notes.append(f"These are {why}.")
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
