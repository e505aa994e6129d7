"""JSON: lines of records, arrays of them, GeoJSON and scikit-mobility's files."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from nextplace.data.projections import crs_of
from nextplace.readers.audit import NotATableError, TableAudit
from nextplace.readers.formats.exports import dig, is_owntracks, owntracks_table, read_export
from nextplace.readers.formats.table import RawTable, check_width, from_records
from nextplace.readers.layouts import TABLE
from nextplace.readers.limits import FAULTY_SHARE, JSON_DEPTH
from nextplace.readers.roles import candidates, recognised

LINE_SUFFIXES = (".jsonl", ".ndjson")
_BATCH_LINES = 50_000
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}\n'))

# Numbers stay as they are written, since a long id would lose digits as a float.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)


def read_json(data: bytes, source: str, suffix: str) -> RawTable:
    audit = TableAudit(source, "JSON")
    first, _, rest = data.lstrip()[:1_000_000].replace(b"\r", b"\n").partition(b"\n")
    one_a_line = first.rstrip().endswith(b"}") and rest.lstrip().startswith(b"{")
    if not first.startswith(b"[") and (one_a_line or suffix in LINE_SUFFIXES):
        audit.format = "JSON Lines"
        table = read_lines(data, audit)
    else:
        table = _document(_decoded(data, audit), audit)
    table.from_text = True
    return table


def _decoded(data: bytes, audit: TableAudit) -> Any:
    _check_depth(data, audit, by_line=False)
    try:
        return _DECODER.decode(data.decode())
    except json.JSONDecodeError as error:
        raise audit.error(f"it is not valid JSON at line {error.lineno}: {error.msg}.") from None


def _document(document: Any, audit: TableAudit) -> RawTable:
    if export := read_export(document, audit):
        return export
    if isinstance(document, list) and len(document) == 4 and "TrajDataFrame" in str(document[0])[:100]:
        table = _document(_decoded(str(document[1]).encode(errors="replace"), audit), audit)
        table.layout = replace(table.layout, times="local")  # it saves clock times as if they were UTC
        return table
    records = document
    if isinstance(dig(document, "features"), list):
        records = [{**each, "type": "Feature"} for each in document["features"] if isinstance(each, dict)]
        _check_points(records, audit)
    elif isinstance(dig(document, "columns"), list) and isinstance(dig(document, "data"), list):
        names = list(map(str, document["columns"]))
        records = [
            dict(zip(names, row, strict=False)) if isinstance(row, list) else row for row in document["data"]
        ]
    elif _is_by_column(document):
        index = next(iter(document.values()))
        records = [{name: column[row] for name, column in document.items()} for row in index]
    elif isinstance(document, dict) and not _is_feature(document):
        lists = [value for value in document.values() if isinstance(dig(value, 0), dict)]
        records = lists[0] if len(lists) == 1 else [document]
    records = [records] if isinstance(records, dict) else records
    if not isinstance(records, list) or (
        records and not any(isinstance(each, dict | list) for each in records)
    ):
        raise NotATableError(audit.source, "it should hold objects with fields such as user, place and time")
    table = from_records([_record(each) if isinstance(each, dict) else each for each in records], audit)
    if dig(document, "crs"):  # from GeoJSON's first specification; the current one allows only WGS 84
        table.crs["point"] = crs_of(document)
    return table


def _is_feature(record: Any) -> bool:
    return bool(dig(record, "type") == "Feature" and ("geometry" in record or "properties" in record))


def _check_points(features: list[Any], audit: TableAudit) -> None:
    shapes = sum(dig(feature, "geometry", "type") not in (None, "Point") for feature in features)
    described = dig(features, 0, "properties")
    if shapes > FAULTY_SHARE * len(features) and "lat" not in candidates(list(_flat(described))):
        raise NotATableError(
            audit.source, "it holds lines or areas, not points", "Give a point for each row."
        )


def _record(record: dict[str, Any]) -> dict[str, Any]:
    """An object as a row of a table."""
    if not _is_feature(record):
        return _flat(record)
    row = _flat(record.get("properties")) | {"point": _point(dig(record, "geometry", "coordinates"))}
    return row | ({"feature.id": record["id"]} if "id" in record else {})


def _is_by_column(document: Any) -> bool:
    """Whether it is what pandas' `to_json` writes by default: `{"user": {"0": "a", "1": "b"}, ...}`."""
    columns = list(document.values()) if isinstance(document, dict) and recognised(document) > 1 else []
    return bool(columns) and all(
        isinstance(each, dict) and each.keys() == columns[0].keys() for each in columns
    )


def read_lines(data: bytes, audit: TableAudit) -> RawTable:
    """JSON Lines."""
    _check_depth(data, audit, by_line=True)
    records = _records(data, audit)
    parts: list[RawTable] = []
    layout = None
    while batch := dict(islice(records, _BATCH_LINES)):  # so that few rows at a time are Python objects
        entries, numbers = list(batch.values()), np.array(list(batch))
        if layout or (not parts and is_owntracks(entries)):
            parts.append(owntracks_table(entries, audit, numbers))
            layout = parts[-1].layout
        else:
            parts.append(from_records(entries, audit, numbers))
    if not parts:
        audit.check_limit(strict=True)
        raise NotATableError(audit.source, "it is empty")
    whole = pa.concat_tables([pa.table(part.cells, part.names) for part in parts], promote_options="default")
    check_width(whole.num_columns, audit)
    rows = np.concatenate([part.row_numbers for part in parts])
    audit.rows -= len(rows)
    not_scalar = {name: row for part in parts[::-1] for name, row in part.not_scalar.items()}
    return RawTable(audit, whole.column_names, whole.columns, rows, layout or TABLE, True, not_scalar)


def _records(data: bytes, audit: TableAudit) -> Iterator[tuple[int, dict[str, Any]]]:
    broken = []
    for number, line in enumerate(data.splitlines(), 1):
        try:
            record = _DECODER.decode(line.rstrip(b" \t,").decode()) if line.strip() else {}
        except json.JSONDecodeError:
            record = None
        if not isinstance(record, dict):
            broken.append(number)
        elif record:
            yield number, _record(record)
    audit.rows += len(broken)
    audit.drop("not a JSON object", np.array(broken))
    audit.blame(np.array(broken), "it is not a valid JSON object.")


def _flat(record: Any) -> dict[str, Any]:
    """A record with `{"venue": {"id": 1}}` as `{"venue.id": 1}`."""
    flat: dict[str, Any] = {}
    for key, value in record.items() if isinstance(record, dict) else ():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": each for inner, each in _flat(value).items()}
        else:
            flat[key] = _point(value) if key == "coordinates" else value
    return flat


def _point(coordinates: Any) -> Any:
    return f"[{', '.join(map(str, coordinates))}]" if isinstance(coordinates, list) else coordinates


def _check_depth(data: bytes, audit: TableAudit, by_line: bool) -> None:
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in data else data
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), np.uint8)

    def running(steps: Any) -> Any:
        """The sum so far; or in this line, so that one broken line does not spoil the next."""
        total = np.cumsum(steps, dtype=np.int32)
        if by_line:
            ends = np.flatnonzero(marks == ord("\n"))
            total -= np.repeat(np.append(0, total[ends]), np.diff(ends, prepend=0, append=len(marks)))
        return total

    outside = running(marks == ord('"')) % 2 == 0
    steps = np.isin(marks, list(b"[{")).astype(np.int8) - np.isin(marks, list(b"]}"))
    if running(steps * outside).max(initial=0) > JSON_DEPTH:
        raise audit.error(f"its JSON is nested more than {JSON_DEPTH} deep, which is the limit.")
