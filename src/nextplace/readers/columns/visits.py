"""A table of visits or GPS fixes -> typed rows."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from nextplace.data.checkins import LABELS
from nextplace.readers import layouts, values
from nextplace.readers.columns.parser import ColumnParser
from nextplace.readers.columns.place_hints import check_no_place_column
from nextplace.readers.columns.positions import read_positions
from nextplace.readers.formats.table import RawTable
from nextplace.readers.layouts import ONE_PERSON
from nextplace.readers.options import ReadOptions
from nextplace.readers.roles import ROLES, naming, normalised
from nextplace.readers.rows import FIX, UNSTATED, VISIT, Rows

_ROLES = [role for role in ROLES if role != "friend"]
_SENSORS = r"|id|featureid|tid|cluster|ele(vation)?|alt(itude)?|speed|bearing|heading|course|.*accuracy|hdop"
_FIRST_ROWS = 100_000
_SPLITS = {"train": "train", "val": "validation", "validation": "validation", "test": "test"}


def read_columns(table: RawTable, options: ReadOptions, later: bool) -> tuple[ColumnParser, Rows]:
    """The table's rows, but for their times."""
    if not table.names and not len(table.row_numbers):
        table.names, table.cells = ["user", "place", "time"], [pa.array([], pa.string())] * 3
    inherited = {role: name for role, name in options.inherited.items() if (role, name) != ("user", "")}
    parser = ColumnParser(table, _ROLES, options.columns, inherited)
    layout, size = table.layout, len(table.row_numbers)
    _check_columns(parser, options)
    user = parser.text("user") if "user" in parser else pa.repeat(ONE_PERSON, size)
    place = parser.text("place") if "place" in parser else pa.repeat("", size)
    if options.one_person and values.is_empty(user).all():
        user = pa.repeat(ONE_PERSON, size)
    parser.reject("user", values.is_empty(user))
    lat, lon = read_positions(parser, options.strict, trusted=bool({"lat", "point"} & set(options.columns)))
    if "place" not in {*parser.where, *layout.columns, *inherited, *options.columns} and not options.strict:
        check_no_place_column(parser, lat, lon)

    nameless = values.is_empty(place)
    if layout.stays or ("place" not in parser and not options.strict):
        parser.drop("no place and no position", nameless & np.isnan(lat))
    else:
        parser.reject("place", nameless & np.isnan(lat) if later else nameless)
    if layout is layouts.SNAP:
        parser.drop("the all-zero place id, which means unknown", values.matches(place, "^0{32,}$"))

    ended = nameless.any() and "end" in parser and not values.is_empty(parser.text("end")).all()
    kind = VISIT if layout.stays or ended else FIX if layout.track else UNSTATED
    rows = {
        "user": user,
        "place": place,
        "lat": lat,
        "lon": lon,
        "kind": np.where(nameless, np.int8(kind), np.int8(VISIT)),
        "row": table.row_numbers,
    }
    rows |= {role: parser.text(role) for role in ("category", "name", *LABELS) if role in parser}
    if "accuracy" in parser and nameless.any():
        rows["accuracy"] = values.numbers(parser["accuracy"])[0]
    guessed = normalised(parser.audit.columns.get("name", "")) == "name" and "name" not in options.columns
    if guessed and _names_people(rows):
        del rows["name"]
        parser.audit.ignored.append(parser.audit.columns.pop("name"))
    part = re.search(r"_(train|val|validation|test)\.csv(\.gz)?$", table.audit.source)
    if layout.name == layouts.GETNEXT.name and part and "split" not in rows:
        rows["split"] = pa.repeat(_SPLITS[part[1]], size)
    return parser, rows


def _check_columns(parser: ColumnParser, options: ReadOptions) -> None:
    names, layout = parser.table.names, parser.table.layout
    if layout is layouts.RECBOLE and {"numrepeat", "clicktimes"} & set(map(normalised, names)):
        raise parser.audit.error(
            "its revisits were merged into one row for each user and place, so it is not a sequence of "
            "visits. Use the version of the data set that keeps duplicates."
        )
    if "time" not in parser and "date" not in parser:
        why = "A history needs the time of each visit. " * options.one_person
        raise parser.missing("time", f"{why}Name it with {naming({'time': 'NAME'})}.")
    if "place" not in parser and "point" not in parser and "lat" not in parser and "lon" not in parser:
        raise parser.missing("place")
    if "user" not in parser and not (options.one_person or layout.one_person):
        unused = parser.unused()
        track = "place" not in parser and all(re.fullmatch(_SENSORS, normalised(name)) for name in unused)
        stated = {**options.inherited, **options.columns}.get("user") == ""
        if not stated and (options.strict or not track or "id" in map(normalised, unused)):
            raise parser.missing(
                "user",
                f"Name it with {naming({'user': 'NAME'})}, or pass {naming({'user': ''})} if all rows are "
                "one person's.",
            )
    if layout.note and "place" not in parser:
        parser.audit.notes.append(layout.note)


def _names_people(rows: Rows) -> bool:
    """Whether a column called just `name` goes with the user and not with the place."""
    table = pa.table({role: rows[role] for role in ("user", "place", "name")})

    def settles_name(role: str, some: Any) -> bool:
        named = some.select([role, "name"]).filter(~values.is_empty(some["name"]))
        return len(named.group_by([role, "name"]).aggregate([])) == len(named[role].unique())

    could = settles_name("user", table[:_FIRST_ROWS])  # which spares most large tables the full test
    return could and settles_name("user", table) and not settles_name("place", table)
