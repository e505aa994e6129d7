"""A table's column of offsets from UTC, or of time zones."""

import numpy as np

from nextplace.data.places import numbered
from nextplace.readers import values
from nextplace.readers.columns.parser import ColumnParser
from nextplace.readers.roles import naming, normalised
from nextplace.readers.times.parsing import Times, offset_minutes
from nextplace.readers.times.zones import zone_named, zone_offsets, zones_at
from nextplace.util.arrays import Bools, Floats

OFFSET = "utc_offset_minutes"
_SAMPLE_ROWS = 200


def read_offsets(parser: ColumnParser, times: Times) -> Floats:
    """Minutes from UTC, or NaN, from a column of offsets or of zones' names."""
    if OFFSET not in parser:
        return np.full(len(parser.good), np.nan, np.float32)
    value, bad = _written_offsets(parser)
    if bad.any():
        text = parser.text(OFFSET)
        named = bad & parser.good & values.matches(text, r"^[A-Za-z]+/[A-Za-z]")
        zone, names = numbered(text.filter(named))
        with parser.naming_source():
            zones = [zone_named(name) for name in names.to_pylist()]
        value[named] = zone_offsets(times.seconds[named].astype(np.int64), times.zoned[named], zone, zones)
        advice = (
            f"Write one like -240, -04:00 or America/New_York, or pass {naming({OFFSET: ''})} to do without."
        )
        parser.tolerate(OFFSET, bad & ~named, advice)
    return value


def _written_offsets(parser: ColumnParser) -> tuple[Floats, Bools]:
    """Minutes from UTC. Unless the column's name gives the unit, the size tells hours and seconds apart."""
    value, bad = values.numbers(parser[OFFSET])
    in_minutes = "minutes" in normalised(parser.audit.columns[OFFSET])
    if bad.any() or (not in_minutes and parser.table.from_text):
        written = (
            r"(?i)^(utc|gmt)?[-+](\d\d?:\d\d|0\d\d\d|1[0-4][034][05])$|^(utc|gmt)[-+]\d\d?$|^(z|utc|gmt)$"
        )
        text = values.rewritten(parser.text(OFFSET), written, lambda each: str(offset_minutes(each)))
        value, bad = values.numbers(text)
    if not in_minutes:
        value = np.where(np.abs(value) <= 14, value * 60, np.where(np.abs(value) > 1080, value / 60, value))
    hours = (np.abs(value) <= 14) & (value != 0)
    bad = bad | hours | (np.abs(value) > 1080) | (np.floor(value) < value)
    return np.where(bad, np.nan, value).astype(np.float32), bad


def check_sign(parser: ColumnParser, times: Times, offset: Floats, lat: Floats, lon: Floats) -> None:
    """Stop at offsets that count west of UTC, as those of JavaScript's getTimezoneOffset do."""
    contrary = np.flatnonzero((offset * lon < 0) & parser.good)
    if 2 * len(contrary) <= (np.abs(offset * lon) > 0).sum():
        return
    rows = contrary[:: 1 + len(contrary) // _SAMPLE_ROWS]
    true = zone_offsets(
        times.seconds[rows].astype(np.int64), times.zoned[rows], *zones_at(lat[rows], lon[rows])
    )
    opposite = rows[true == -offset[rows]]
    if 2 * len(opposite) > len(rows):
        raise parser.audit.error(
            f"the offset {offset[opposite[0]]:g} has the opposite sign to that of the position's time zone. "
            f"Pass {naming({OFFSET: ''})} to go by the positions, or "
            f"{naming({OFFSET: parser.audit.columns[OFFSET]})} if it is right.",
            parser.table.row_numbers[opposite[0]],
        )
