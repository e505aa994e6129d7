"""A table's columns of dates and times."""

import re
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextplace.errors import NextplaceError
from nextplace.readers import values
from nextplace.readers.audit import shown
from nextplace.readers.columns.parser import ColumnParser
from nextplace.readers.formats.workbook import WORKBOOK
from nextplace.readers.options import ReadOptions
from nextplace.readers.roles import naming, normalised
from nextplace.readers.rows import Rows
from nextplace.readers.times.offsets import OFFSET, check_sign, read_offsets
from nextplace.readers.times.parsing import Times, advice, joined, parse_times
from nextplace.readers.times.zones import zone_named, zone_offsets
from nextplace.readers.values import Cells
from nextplace.util.arrays import Bools

_TIME_OF_DAY = r"hours?|hr|hourofday|clock|.*timeofday|(visit|event|start|entry|arrival)(hour|time)"
_YEAR_2000 = 946_684_800


def read_times(parser: ColumnParser, rows: Rows, options: ReadOptions) -> Rows:
    """The table's good rows, with `time` and any `end`: in UTC where `zoned`, else on the local clock."""
    times = _starts(parser, options)
    offset = read_offsets(parser, times)
    if OFFSET in parser.where.keys() - {*options.inherited, *options.columns} and not options.strict:
        check_sign(parser, times, offset, rows["lat"], rows["lon"])
    seconds = np.nan_to_num(times.seconds)
    whole = np.floor(seconds)
    rows = rows | {
        "time": whole.astype(np.int64),
        "zoned": times.zoned,
        OFFSET: np.where(np.isnan(offset) & (times.offset != 0), times.offset, offset),
    }
    if (seconds != whole).any():
        rows["fraction"] = (seconds - whole).astype(np.float32)
    if "end" in parser:
        rows |= _ends(parser, times.day_first, options)
    return parser.finish(rows, options.strict)


def _starts(parser: ColumnParser, options: ReadOptions) -> Times:
    role = "time" if "time" in parser else "date"
    cells = _dated(parser, role)
    with parser.naming_source():
        times = parse_times(cells, options.day_first, _holds_dates(parser, role))
    readable = ~np.isnan(times.seconds)
    parser.reject("time", ~readable, partial(_advice, parser), cells)
    if not options.strict and readable.any() and times.seconds[readable].max() < _YEAR_2000:
        _check_not_counted(parser, role, values.texts(cells.filter(readable)))
    if parser.audit.format == WORKBOOK:
        _check_half_converted(parser, values.texts(cells))

    timezone = _zone_of(parser, role, options)
    naive = readable & ~_zoned(parser, times)
    told = ["in UTC or with an offset, as written"] if (readable & ~naive).any() else []
    if naive.any():
        told.append("without a zone, read as " + ("local clock times" if timezone is None else timezone))
        if not (times.seconds[naive] % 86_400).any() and naive.sum() > 1:
            _check_time_of_day(parser, options)
            parser.audit.notes.append("The dates have no time of day, so each day keeps the file's order.")
    parser.audit.times = "; some ".join(told)
    return _in_zone(times, naive, timezone)


def _ends(parser: ColumnParser, day_first: bool | None, options: ReadOptions) -> Rows:
    """A visit is of use without its end, so an end that cannot be read is only counted."""
    try:
        cells = _dated(parser, "end")
        ends = parse_times(cells, day_first, _holds_dates(parser, "end"))
    except (NextplaceError, pa.ArrowException):
        parser.keep("unreadable end", parser.good)
        return {}
    unknown = np.isnan(ends.seconds)
    if unknown.any():
        parser.keep("unreadable end", unknown & ~values.is_empty(parser.text("end")))
    timezone = _zone_of(parser, "end", options) or _zone_in(parser.audit.columns.get("time", ""))
    ends = _in_zone(ends, ~unknown & ~_zoned(parser, ends), timezone)
    return {"end": np.floor(ends.seconds), "end_zoned": ends.zoned.astype(np.float32)}


def _advice(parser: ColumnParser, text: str) -> str:
    if "date" in parser or not re.fullmatch(r"[3-5]\d{4}", text):
        return advice(text)
    cure = naming({"date": parser.audit.columns["time"]})
    return f"{advice(text)} If these are a spreadsheet's day numbers, pass {cure}."


def _holds_dates(parser: ColumnParser, role: str) -> bool:
    name = normalised(parser.audit.columns[role])
    return (role == "date" and name != "day") or bool(re.search(r"(?<!up)date(?!time)", name))


def _dated(parser: ColumnParser, role: str) -> Cells:
    return joined(parser["date"], parser[role]) if "date" in parser and role != "date" else parser[role]


def _zoned(parser: ColumnParser, times: Times) -> Bools:
    return times.zoned & (parser.table.layout.times != "local")


def _zone_of(parser: ColumnParser, role: str, options: ReadOptions) -> str | None:
    """The zone of this column's times where they name none, or None for local clock times."""
    by_layout = "UTC" if parser.table.layout.times == "utc" else None
    return _zone_in(parser.audit.columns[role]) or options.timezone or by_layout


def _in_zone(times: Times, naive: Bools, timezone: str | None) -> Times:
    if timezone is None:
        return times._replace(zoned=times.zoned & ~naive)
    if naive.any():
        clock, zone = times.seconds[naive].astype(np.int64), np.zeros(naive.sum(), np.int32)
        times.seconds[naive] -= 60.0 * zone_offsets(clock, zone > 0, zone, [zone_named(timezone)])
    return times._replace(zoned=times.zoned | naive)


def _zone_in(name: str) -> str | None:
    """The zone that a column's name states, as `utcTimestamp` and `Time (GMT+8)` do."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    found = re.search(r"(?:(?<![a-z])|(?<=time)|(?<=stamp))(?:utc|gmt) ?([-+]\d\d?(?::?\d\d)?)?", words)
    return (found[1] or "UTC") if found else None


def _check_not_counted(parser: ColumnParser, role: str, text: Cells) -> None:
    """Counts from another start, such as Apple's 2001 or a trial's first day, would land before 2000."""
    name = parser.audit.columns[role]
    counts = values.matches(text, r"^\d{9,}(\.\d+)?$") & ~values.matches(text, r"^19\d{8}(\d\d){0,2}$")
    if counts.all() and not re.search("epoch|unix", normalised(name)):
        raise parser.audit.error(
            f"the column {shown(name)} may not count from 1970, since numbers such as {text[0]} would "
            "all be times before 2000. If that is right, call the column epoch; if not, write them as dates."
        )


def _check_time_of_day(parser: ColumnParser, options: ReadOptions) -> None:
    """Stop if dates are all that was read, while an unused column seems to hold the time of day."""
    if "time" in parser or "time" in {**options.inherited, **options.columns}:
        return
    for name in parser.unused():
        if re.fullmatch(_TIME_OF_DAY, normalised(name)):
            raise parser.audit.error(
                f"the dates have no time of day. Pass {naming({'time': name})} if that column has it, "
                f"or {naming({'time': ''})} if none does."
            )


def _check_half_converted(parser: ColumnParser, text: Cells) -> None:
    """A spreadsheet that expects the other order swaps day and month where it can, and leaves the rest."""
    left = values.matches(text, r"^\d\d?[-/.]\d\d?[-/.]\d\d")
    impossible = values.matches(text, r"^(\d\d?[-/.])?(1[3-9]|[23]\d)[-/.]")
    converted = pc.utf8_slice_codeunits(text.filter(values.matches(text, r"^\d{4}-\d\d-\d\d")), 0, 10)
    dates = [date.split("-") for date in pc.unique(converted).to_pylist()]
    swappable = all(int(day) <= 12 for *_, day in dates) and len({month for _, month, _ in dates}) > 1
    if left.any() and impossible[left].all() and swappable:
        raise parser.audit.error(
            f"dates such as {shown(text[int(left.argmax())])} are text and the others are not, so the "
            "spreadsheet seems to have swapped day and month in those. Read the file that it was made from.",
            parser.table.row_numbers[left.argmax()],
        )
