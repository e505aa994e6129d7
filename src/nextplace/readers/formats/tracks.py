"""The files of GPS loggers: GPX, GeoLife and OwnTracks."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextplace.readers.audit import NotATableError, TableAudit
from nextplace.readers.formats.delimited import parse_rows
from nextplace.readers.formats.files import InputFile
from nextplace.readers.formats.header import Header
from nextplace.readers.formats.json_files import read_lines
from nextplace.readers.formats.table import RawTable, from_columns
from nextplace.readers.layouts import Layout
from nextplace.util.terminal import printable

_GPX_TRACK = Layout("GPX track", times="utc", one_person=True, track=True)
_GPX_WAYPOINTS = Layout("GPX waypoints", times="utc", one_person=True, stays=True)
_GEOLIFE = Header(
    (0, 0),
    6,
    ["lat", "lon", "zero", "altitude", "days", "date", "time"],
    Layout("GeoLife", one_person=True, track=True),
)
_RECORDER_PREFIX = rb"(?<![^\r\n])\d{4}-[-\d]+T[:\d]+Z\t[^\t\r\n]*\t(?=\{)"


def read_track(text: bytes, file: InputFile) -> RawTable | None:
    """The table in a logger's file, if it is one."""
    if re.match(rb"\s*<", text) and re.search(rb"<gpx[\s>]", text[:4096]):
        return _gpx(text, TableAudit(file.name, "GPX"))
    if text.startswith(b"Geolife trajectory"):
        table = _geolife(text, TableAudit(file.name, "text with commas"))
        return _with_user(table, r"(?i)/([^/]+)/Trajectory/[^/]+$", file.path)
    if re.search(_RECORDER_PREFIX + rb'.*"_type"', text[:4096]):
        table = read_lines(re.sub(_RECORDER_PREFIX, b"", text), TableAudit(file.name, "OwnTracks Recorder"))
        return _with_user(table, r"(?:/rec|^)/([^/]+)/[^/]+/\d{4}-\d\d\.rec(?:\.gz)?$", file.path)
    return None


def _gpx(text: bytes, audit: TableAudit) -> RawTable:
    """Its track points; or if it has none, its waypoints, each of which is a visit."""
    import gpxpy
    from gpxpy.gpx import GPXException

    if b"<!ENTITY" in text:
        raise audit.error("it declares XML entities, which GPX does not use. Export it again.")
    try:
        gpx = gpxpy.parse(text.lstrip().decode())
    except (GPXException, ValueError, RecursionError) as error:
        raise audit.error(f"it is not valid GPX: {printable(error)[:200]}.") from None
    segments = [part.points for track in gpx.tracks for part in track.segments]
    recorded = [points for points in segments if any(point.time for point in points)]
    fixes: list[Any] = [point for points in recorded for point in points]
    points = fixes or gpx.waypoints
    if not any(point.time for point in points):
        raise NotATableError(audit.source, "it has no track point or waypoint with a time")
    if planned := sum(map(len, segments)) - len(fixes):
        audit.notes.append(f"Segments with no times are not read (points: {planned:,}).")
    if fixes and gpx.waypoints:
        audit.notes.append("Its waypoints are not read, since it has a track.")
    columns = {
        "time": [point.time and point.time.isoformat() for point in points],
        "lat": pa.array([point.latitude for point in points], pa.float64()),
        "lon": pa.array([point.longitude for point in points], pa.float64()),
    } | ({} if fixes else {"name": [point.name for point in points]})
    rows = np.arange(1, len(points) + 1)
    return from_columns(list(columns.items()), audit, rows, _GPX_TRACK if fixes else _GPX_WAYPOINTS)


def _geolife(text: bytes, audit: TableAudit) -> RawTable:
    body = b"".join(text.splitlines(keepends=True)[_GEOLIFE.start :])
    cells, rows = parse_rows(body, _GEOLIFE, ",", False, audit)
    cells[-1] = pc.binary_join_element_wise(cells[-1], "Z", "")  # so that no option can give it another zone
    return RawTable(audit, list(_GEOLIFE.names), cells, rows, _GEOLIFE.layout, from_text=True)


def _with_user(table: RawTable, pattern: str, path: str) -> RawTable:
    """The table with the user that its folder is named for, if it lies where the logger puts it."""
    if table.names and (found := re.search(pattern, path)):
        columns = dict(zip(table.names, table.cells, strict=True))
        columns["user"] = pa.repeat(printable(found[1]), len(table.row_numbers))
        table.names, table.cells = list(columns), list(columns.values())
    return table
