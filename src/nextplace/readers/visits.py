"""A table of visits or GPS fixes -> typed rows."""

import re

import numpy as np
import pyarrow as pa

from nextplace.arrays import Floats
from nextplace.readers import cells, layouts
from nextplace.readers.columns import ROLES, plain
from nextplace.readers.options import Options
from nextplace.readers.rows import Rows, Sieve
from nextplace.readers.table import Table
from nextplace.readers.times import ADVICE, Times, joined, offset_minutes, parse_times
from nextplace.readers.zones import offsets, zone_named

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
    times = _times(sieve, options)
    user = sieve.text("user") if "user" in sieve else pa.repeat(ONE_PERSON, size)
    place = sieve.text("place") if "place" in sieve else pa.repeat("", size)
    if options.one_person and cells.is_empty(user).all():
        user = pa.repeat(ONE_PERSON, size)
    sieve.reject("user", cells.is_empty(user))
    lat, lon = sieve.positions(options.strict, trusted="lat" in options.columns)

    nameless = cells.is_empty(place)
    if layout.stays or ("place" not in sieve and not options.strict):
        sieve.drop("no place and no position", nameless & np.isnan(lat))
    else:
        sieve.reject("place", nameless & np.isnan(lat) if later else nameless)
    if layout is layouts.SNAP:
        sieve.drop("the all-zero place id, which means unknown", cells.matches(place, "^0{32,}$"))

    offset = _offsets(sieve) if "utc_offset_minutes" in sieve else np.full(size, np.nan, np.float32)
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
        unused = [name for position, name in enumerate(names) if position not in sieve.where.values()]
        track = "place" not in sieve and all(re.fullmatch(_SENSORS, plain(name)) for name in unused)
        stated = {**options.inherited, **options.columns}.get("user") == ""
        if not stated and (options.strict or not track or "id" in map(plain, unused)):
            raise sieve.missing(
                "user",
                "Name it with --column user=NAME, or pass --column user= if all rows are one person's.",
            )
    if layout.note and "place" not in sieve:
        sieve.account.notes.append(layout.note)


def _times(sieve: Sieve, options: Options) -> Times:
    role = "time" if "time" in sieve else "date"
    column = joined(sieve["date"], sieve["time"]) if "date" in sieve and role == "time" else sieve[role]
    with sieve.naming_source():
        seconds, zoned, offset = parse_times(column, options.day_first)
    readable = ~np.isnan(seconds)
    sieve.reject("time", ~readable, ADVICE, column)

    rule, timezone = sieve.table.layout.times, options.timezone
    if rule == "local":
        zoned = np.zeros(len(zoned), bool)
    if "utc" in plain(sieve.account.columns[role]) or (rule == "utc" and timezone is None):
        timezone = "UTC"
    naive = readable & ~zoned
    told = ["in UTC or with an offset, as written"] if (readable & zoned).any() else []
    if naive.any():
        told.append("without a zone, read as " + ("local clock times" if timezone is None else timezone))
        if not (seconds[naive] % 86_400).any() and naive.sum() > 1:
            sieve.account.notes.append("The dates have no time of day, so each day keeps the file's order.")
        if timezone is not None:
            clock, none = seconds[naive].astype(np.int64), np.zeros(naive.sum(), np.int32)
            seconds[naive] -= 60.0 * offsets(clock, zoned[naive], none, [zone_named(timezone)])
            zoned = zoned | naive
    sieve.account.times = "; some ".join(told)
    return Times(seconds, zoned, offset)


def _offsets(sieve: Sieve) -> Floats:
    """Minutes from UTC. Unless the column's name gives the unit, the size tells hours and seconds apart."""
    role = "utc_offset_minutes"
    value, bad = cells.numbers(sieve[role])
    in_minutes = "minutes" in plain(sieve.account.columns[role])
    if bad.any() or (not in_minutes and sieve.table.from_text):
        spelled = r"(?i)^(utc|gmt)?[-+](\d\d?:\d\d|0\d\d\d|1[0-4][034][05])$|^(utc|gmt)[-+]\d\d?$|^(z|utc)$"
        text = cells.rewritten(sieve.text(role), spelled, lambda each: str(offset_minutes(each)))
        value, bad = cells.numbers(text)
    if not in_minutes:
        value = np.where(np.abs(value) <= 14, value * 60, np.where(np.abs(value) > 1080, value / 60, value))
    hours = (np.abs(value) <= 14) & (value != 0)
    bad = bad | hours | (np.abs(value) > 1080) | (np.floor(value) < value)
    sieve.forgive(role, bad, "Write minutes east of UTC, like -240.")
    return np.where(bad, np.nan, value).astype(np.float32)
