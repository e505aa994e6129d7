"""Files and tables -> Checkins, in one pass: formats/ -> columns/ -> times/ -> gps/."""

from nextplace.readers.api import inspect, parse_later, read, read_later
from nextplace.readers.formats.delimited import unguarded
from nextplace.readers.inspection import Inspection
from nextplace.readers.place_ids import read_place_ids
from nextplace.readers.times.parsing import parse_time, parse_times
from nextplace.readers.times.zones import zone_at, zone_named, zones_at
from nextplace.readers.values import as_id

__all__ = [
    "Inspection",
    "as_id",
    "inspect",
    "parse_later",
    "parse_time",
    "parse_times",
    "read",
    "read_later",
    "read_place_ids",
    "unguarded",
    "zone_at",
    "zone_named",
    "zones_at",
]
