"""One person's export: Swarm, and Google Timeline from Takeout, Android or iOS."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from nextplace.readers.audit import TableAudit
from nextplace.readers.formats.table import RawTable, from_records
from nextplace.readers.layouts import Layout

TIMELINE = "Google Timeline"
_JOURNEY = "a journey, not a visit"

_Visit = dict[str, Any] | str
"""A visit under the standard column names, or the reason that an entry is not one."""


def read_export(document: Any, audit: TableAudit) -> RawTable | None:
    """The visits in a JSON document, if it is an export."""
    swarm = dig(document, "response", "checkins", "items") or dig(document, "items")
    first = dig(document, 0)
    shapes: list[tuple[Any, str, Callable[[Any], _Visit]]] = [
        (dig(document, "timelineObjects"), f"{TIMELINE} (Takeout)", _takeout),
        (dig(document, "semanticSegments"), f"{TIMELINE} (Android)", _device),
        (_is_segment(first) and document, f"{TIMELINE} (iOS)", _device),
        (
            dig(document, "locations", 0, "latitudeE7") and document["locations"],
            "Google location records",
            _fix,
        ),
        ((swarm == [] or _is_swarm(dig(swarm, 0))) and swarm, "Swarm", _swarm),
    ]
    for entries, name, convert in shapes:
        if isinstance(entries, list):
            layout = Layout(name, times="utc", one_person=True, stays=convert is not _fix)
            return _table(list(map(convert, entries)), layout, audit)
    return None


def dig(value: Any, *path: Any) -> Any:
    """The value at a path through objects and arrays, or None."""
    for step in path:
        try:
            value = value[step] if isinstance(value, dict | list) else None
        except (LookupError, TypeError):
            return None
    return value


def _table(records: list[_Visit], layout: Layout, audit: TableAudit) -> RawTable:
    numbers = defaultdict(list)
    for number, record in enumerate(records, 1):
        numbers[record if isinstance(record, str) else ""].append(number)
    rows = np.array(numbers.pop("", []), np.int64)
    for reason, dropped in numbers.items():
        audit.rows += len(dropped)
        audit.drop(reason, np.array(dropped))
    return from_records([records[row - 1] for row in rows], audit, rows, layout)


def _is_segment(entry: Any) -> bool:
    kinds = {"visit", "activity", "timelinePath", "timelineMemory"}
    return bool(dig(entry, "startTime") and kinds & entry.keys())


def _is_swarm(entry: Any) -> bool:
    return bool(dig(entry, "createdAt") and "timeZoneOffset" in entry and "userId" not in entry)


def _swarm(item: Any) -> _Visit:
    venue = dig(item, "venue")
    if not dig(venue, "id"):
        return "a check-in with no venue"
    spot = dig(venue, "location") if dig(venue, "location", "lat") else item
    return {
        "place": venue["id"],
        "time": dig(item, "createdAt"),
        "utc_offset_minutes": dig(item, "timeZoneOffset"),
        "lat": dig(spot, "lat"),
        "lon": dig(spot, "lng"),
        "category": dig(venue, "categories", 0, "name"),
        "name": dig(venue, "name"),
    }


def _takeout(entry: Any) -> _Visit:
    visit = dig(entry, "placeVisit")
    if visit is None:
        return _JOURNEY
    return {
        "place": dig(visit, "location", "placeId"),
        "time": dig(visit, "duration", "startTimestamp") or dig(visit, "duration", "startTimestampMs"),
        "end": dig(visit, "duration", "endTimestamp") or dig(visit, "duration", "endTimestampMs"),
        "lat": _degrees(dig(visit, "location", "latitudeE7") or dig(visit, "centerLatE7")),
        "lon": _degrees(dig(visit, "location", "longitudeE7") or dig(visit, "centerLngE7")),
        "name": dig(visit, "location", "name"),
    }


def _device(segment: Any) -> _Visit:
    visit = dig(segment, "visit")
    if visit is None:
        return _JOURNEY
    if dig(visit, "hierarchyLevel") not in (None, "0"):
        return "a nested visit"
    best = dig(visit, "topCandidate")
    position = dig(best, "placeLocation", "latLng") or dig(best, "placeLocation")
    lat, lon, *_ = *re.findall(r"-?\d+(?:\.\d+)?", str(position)), None, None
    return {
        "place": dig(best, "placeId") or dig(best, "placeID"),
        "time": dig(segment, "startTime"),
        "end": dig(segment, "endTime"),
        "utc_offset_minutes": dig(segment, "startTimeTimezoneUtcOffsetMinutes"),
        "lat": lat,
        "lon": lon,
    }


def _fix(entry: Any) -> _Visit:
    return {
        "time": dig(entry, "timestamp") or dig(entry, "timestampMs"),
        "lat": _degrees(dig(entry, "latitudeE7")),
        "lon": _degrees(dig(entry, "longitudeE7")),
    }


def _degrees(e7: Any) -> Any:
    return int(e7) / 1e7 if re.fullmatch(r"-?\d{1,10}", str(e7)) else e7
