"""Telling apart tables that came together: visits, venues, friendships and mere neighbours."""

import re
from collections.abc import Collection

from nextplace.readers import layouts
from nextplace.readers.audit import Audit
from nextplace.readers.formats.table import RawTable
from nextplace.readers.options import ReadOptions
from nextplace.readers.roles import candidates, normalised
from nextplace.readers.values import texts

_SIGNS = [{"user"}, {"time", "date"}, {"place", "point", "lat"}]
_SAMPLE_ROWS = 1000


def by_kind(
    tables: list[RawTable], place_lists: list[RawTable], options: ReadOptions, audit: Audit
) -> dict[str, list[RawTable]]:
    """The tables that hold "visits", "places" and "friends". A folder's other tables are passed over."""
    found: dict[str, list[RawTable]] = {"visits": [], "places": [], "friends": [], "other": []}
    if len(tables) == 1 and not place_lists and options.layout is None:
        return found | {"visits": list(tables)}
    kinds = [_holds(table, options) for table in tables]
    widths = {len(table.names) for table, kind in zip(tables, kinds, strict=True) if kind == "visits"}
    if not widths:  # let the likeliest say what it lacks
        return found | {"visits": sorted(tables, key=lambda table: -_signs(_roles(table, options)))}
    for table, kind in zip(tables, kinds, strict=True):
        # One that is shaped like the others is a part with a faulty header, and must not be lost.
        headless = any(re.search(r"\d{4}", name) for name in table.names)
        faulty = len(table.names) in widths and (headless or _signs(_roles(table, options)) > 1)
        found["visits" if kind == "other" and (faulty or not table.in_folder) else kind].append(table)

    audit.passed_over |= {table.audit.source: "it holds no visits" for table in found["other"]}
    for kind in ("places", "friends"):
        more = f" and {len(found[kind]) - 1:,} more" * (len(found[kind]) > 1)
        audit.notes += [f"Took {kind} from {table.audit.source}{more}." for table in found[kind][:1]]
    _mark_foursquare(found["visits"], found["places"] + place_lists, options)
    return found


def _holds(table: RawTable, options: ReadOptions) -> str:
    roles = _roles(table, options)
    if table.layout is layouts.PAIRS and table.in_folder and not _are_friends(table):
        return "other"
    if table.layout.holds:
        return table.layout.holds
    if "friend" in roles and "place" not in roles:
        return "friends"
    if "place" in roles and not roles & {"user", "time", "date"}:
        return "places"
    return "visits" if _signs(roles - {"user"}) == 2 or table.layout.one_person else "other"


def _roles(table: RawTable, options: ReadOptions) -> set[str]:
    present = set(map(normalised, table.names))
    stated = {**table.layout.columns, **options.inherited, **options.columns}
    return {
        *candidates(table.names),
        *(role for role, name in stated.items() if name != "" and normalised(str(name)) in present),
    }


def _signs(roles: Collection[str]) -> int:
    """How many of who, when and where these roles give."""
    return sum(not sign.isdisjoint(roles) for sign in _SIGNS)


def _are_friends(table: RawTable) -> bool:
    """Whether two columns with no header hold one kind of id, unlike the names and values of statistics."""
    one, other = (texts(column[:_SAMPLE_ROWS]).to_pylist() for column in table.cells)
    shapes = [{re.sub(r"\d+", "0", text) for text in column} for column in (one, other)]
    return bool(shapes[0] & shapes[1] or re.search(r"(?i)(friend|edge)[^/]*$", table.audit.source))


def _mark_foursquare(visits: list[RawTable], places: list[RawTable], options: ReadOptions) -> None:
    """Only its places show that a LibCity file came from Foursquare, and so has a false Z."""
    shown = any("venuecategoryid" in map(normalised, table.names) for table in places)
    if shown or options.layout == layouts.LIBCITY_FOURSQUARE.name:
        for table in visits:
            table.layout = layouts.LIBCITY_FOURSQUARE if table.layout is layouts.LIBCITY else table.layout
