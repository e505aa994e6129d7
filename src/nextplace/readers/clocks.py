"""What a table's columns say of each row's time and of its offset from UTC."""

import re

import numpy as np
import pyarrow.compute as pc

from nextplace.data.places import numbered
from nextplace.readers import cells
from nextplace.readers.account import argument, shown
from nextplace.readers.binary import WORKBOOK
from nextplace.readers.columns import plain
from nextplace.readers.options import Options
from nextplace.readers.sieve import Sieve
from nextplace.readers.times import ADVICE, Times, joined, offset_minutes, parse_times
from nextplace.readers.zones import offsets, zone_named, zones_at
from nextplace.util.arrays import Bools, Floats

_OFFSET = "utc_offset_minutes"
_TIME_OF_DAY = r"hours?|hr|hourofday|clock|.*timeofday|(visit|event|start|entry|arrival)(hour|time)"
_SAMPLE_ROWS = 200


def read_times(sieve: Sieve, options: Options) -> Times:
    role = "time" if "time" in sieve else "date"
    column = joined(sieve["date"], sieve["time"]) if "date" in sieve and role == "time" else sieve[role]
    with sieve.naming_source():
        seconds, zoned, offset = parse_times(column, options.day_first)
    readable = ~np.isnan(seconds)
    sieve.reject("time", ~readable, ADVICE, column)
    if sieve.account.format == WORKBOOK:
        _check_half_converted(sieve, cells.texts(column))

    rule, timezone = sieve.table.layout.times, options.timezone
    if rule == "local":
        zoned = np.zeros(len(zoned), bool)
    timezone = _zone_in(sieve.account.columns[role]) or timezone or ("UTC" if rule == "utc" else None)
    naive = readable & ~zoned
    told = ["in UTC or with an offset, as written"] if (readable & zoned).any() else []
    if naive.any():
        told.append("without a zone, read as " + ("local clock times" if timezone is None else timezone))
        if not (seconds[naive] % 86_400).any() and naive.sum() > 1:
            _check_time_of_day(sieve, options)
            sieve.account.notes.append("The dates have no time of day, so each day keeps the file's order.")
        if timezone is not None:
            clock, none = seconds[naive].astype(np.int64), np.zeros(naive.sum(), np.int32)
            seconds[naive] -= 60.0 * offsets(clock, zoned[naive], none, [zone_named(timezone)])
            zoned = zoned | naive
    sieve.account.times = "; some ".join(told)
    return Times(seconds, zoned, offset)


def read_offsets(sieve: Sieve, times: Times) -> Floats:
    """Minutes from UTC, or NaN, from a column of offsets or of zones' names."""
    if _OFFSET not in sieve:
        return np.full(len(sieve.good), np.nan, np.float32)
    value, bad = _written_offsets(sieve)
    if bad.any():
        text = sieve.text(_OFFSET)
        named = bad & sieve.good & cells.matches(text, r"^[A-Za-z]+/[A-Za-z]")
        zone, names = numbered(text.filter(named))
        with sieve.naming_source():
            zones = [zone_named(name) for name in names.to_pylist()]
        value[named] = offsets(times.seconds[named].astype(np.int64), times.zoned[named], zone, zones)
        advice = (
            f"Write one like -240, -04:00 or America/New_York, or pass --column {_OFFSET}= to do without."
        )
        sieve.forgive(_OFFSET, bad & ~named, advice)
    return value


def _written_offsets(sieve: Sieve) -> tuple[Floats, Bools]:
    """Minutes from UTC. Unless the column's name gives the unit, the size tells hours and seconds apart."""
    value, bad = cells.numbers(sieve[_OFFSET])
    in_minutes = "minutes" in plain(sieve.account.columns[_OFFSET])
    if bad.any() or (not in_minutes and sieve.table.from_text):
        spelled = (
            r"(?i)^(utc|gmt)?[-+](\d\d?:\d\d|0\d\d\d|1[0-4][034][05])$|^(utc|gmt)[-+]\d\d?$|^(z|utc|gmt)$"
        )
        text = cells.rewritten(sieve.text(_OFFSET), spelled, lambda each: str(offset_minutes(each)))
        value, bad = cells.numbers(text)
    if not in_minutes:
        value = np.where(np.abs(value) <= 14, value * 60, np.where(np.abs(value) > 1080, value / 60, value))
    hours = (np.abs(value) <= 14) & (value != 0)
    bad = bad | hours | (np.abs(value) > 1080) | (np.floor(value) < value)
    return np.where(bad, np.nan, value).astype(np.float32), bad


def check_sign(sieve: Sieve, times: Times, offset: Floats, lat: Floats, lon: Floats) -> None:
    """Stop at offsets that count west of UTC, as those of JavaScript's getTimezoneOffset do."""
    contrary = np.flatnonzero((offset * lon < 0) & sieve.good)
    if 2 * len(contrary) <= (np.abs(offset * lon) > 0).sum():
        return
    rows = contrary[:: 1 + len(contrary) // _SAMPLE_ROWS]
    true = offsets(times.seconds[rows].astype(np.int64), times.zoned[rows], *zones_at(lat[rows], lon[rows]))
    opposite = rows[true == -offset[rows]]
    if 2 * len(opposite) > len(rows):
        raise sieve.account.error(
            f"the offset {offset[opposite[0]]:g} has the opposite sign to that of the position's time zone. "
            f"Pass --column {_OFFSET}= to go by the positions, or "
            f"--column {_OFFSET}={argument(sieve.account.columns[_OFFSET])} if it is right.",
            sieve.table.rows[opposite[0]],
        )


def _zone_in(name: str) -> str | None:
    """The zone that a column's name states, as `utcTimestamp` and `Time (GMT+8)` do."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    found = re.search(r"(?:(?<![a-z])|(?<=time)|(?<=stamp))(?:utc|gmt) ?([-+]\d\d?(?::?\d\d)?)?", words)
    return (found[1] or "UTC") if found else None


def _check_time_of_day(sieve: Sieve, options: Options) -> None:
    """Stop if dates are all that was read, while an unused column seems to hold the time of day."""
    if "time" in sieve or "time" in {**options.inherited, **options.columns}:
        return
    for name in sieve.unused():
        if re.fullmatch(_TIME_OF_DAY, plain(name)):
            raise sieve.account.error(
                f"the dates have no time of day. Pass --column time={argument(name)} if that column has it, "
                "or --column time= if none does."
            )


def _check_half_converted(sieve: Sieve, text: cells.Column) -> None:
    """A spreadsheet that expects the other order swaps day and month where it can, and leaves the rest."""
    left = cells.matches(text, r"^\d\d?[-/.]\d\d?[-/.]\d\d")
    impossible = cells.matches(text, r"^(\d\d?[-/.])?(1[3-9]|[23]\d)[-/.]")
    converted = pc.utf8_slice_codeunits(text.filter(cells.matches(text, r"^\d{4}-\d\d-\d\d")), 0, 10)
    dates = [date.split("-") for date in pc.unique(converted).to_pylist()]
    swappable = all(int(day) <= 12 for *_, day in dates) and len({month for _, month, _ in dates}) > 1
    if left.any() and impossible[left].all() and swappable:
        raise sieve.account.error(
            f"dates such as {shown(text[int(left.argmax())])} are text and the others are not, so the "
            "spreadsheet seems to have swapped day and month in those. Read the file that it was made from.",
            sieve.table.rows[left.argmax()],
        )
