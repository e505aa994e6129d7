"""Telling apart tables that came together: visits, venues and friendships."""

from nextplace.readers import layouts
from nextplace.readers.audit import Audit
from nextplace.readers.formats.table import RawTable
from nextplace.readers.options import ReadOptions
from nextplace.readers.roles import candidates, normalised


def by_kind(tables: list[RawTable], options: ReadOptions, audit: Audit) -> dict[str, list[RawTable]]:
    """The tables that hold "visits", "places" and "friends"."""
    found: dict[str, list[RawTable]] = {"visits": [], "places": [], "friends": []}
    for table in tables:
        found[_holds(table, options)].append(table)
    if not found["visits"]:  # let the first say what it lacks
        return {"visits": tables, "places": [], "friends": []}
    for kind in ("places", "friends"):
        audit.notes += [f"Took {kind} from {table.audit.source}." for table in found[kind]]
    if any("venuecategoryid" in map(normalised, table.names) for table in found["places"]):
        for table in found["visits"]:
            table.layout = layouts.LIBCITY_FOURSQUARE if table.layout is layouts.LIBCITY else table.layout
    return found


def _holds(table: RawTable, options: ReadOptions) -> str:
    """Whether a table that came with others holds "places", "friends" or "visits"."""
    roles = candidates(table.names).keys()
    if table.layout.holds:
        return table.layout.holds
    if "friend" in roles and "place" not in roles:
        return "friends"
    named = {normalised(name) for role, name in options.columns.items() if role in ("user", "time", "date")}
    visits = roles & {"user", "time", "date"} or named & set(map(normalised, table.names))
    return "places" if "place" in roles and not visits else "visits"
