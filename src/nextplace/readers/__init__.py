"""Files and tables -> Checkins."""

from nextplace.readers.api import inspect, read, read_later, read_place_ids
from nextplace.readers.cells import as_id
from nextplace.readers.delimited import unguarded
from nextplace.readers.inspection import Inspection
from nextplace.readers.times import parse_time
from nextplace.readers.zones import zone_at, zone_named, zones_at

__all__ = [
    "Inspection",
    "as_id",
    "inspect",
    "parse_time",
    "read",
    "read_later",
    "read_place_ids",
    "unguarded",
    "zone_at",
    "zone_named",
    "zones_at",
]
