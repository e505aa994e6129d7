"""A table as its source gives it, before any cell is interpreted."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from nextplace.readers import layouts
from nextplace.readers.audit import NotATableError, TableAudit
from nextplace.readers.limits import COLUMNS
from nextplace.readers.values import Cells, as_text
from nextplace.util.arrays import Ints

_NOT_SCALAR = (bool, dict, list, tuple, set, np.ndarray)


@dataclass
class RawTable:
    audit: TableAudit
    names: list[str]
    cells: list[Cells]
    row_numbers: Ints  # as the source counts them
    layout: layouts.Layout = layouts.TABLE
    from_text: bool = False  # so numbers and text cannot be told apart
    not_scalar: dict[str, int] = field(default_factory=dict)  # name -> first row with a list or the like
    crs: dict[str, Any] = field(default_factory=dict)  # name -> the reference system of its points
    in_folder: bool = False  # so nobody named it, and it may be no data at all

    def __post_init__(self) -> None:
        if self.layout is layouts.TABLE:
            self.layout = layouts.by_header(self.names)
        self.audit.rows += len(self.row_numbers)


def from_records(
    records: Sequence[Any],
    audit: TableAudit,
    rows: Ints | None = None,
    layout: layouts.Layout = layouts.TABLE,
) -> RawTable:
    """A table from dicts, or from tuples, whose columns are then named 1, 2 and so on."""
    rows = np.arange(1, len(records) + 1) if rows is None else rows
    if all(isinstance(record, tuple | list) for record in records):
        records = [dict(enumerate(record, 1)) for record in records]
    for row, record in zip(rows, records, strict=True):
        if not isinstance(record, Mapping):
            raise audit.error("it should be an object with fields such as user, place and time.", int(row))
    keys = list({key: None for record in records for key in record})
    check_width(len(keys), audit)
    columns = [(key, [record.get(key) for record in records]) for key in keys]
    return from_columns(columns, audit, rows, layout)


def from_columns(
    columns: Sequence[tuple[Any, Any]], audit: TableAudit, rows: Ints, layout: layouts.Layout = layouts.TABLE
) -> RawTable:
    """A table from named Arrow arrays and lists of Python values."""
    names = [str(name).encode(errors="replace").decode() for name, _ in columns]
    table = RawTable(audit, names, [], rows, layout)
    for name, (_, values) in zip(names, columns, strict=True):
        if isinstance(values, list):
            kinds = set(map(type, values)) - {type(None)}
            if any(issubclass(kind, _NOT_SCALAR) for kind in kinds):
                first = next(i for i, value in enumerate(values) if isinstance(value, _NOT_SCALAR))
                table.not_scalar[name] = int(rows[first])
            try:
                values = _as_cells(values, kinds)
            except UnicodeError:
                raise audit.error(f"the field {name!a} holds text that is not valid Unicode.") from None
        table.cells.append(values)
    return table


def from_arrow(table: Any, audit: TableAudit) -> RawTable:
    """A table from Arrow, with what GeoParquet's or GeoArrow's metadata says of its points."""
    raw = RawTable(audit, table.column_names, table.columns, np.arange(1, len(table) + 1))
    try:
        for each in table.schema:
            about = (each.metadata or {}).get(b"ARROW:extension:metadata")
            if getattr(each.type, "extension_name", "").startswith("geoarrow"):
                about = each.type.__arrow_ext_serialize__()
            if about and b"crs" in about:
                raw.crs[each.name] = json.loads(about).get("crs")
        if about := (table.schema.metadata or {}).get(b"geo"):
            geo = json.loads(about)
            raw.crs |= {name: column.get("crs") for name, column in geo["columns"].items()}
            raw.layout = replace(raw.layout, columns={"point": geo["primary_column"], **raw.layout.columns})
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise audit.error("its GeoParquet metadata is damaged. Export it again.") from None
    return raw


def check_width(width: int, audit: TableAudit) -> None:
    if width > COLUMNS:
        reason = f"it has {width:,} columns, and the limit is {COLUMNS}"
        raise NotATableError(audit.source, reason, "Remove the unused ones.")


def _as_cells(values: list[Any], kinds: set[type]) -> Cells:
    """Integers stay integers, since ids are given back in the type that they came in."""
    if kinds and all(kind is int or issubclass(kind, np.integer) for kind in kinds):
        for integer in (pa.int64(), pa.uint64()):
            with suppress(OverflowError, pa.ArrowException):
                return pa.array(values, integer)
    return pa.array(list(map(as_text, values)), pa.string())
