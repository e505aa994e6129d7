"""A table of visits or GPS fixes -> typed rows."""

import re

import numpy as np
import pyarrow as pa

from nextplace.readers import cells, layouts
from nextplace.readers.clocks import check_sign, read_offsets, read_times
from nextplace.readers.columns import ROLES, plain
from nextplace.readers.options import Options
from nextplace.readers.rows import Rows
from nextplace.readers.sieve import Sieve
from nextplace.readers.table import Table

ONE_PERSON = "me"
"""The user of a table that has no user column."""

_ROLES = [role for role in ROLES if role != "friend"]
_SENSORS = r"|id|tid|cluster|ele(vation)?|alt(itude)?|speed|bearing|heading|course|.*accuracy|hdop"
_SPLITS = {"train": "train", "val": "validation", "validation": "validation", "test": "test"}


def visit_rows(table: Table, options: Options, later: bool) -> Rows:
    """Rows with `time` in UTC where `zoned`, and `maybe_fix` where they may be mere points of a track."""
    inherited = {role: name for role, name in options.inherited.items() if (role, name) != ("user", "")}
    sieve = Sieve(table, _ROLES, options.columns, inherited)
    layout, size = table.layout, len(table.rows)
    _check_columns(sieve, options)
    times = read_times(sieve, options)
    user = sieve.text("user") if "user" in sieve else pa.repeat(ONE_PERSON, size)
    place = sieve.text("place") if "place" in sieve else pa.repeat("", size)
    if options.one_person and cells.is_empty(user).all():
        user = pa.repeat(ONE_PERSON, size)
    sieve.reject("user", cells.is_empty(user))
    lat, lon = sieve.positions(options.strict, trusted=bool({"lat", "point"} & set(options.columns)))

    nameless = cells.is_empty(place)
    if layout.stays or ("place" not in sieve and not options.strict):
        sieve.drop("no place and no position", nameless & np.isnan(lat))
    else:
        sieve.reject("place", nameless & np.isnan(lat) if later else nameless)
    if layout is layouts.SNAP:
        sieve.drop("the all-zero place id, which means unknown", cells.matches(place, "^0{32,}$"))

    offset = read_offsets(sieve, times)
    if "utc_offset_minutes" in sieve.where.keys() - {*inherited, *options.columns} and not options.strict:
        check_sign(sieve, times, offset, lat, lon)
    rows = {
        "user": user,
        "place": place,
        "time": np.nan_to_num(times.seconds).astype(np.int64),
        "zoned": times.zoned,
        "utc_offset_minutes": np.where(np.isnan(offset) & (times.offset != 0), times.offset, offset),
        "lat": lat,
        "lon": lon,
        "maybe_fix": nameless & (not layout.stays and "end" not in sieve),
        "row": table.rows,
    }
    rows |= {role: sieve.text(role) for role in ("category", "name", "session", "split") if role in sieve}
    guessed = plain(sieve.account.columns.get("name", "")) == "name" and "name" not in options.columns
    if guessed and _names_people(rows):
        del rows["name"], sieve.account.columns["name"]
    part = re.search(r"_(train|val|validation|test)\.csv(\.gz)?$", table.account.source)
    if layout is layouts.GETNEXT and part and "split" not in rows:
        rows["split"] = pa.repeat(_SPLITS[part[1]], size)
    return sieve.finish(rows, options.strict)


def _check_columns(sieve: Sieve, options: Options) -> None:
    names, layout = sieve.table.names, sieve.table.layout
    if layout is layouts.RECBOLE and {"numrepeat", "clicktimes"} & set(map(plain, names)):
        raise sieve.account.error(
            "its revisits were merged into one row for each user and place, so it is not a sequence of "
            "visits. Use the version of the data set that keeps duplicates."
        )
    if "time" not in sieve and "date" not in sieve:
        raise sieve.missing("time")
    if "place" not in sieve and "point" not in sieve and "lat" not in sieve and "lon" not in sieve:
        raise sieve.missing("place")
    if "user" not in sieve and not (options.one_person or layout.one_person):
        unused = sieve.unused()
        track = "place" not in sieve and all(re.fullmatch(_SENSORS, plain(name)) for name in unused)
        stated = {**options.inherited, **options.columns}.get("user") == ""
        if not stated and (options.strict or not track or "id" in map(plain, unused)):
            raise sieve.missing(
                "user",
                "Name it with --column user=NAME, or pass --column user= if all rows are one person's.",
            )
    if layout.note and "place" not in sieve:
        sieve.account.notes.append(layout.note)


def _names_people(rows: Rows) -> bool:
    """Whether a column called just `name` goes with the user and not with the place."""
    named = ~cells.is_empty(rows["name"])
    table = pa.table({role: rows[role] for role in ("user", "place", "name")}).filter(named)

    def settles_name(role: str) -> bool:
        return len(table.group_by([role, "name"]).aggregate([])) == len(table[role].unique())

    return settles_name("user") and not settles_name("place")
