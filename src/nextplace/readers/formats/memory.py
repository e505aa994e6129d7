"""Tables in memory."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nextplace.errors import NextplaceError
from nextplace.readers.audit import TableAudit
from nextplace.readers.formats.table import RawTable, from_arrow, from_columns, from_records


def from_memory(source: Any, name: str) -> RawTable:
    """A table from pandas, GeoPandas, Polars, Arrow, a list of dicts or a dict of columns."""
    audit = TableAudit(name, type(source).__name__)
    if isinstance(source, list | tuple):
        return from_records(source, audit)
    if isinstance(source, np.ndarray):
        source = pd.DataFrame(source)
    if isinstance(source, Mapping):
        try:
            source = pd.DataFrame(dict(source))
        except ValueError:
            return from_records([source], audit)
    if isinstance(source, pd.DataFrame):
        return from_columns(_pandas_columns(source), audit, np.arange(1, len(source) + 1))
    if hasattr(source, "collect"):
        source = source.collect()
    if hasattr(source, "to_arrow"):  # unlike the stream, this avoids string views, which few kernels take
        source = source.to_arrow()
    if not hasattr(source, "__arrow_c_stream__"):
        raise NextplaceError(
            f"Cannot read a {type(source).__name__}. Give a path, a list of dicts, or a pandas, Polars or "
            "Arrow table."
        )
    return from_arrow(pa.table(source), audit)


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
