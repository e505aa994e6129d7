"""Predictions as JSON and GeoJSON."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from nextplace.predictor.answers import records


def feature(record: dict[str, Any]) -> dict[str, Any]:
    """A prediction as a GeoJSON feature. A place with no position has a null geometry (RFC 7946, 3.2)."""
    properties = dict(record)
    lat, lon = properties.pop("lat", None), properties.pop("lon", None)
    geometry = None if lat is None else {"type": "Point", "coordinates": [lon, lat]}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def json_chunks(tables: Iterable[pd.DataFrame], geojson: bool = False) -> Iterator[bytes]:
    """An array of rows or a feature collection, one row to a line."""
    yield b'{"type": "FeatureCollection", "features": [' if geojson else b"["
    separator = "\n"
    for table in tables:
        columns = {
            str(name): np.where(column.isna(), np.array(None), column) for name, column in table.items()
        }
        for kind in ("user", "place"):  # JSON's readers round large integers
            if table[kind].dtype.kind in "iu":
                columns[kind] = table[kind].to_numpy().astype(str)
        if rows := [json.dumps(feature(row) if geojson else row) for row in records(columns)]:
            yield (separator + ",\n".join(rows)).encode()
            separator = ",\n"
    yield b"\n]}\n" if geojson else b"\n]\n"
