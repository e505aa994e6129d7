"""One person's export: Swarm, OwnTracks, and Google Timeline from Takeout, Android or iOS."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from nextplace.readers.audit import TableAudit
from nextplace.readers.formats.table import RawTable, from_records
from nextplace.readers.layouts import ONE_PERSON, Layout
from nextplace.util.arrays import Ints

TIMELINE = "Google Timeline"
_JOURNEY = "a journey, not a visit"

_Visit = dict[str, Any] | str
"""A visit under the standard column names, or the reason that an entry is not one."""


# What the start of each kind of export holds, whatever the file is called.
_SIGNS = [
    ("visits", [rb'"(timelineObjects|semanticSegments|rawSignals|userLocationProfile)"\s*:']),
    ("visits", [rb"^\W*\[", rb'"startTime"', rb'"(visit|activity|timelinePath|timelineMemory)"\s*:']),
    ("visits", [rb'"items"\s*:', rb'"createdAt"', rb'"timeZoneOffset"']),
    ("track", [rb'^\W*"locations"\s*:', rb'"(latitudeE7|timestampMs|timestamp)"']),
]
_OWNTRACKS = Layout("OwnTracks", times="utc", one_person=True, track=True)
_FIRST_ENTRIES = 1000


def export_in(head: bytes) -> str | None:
    """Whether a JSON file that begins so is an export of "visits" or of a "track"."""
    head = head.replace(b"\0", b"")  # UTF-16
    return next((kind for kind, signs in _SIGNS if all(re.search(sign, head) for sign in signs)), None)


def read_export(document: Any, audit: TableAudit) -> RawTable | None:
    """The visits or fixes in a JSON document, if it is an export."""

    def having(entries: Any, sign: Callable[[Any], Any]) -> Any:
        return entries if isinstance(entries, list) and any(map(sign, entries[:_FIRST_ENTRIES])) else None

    swarm = dig(document, "response", "checkins", "items") or dig(document, "items")
    fixes = having(dig(document, "locations"), lambda entry: dig(entry, "latitudeE7"))
    shapes: list[tuple[Any, str, Callable[[Any], _Visit]]] = [
        (dig(document, "timelineObjects"), f"{TIMELINE} (Takeout)", _takeout),
        (dig(document, "semanticSegments"), f"{TIMELINE} (Android)", _device),
        (having(document, _is_segment), f"{TIMELINE} (iOS)", _device),
        (fixes, "Google location records", _fix),
        (swarm if swarm == [] else having(swarm, _is_swarm), "Swarm", _swarm),
    ]
    for entries, name, convert in shapes:
        if isinstance(entries, list):
            layout = Layout(
                name, times="utc", one_person=True, stays=convert is not _fix, track=convert is _fix
            )
            return _table(list(map(convert, entries)), layout, audit, np.arange(1, len(entries) + 1))
    for entries in (document, dig(document, "data"), dig(document, "locations"), [document]):
        if isinstance(entries, list) and is_owntracks(entries):
            return owntracks_table(entries, audit, np.arange(1, len(entries) + 1))
    return None


def is_owntracks(entries: list[Any]) -> bool:
    return any(dig(entry, "_type") and dig(entry, "tst") for entry in entries[:_FIRST_ENTRIES])


def owntracks_table(entries: list[Any], audit: TableAudit, rows: Ints) -> RawTable:
    return _table(list(map(_owntracks, entries)), _OWNTRACKS, audit, rows)


def dig(value: Any, *path: Any) -> Any:
    """The value at a path through objects and arrays, or None."""
    for step in path:
        try:
            value = value[step] if isinstance(value, dict | list) else None
        except (LookupError, TypeError):
            return None
    return value


def _table(records: list[_Visit], layout: Layout, audit: TableAudit, rows: Ints) -> RawTable:
    positions = defaultdict(list)
    for position, record in enumerate(records):
        positions[record if isinstance(record, str) else ""].append(position)
    kept = positions.pop("", [])
    for reason, dropped in positions.items():
        audit.rows += len(dropped)
        audit.drop(reason, rows[dropped])
    return from_records([records[position] for position in kept], audit, rows[kept], layout)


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
        "accuracy": dig(entry, "accuracy"),
    }


def _owntracks(message: Any) -> _Visit:
    if dig(message, "_type") != "location":
        return "a message that is not a location"
    topic = str(dig(message, "topic")).split("/")  # owntracks/USER/DEVICE
    user = dig(message, "username") or (topic[1] if len(topic) == 3 else None)
    fix = {"time": "tst", "lat": "lat", "lon": "lon", "accuracy": "acc"}
    return {role: dig(message, key) for role, key in fix.items()} | {"user": user or ONE_PERSON}


def _degrees(e7: Any) -> Any:
    """Some exports write a negative number as if it had no sign, which adds 2**32."""
    if not re.fullmatch(r"-?\d{1,10}", str(e7)):
        return e7
    return (int(e7) - 2**32 * (int(e7) >= 2**31)) / 1e7
