"""Cells -> text, ids and numbers, a whole column at a time."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nextplace.errors import NextplaceError
from nextplace.readers.account import shown
from nextplace.util.arrays import UNKNOWN, Bools, Floats, Ints

Column = Any
"""An Arrow array, chunked or not."""

_EMPTY = pa.scalar("")
_NO_VALUE = frozenset(["\\N", "#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!"])
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_NO_NUMBER = r"(?i)^(|nan|n/?a|<na>|null|none|nil|unknown|-|\?)$"
_POINT = (
    rf"(?i)^(?:SRID=4326;)?(?:POINT ?Z? ?\(|\[) *(?P<lon>{_NUMBER})[ ,]+(?P<lat>{_NUMBER})[^()\[\]]*[)\]]$"
)
_WKB_POINT = np.dtype([("header", "V5"), ("lon", "<f8"), ("lat", "<f8")])


def as_text(value: Any) -> str | None:
    """A Python value as a file would spell it."""
    if isinstance(value, str) or value is None:
        return value
    if isinstance(value, float | np.floating):
        if value.is_integer():  # a large float has lost digits, and the exponent shows that
            exact = abs(float(value)) < 2 ** (24 if isinstance(value, np.float32) else 53)
            return str(int(value)) if exact else f"{value:.16E}"
        return None if np.isnan(value) else str(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return None if value is pd.NaT or value is pd.NA else str(value)


def as_id(value: Any) -> str:
    """The id that a cell with this value is read as: 7, 7.0 and " 7" are all "7", and "007" stays."""
    text = unicodedata.normalize("NFC", as_text(value) or "").replace("\xa0", " ")
    text = text.strip().strip("\0\ufeff\u200b ")
    return "" if text in _NO_VALUE else text


def texts(column: Column) -> Column:
    """Tidy text, with "" where a cell is empty."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return texts(column.cast(kind.value_type))
    if pa.types.is_floating(kind):
        coded = pc.unique(column)
        return pa.array(list(map(as_id, np.asarray(coded))), pa.string()).take(pc.index_in(column, coded))
    if isinstance(kind, pa.BaseExtensionType):  # such as UUID
        return pa.array(list(map(as_id, column.to_pylist())), pa.string())
    column = column if kind == pa.string() else column.cast(pa.string())
    return rewritten(column.fill_null(_EMPTY) if column.null_count else column, r"[^ -~]|^[ #\\]| $", as_id)


def restored_ids(ids: Column, role: str, from_text: bool) -> Column:
    """Undo what treating ids as numbers did to them, or refuse if digits are lost."""
    suspect = matches(ids, r"^-?\d+\.0+$|^\d(\.\d+)?E\+\d\d$")
    if not suspect.any():
        return ids
    rounded = matches(ids, r"^\d\.\d+E\+\d\d$")
    if rounded.any():
        raise NextplaceError(
            f"the {role} {shown(ids[int(rounded.argmax())])} is an id that was rounded as a number. "
            "Export the ids again, as text."
        )
    if from_text and matches(ids, r"^(|-?(0|[1-9]\d*)(\.0+)?)$").all():
        return pc.replace_substring_regex(ids, r"\.0+$", "")
    return ids


def numbers(column: Column) -> tuple[Floats, Bools]:
    """The numbers, NaN where there is none, and which cells hold something else."""
    try:
        values = np.asarray(column.cast(pa.float64(), safe=False))
        return values, np.zeros(len(values), bool)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        text = rewritten(texts(column), r"[^ -~]|[NSEW]$", _ascii_number)
    text = pc.replace_substring(text, ",", ".")
    readable = matches(text, f"^{_NUMBER}$")
    return _floats(text, readable), ~readable & ~matches(text, _NO_NUMBER)


def points(column: Column) -> tuple[Floats, Floats, Bools]:
    """Latitude, longitude and unreadable cells, from WKT, WKB or `[lon, lat]`."""
    kind = getattr(column.type, "storage_type", column.type)
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        column = column.cast(kind)
        readable = np.asarray(pc.starts_with(column, b"\1\1\0\0\0").fill_null(False))
        packed = np.frombuffer(b"".join(column.filter(readable).to_pylist()), _WKB_POINT)
        lat, lon = np.full((2, len(column)), np.nan)
        lat[readable], lon[readable] = packed["lat"], packed["lon"]
        return lat, lon, ~readable & np.asarray(column.is_valid())
    text = texts(column)
    found = pc.extract_regex(text, _POINT)
    readable = np.asarray(found.is_valid())
    lat, lon = (_floats(pc.struct_field(found, axis), readable) for axis in ("lat", "lon"))
    return lat, lon, ~readable & ~matches(text, rf"{_NO_NUMBER}|EMPTY$")


def matches(text: Column, pattern: str) -> Bools:
    return np.asarray(pc.match_substring_regex(text, pattern))


def is_empty(text: Column) -> Bools:
    empty: Bools = np.asarray(pc.binary_length(text)) == 0
    return empty


def positions_in(text: Column, among: Column) -> Ints:
    """Where each text first occurs in `among`, or UNKNOWN."""
    return np.asarray(pc.index_in(text, among).fill_null(UNKNOWN))


def rewritten(text: Column, pattern: str, rewrite: Callable[[str], str]) -> Column:
    """Text with `rewrite` applied once to each distinct value that matches `pattern`."""
    odd = matches(text, pattern)
    if not odd.any():
        return text
    distinct = pc.unique(text.filter(odd))
    better = pa.array(list(map(rewrite, distinct.to_pylist())), pa.string())
    return pc.coalesce(better.take(pc.index_in(text, distinct)), text)


def _ascii_number(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    if compass := re.fullmatch(r"([\d.,]+) ?°? ?([NSEW])", text):
        return "-" * (compass[2] in "SW") + compass[1]
    return text.removesuffix("°")


def _floats(text: Column, readable: Bools) -> Floats:
    return np.asarray(pc.if_else(readable, text, "nan").cast(pa.float64()))
