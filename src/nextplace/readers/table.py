"""A table as its source gives it, before any cell is interpreted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nextplace.errors import NextplaceError
from nextplace.readers import layouts
from nextplace.readers.account import Account
from nextplace.readers.cells import Column, as_text
from nextplace.readers.limits import COLUMNS
from nextplace.util.arrays import Ints

_NOT_SCALAR = (bool, dict, list, tuple, set, np.ndarray)


@dataclass
class Table:
    account: Account
    names: list[str]
    cells: list[Column]
    rows: Ints  # each row's number in the source
    layout: layouts.Layout = layouts.TABLE
    from_text: bool = False  # so numbers and text cannot be told apart
    not_scalar: dict[str, int] = field(default_factory=dict)  # name -> first row with a list or the like

    def __post_init__(self) -> None:
        if self.layout is layouts.TABLE:
            self.layout = layouts.by_header(self.names)
        self.account.rows += len(self.rows)


def from_records(
    records: Sequence[Any], account: Account, rows: Ints | None = None, layout: layouts.Layout = layouts.TABLE
) -> Table:
    """A table from dicts, or from tuples, whose columns are then named 1, 2 and so on."""
    rows = np.arange(1, len(records) + 1) if rows is None else rows
    if all(isinstance(record, tuple | list) for record in records):
        records = [dict(enumerate(record, 1)) for record in records]
    for row, record in zip(rows, records, strict=True):
        if not isinstance(record, Mapping):
            raise account.error("it should be an object with fields such as user, place and time.", int(row))
    keys = list({key: None for record in records for key in record})
    check_width(len(keys), account)
    columns = [(key, [record.get(key) for record in records]) for key in keys]
    return from_columns(columns, account, rows, layout)


def from_columns(
    columns: Sequence[tuple[Any, Any]], account: Account, rows: Ints, layout: layouts.Layout = layouts.TABLE
) -> Table:
    """A table from named Arrow arrays and lists of Python values."""
    names = [str(name).encode(errors="replace").decode() for name, _ in columns]
    table = Table(account, names, [], rows, layout)
    for name, (_, values) in zip(names, columns, strict=True):
        if isinstance(values, list):
            if any(issubclass(kind, _NOT_SCALAR) for kind in set(map(type, values))):
                first = next(i for i, value in enumerate(values) if isinstance(value, _NOT_SCALAR))
                table.not_scalar[name] = int(rows[first])
            try:
                values = pa.array(list(map(as_text, values)), pa.string())
            except UnicodeError:
                raise account.error(f"the field {name!a} holds text that is not valid Unicode.") from None
        table.cells.append(values)
    return table


def from_memory(source: Any, name: str) -> Table:
    """A table from pandas, GeoPandas, Polars, Arrow, a list of dicts or a dict of columns."""
    account = Account(name, type(source).__name__)
    if isinstance(source, list | tuple):
        return from_records(source, account)
    if isinstance(source, np.ndarray):
        source = pd.DataFrame(source)
    if isinstance(source, Mapping):
        try:
            source = pd.DataFrame(dict(source))
        except ValueError:
            return from_records([source], account)
    if isinstance(source, pd.DataFrame):
        return from_columns(_pandas_columns(source), account, np.arange(1, len(source) + 1))
    if hasattr(source, "collect"):
        source = source.collect()
    if hasattr(source, "to_arrow"):  # unlike the stream, this avoids string views, which few kernels take
        source = source.to_arrow()
    if not hasattr(source, "__arrow_c_stream__"):
        raise NextplaceError(
            f"Cannot read a {type(source).__name__}. Give a path, a list of dicts, or a pandas, Polars or "
            "Arrow table."
        )
    return from_arrow(pa.table(source), account)


def from_arrow(table: Any, account: Account) -> Table:
    return Table(account, table.column_names, table.columns, np.arange(1, len(table) + 1))


def check_width(width: int, account: Account) -> None:
    if width > COLUMNS:
        raise account.error(f"it has {width:,} columns, and the limit is {COLUMNS}. Remove the unused ones.")


def _pandas_columns(frame: pd.DataFrame) -> list[tuple[Any, Any]]:
    levels: list[Any] = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns: list[tuple[Any, Any]] = [(name, frame.index.get_level_values(name)) for name in levels]
    return [(name, _pandas_cells(values)) for name, values in (*columns, *frame.items())]


def _pandas_cells(values: Any) -> Any:
    if values.dtype.name == "geometry":
        shapes = values.to_crs(4326) if values.crs else values
        return shapes.representative_point().to_wkt(rounding_precision=-1).tolist()
    # Arrow would give mixed Python objects one type, and so times in several zones one zone.
    mixed = values.dtype == object and pd.api.types.infer_dtype(values) != "string"
    try:
        return values.tolist() if mixed else pa.array(values, from_pandas=True)
    except (pa.ArrowException, UnicodeError):
        return values.tolist()
