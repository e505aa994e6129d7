"""Typed rows of check-ins, places or friendships."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from nextplace.data.places import Places
from nextplace.util.arrays import UNKNOWN, Bools, Ints

Rows = dict[str, Any]
"""Columns by role: text in Arrow arrays, with "" for none, and numbers in NumPy's, with NaN for none."""

VISIT, FIX, UNSTATED = range(3)
"""A row's `kind`: what its source says that it is, or that it gives a position and does not say."""


def taken(rows: Rows, which: Bools | Ints) -> Rows:
    which = np.flatnonzero(which) if which.dtype == bool else which
    return {role: column.take(which) for role, column in rows.items()}


def concatenated(parts: list[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    return rows_of(map(pa.table, parts))


def place_facts(places: Places) -> Rows:
    """Places as the rows of a place list."""
    texts = {
        "place": places.ids,
        "category": places.category_names(np.arange(len(places))),
        "name": places.name,
    }
    closed = np.where(places.closed == UNKNOWN, np.nan, places.closed)
    numbers = {"lat": places.lat, "lon": places.lon, "closed": closed}
    return {role: pa.array(column, pa.string()) for role, column in texts.items()} | numbers


def rows_of(tables: Iterable[Any]) -> Rows:
    """Arrow tables end to end. Where one lacks a column, its cells are empty."""
    whole = pa.concat_tables(tables, promote_options="permissive")
    return {
        role: column.fill_null("") if column.type == pa.string() else np.asarray(column)
        for role, column in zip(whole.column_names, whole.columns, strict=True)
    }
