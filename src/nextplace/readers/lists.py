"""Tables of places and of friendships -> typed rows."""

import numpy as np
import pyarrow.compute as pc

from nextplace.readers import cells
from nextplace.readers.columns import candidates, plain
from nextplace.readers.options import Options
from nextplace.readers.rows import Rows
from nextplace.readers.sieve import Sieve
from nextplace.readers.table import Table

_PLACE_ROLES = ("place", "lat", "lon", "point", "category", "name")


def holds(table: Table, options: Options) -> str:
    """Whether a table that came with others holds "places", "friends" or "visits"."""
    roles = candidates(table.names).keys()
    if table.layout.holds:
        return table.layout.holds
    if "friend" in roles and "place" not in roles:
        return "friends"
    named = {plain(name) for role, name in options.columns.items() if role in ("user", "time", "date")}
    visits = roles & {"user", "time", "date"} or named & set(map(plain, table.names))
    return "places" if "place" in roles and not visits else "visits"


def place_rows(table: Table, options: Options) -> Rows:
    implied = {} if "place" in candidates(table.names) else {"place": "id"}
    present = set(map(plain, table.names))
    named = {**options.inherited, **options.columns}
    implied |= {role: name for role, name in named.items() if plain(name) in present}
    sieve = Sieve(table, _PLACE_ROLES, {}, {} if table.layout.columns else implied)
    if "place" not in sieve:
        raise sieve.missing("place", "Call it place.")
    rows = {role: sieve.text(role) for role in ("place", "category", "name") if role in sieve}
    sieve.reject("place", cells.is_empty(rows["place"]))
    rows["lat"], rows["lon"] = sieve.positions(options.strict, trusted="lat" in implied or "point" in implied)
    return sieve.finish(rows, options.strict)


def friend_rows(table: Table, options: Options) -> Rows:
    if len(table.names) == 2:
        table.names = ["user", "friend"]
    sieve = Sieve(table, ("user", "friend"), {}, {})
    rows = {}
    for role in ("user", "friend"):
        if role not in sieve:
            raise sieve.missing(role, "Call the two columns user and friend.")
        rows[role] = sieve.text(role)
        sieve.reject(role, cells.is_empty(rows[role]))
    if "rel_id" in table.names and "type" in table.names:
        kind = cells.texts(table.cells[table.names.index("type")])
        sieve.drop("a relation between places", np.asarray(pc.not_equal(kind, "usr")))
    return sieve.finish(rows, options.strict)


def with_facts(rows: Rows, venues: Rows) -> Rows:
    """Visits with their gaps filled from a venue file. Unlike a place list, it brings no place into being."""
    venue = pc.index_in(rows["place"], venues["place"])
    found, unknown = np.asarray(venue.fill_null(-1)), np.isnan(rows["lat"])
    filled = {
        axis: np.where(unknown, np.append(venues[axis], np.nan)[found], rows[axis]) for axis in ("lat", "lon")
    }
    for role in venues.keys() & {"category", "name"}:
        fact = venues[role].take(venue).fill_null("")
        filled[role] = pc.if_else(cells.is_empty(rows[role]), fact, rows[role]) if role in rows else fact
    return rows | filled
