"""Predictions as JSON and GeoJSON."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nextplace.predictor.answers import records


def feature(record: dict[str, Any]) -> dict[str, Any]:
    """A prediction as a GeoJSON feature. A place with no position has a null geometry (RFC 7946, 3.2)."""
    properties = dict(record)
    lat, lon = properties.pop("lat", None), properties.pop("lon", None)
    geometry = None if lat is None else {"type": "Point", "coordinates": [lon, lat]}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _values(name: str, column: "pd.Series[Any]") -> NDArray[Any]:
    if name in ("user", "place") and column.dtype.kind in "iu":  # JSON's readers round large integers
        return column.to_numpy().astype(str)
    return column.to_numpy() if column.dtype.kind == "M" else np.where(column.isna(), np.array(None), column)


def json_chunks(tables: Iterable[pd.DataFrame], geojson: bool = False) -> Iterator[bytes]:
    """An array of rows or a feature collection, one row to a line."""
    yield b'{"type": "FeatureCollection", "features": [' if geojson else b"["
    separator = "\n"
    for table in tables:
        columns = {str(name): _values(str(name), column) for name, column in table.items()}
        if rows := [json.dumps(feature(row) if geojson else row) for row in records(columns)]:
            yield (separator + ",\n".join(rows)).encode()
            separator = ",\n"
    yield b"\n]}\n" if geojson else b"\n]\n"
