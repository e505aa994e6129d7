"""The table of places: what is known of each, and since when."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nextplace.util.arrays import UNKNOWN, Bools, Floats, Ints, Texts, renumbering

Columns = Mapping[str, Any]
"""Equally long columns by name: a data frame, or a dict of arrays."""

ALWAYS = -(1 << 33)
NEVER = (1 << 33) - 1
"""Times, in seconds, before and after any check-in."""

POSITION, CATEGORY, NAME = range(3)


@dataclass(frozen=True, eq=False)
class Places:
    """Places by code. A fact comes from the place list, else from the first check-in that gives it."""

    ids: Texts
    lat: Floats  # NaN where unknown, like lon
    lon: Floats
    category: Ints  # a code into `categories`, or UNKNOWN
    categories: Texts
    name: Texts  # "" where unknown
    listed: Bools  # in the place list, so it exists before its first check-in
    since: Ints  # [places, 3]: when its POSITION, CATEGORY and NAME were given; ALWAYS if by a list
    closed: Ints  # int8: 1 or 0 where a list has said whether it is closed, else UNKNOWN

    def __len__(self) -> int:
        return len(self.ids)

    @classmethod
    def describe(cls, ids: Texts, place: Ints, time: Ints, rows: Columns, order: Ints) -> Self:
        """Gather facts from `rows`, which are about `place` and which `order` sorts by `time`."""
        since = np.full((len(ids), 3), NEVER, np.int64)

        def earliest(fact: int, given: Bools) -> tuple[Ints, Ints]:
            latest_first = order[given[order]][::-1]
            row = np.full(len(ids), UNKNOWN)
            row[place[latest_first]] = latest_first  # with repeated indices, the last assignment stands
            known = np.flatnonzero(row != UNKNOWN)
            since[known, fact] = time[row[known]]
            return known, row[known]

        def texts(column: str, fact: int) -> Texts:
            values = np.full(len(ids), "", object)
            if column in rows:
                code, distinct, _ = _factorized(rows[column])
                known, row = earliest(fact, np.append(distinct != "", False)[code])
                values[known] = distinct[code[row]]
            return values

        lat, lon = np.full((2, len(ids)), np.nan)
        if "lat" in rows and "lon" in rows:
            row_lat, row_lon = (np.asarray(rows[axis], np.float64) for axis in ("lat", "lon"))
            known, row = earliest(POSITION, is_position(row_lat, row_lon))
            lat[known], lon[known] = row_lat[row], row_lon[row]
        category, categories = coded(texts("category", CATEGORY))
        listed, closed = np.zeros(len(ids), bool), np.full(len(ids), UNKNOWN, np.int8)
        return cls(ids, lat, lon, category, categories, texts("name", NAME), listed, since, closed)

    def subset(self, kept: Bools | Ints) -> Self:
        """Only these places and their categories, renumbered."""
        used = np.isin(np.arange(len(self.categories)), self.category[kept])
        return replace(
            self,
            ids=self.ids[kept],
            lat=self.lat[kept],
            lon=self.lon[kept],
            category=renumbering(used)[self.category[kept]],
            categories=self.categories[used],
            name=self.name[kept],
            listed=self.listed[kept],
            since=self.since[kept],
            closed=self.closed[kept],
        )

    def without(self, hidden: Bools) -> Self:
        """The same places, less the facts marked in `hidden` [places, 3]."""
        return replace(
            self,
            lat=np.where(hidden[:, POSITION], np.nan, self.lat),
            lon=np.where(hidden[:, POSITION], np.nan, self.lon),
            category=np.where(hidden[:, CATEGORY], UNKNOWN, self.category),
            name=np.where(hidden[:, NAME], "", self.name),
            since=np.where(hidden, NEVER, self.since),
        )

    def category_names(self, codes: Ints) -> Texts:
        """The category of each of these places, or ""."""
        names: Texts = np.append(self.categories, "")[self.category[codes]]
        return names


def is_position(lat: Floats, lon: Floats) -> Bools:
    """Whether each pair is a real position. (0, 0) is what devices write when they have none."""
    real: Bools = (np.abs(lat) <= 90) & (np.abs(lon) <= 180) & ((lat != 0) | (lon != 0))
    return real


def coded(texts: Any) -> tuple[Ints, Texts]:
    """Number texts in sorted order; missing and empty ones get UNKNOWN.

    Sorted order, unlike order of appearance, is the same whatever rows come later.
    """
    code, distinct, found = _factorized(texts)
    order = np.asarray(pc.sort_indices(found))
    order = order[distinct[order] != ""]
    rank = np.full(len(distinct) + 1, UNKNOWN, np.int32)
    rank[order] = np.arange(len(order))
    return rank[code], distinct[order]


def _factorized(texts: Any) -> tuple[Ints, Texts, Any]:
    """Codes in order of appearance, and the distinct texts both for NumPy and for Arrow."""
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        code, found = numbered(texts)
        return code, np.asarray(found), found
    code, values = pd.factorize(texts)
    distinct = np.asarray(values, dtype=object)
    return code, distinct, pa.array(distinct)


def numbered(texts: Any) -> tuple[Ints, Any]:
    """Number an Arrow column's texts in order of appearance. Returns the codes and the distinct texts."""
    encoded = texts.dictionary_encode()
    encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    code = encoded.indices.fill_null(UNKNOWN) if encoded.null_count else encoded.indices
    return np.asarray(code), encoded.dictionary
