"""Typed rows of check-ins, places or friendships."""

from typing import Any

import numpy as np
import pyarrow as pa

from nextplace.util.arrays import Bools, Ints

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
    whole = pa.concat_tables(map(pa.table, parts), promote_options="permissive")
    return {
        role: column.fill_null("") if column.type == pa.string() else np.asarray(column)
        for role, column in zip(whole.column_names, whole.columns, strict=True)
    }
