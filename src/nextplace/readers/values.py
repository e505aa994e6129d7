"""The values in cells, as text, ids and numbers, a whole column at a time."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nextplace.util.arrays import UNKNOWN, Bools, Floats, Ints

Cells = Any
"""The cells of one column: an Arrow array, chunked or not."""

TEXT_TYPES = (pa.string(), pa.large_string())
_EMPTY = pa.scalar("")
_FEW_CELLS = 16  # so few are tidied before Arrow could compile a pattern
_NO_VALUE = frozenset(["\\N", "#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!"])
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
NO_NUMBER = r"(?i)^(|nan|n/?a|<na>|null|none|nil|unknown|-|\?)$"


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


def texts(column: Cells) -> Cells:
    """Tidy text, with "" where a cell is empty."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return texts(column.cast(kind.value_type))
    if pa.types.is_floating(kind):
        coded = pc.unique(column)
        return pa.array(list(map(as_id, np.asarray(coded))), pa.string()).take(pc.index_in(column, coded))
    if isinstance(kind, pa.BaseExtensionType):  # such as UUID
        return pa.array(list(map(as_id, column.to_pylist())), pa.string())
    if pa.types.is_integer(kind):
        return column.cast(pa.string()).fill_null(_EMPTY)
    column = column if kind == pa.string() else column.cast(pa.string())
    if len(column) <= _FEW_CELLS:
        return pa.array(list(map(as_id, column.to_pylist())), pa.string())
    return rewritten(column.fill_null(_EMPTY) if column.null_count else column, r"[^ -~]|^[ #\\]| $", as_id)


def numbers(column: Cells) -> tuple[Floats, Bools]:
    """The numbers, NaN where there is none, and which cells hold something else."""
    try:
        values = np.asarray(column.cast(pa.float64(), safe=False))
        return values, np.zeros(len(values), bool)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        text = rewritten(texts(column), r"[^ -~]|[NSEW]$", _ascii_number)
    text = pc.replace_substring(text, ",", ".")
    readable = matches(text, f"^{NUMBER}$")
    return floats(text, readable), ~readable & ~matches(text, NO_NUMBER)


def matches(text: Cells, pattern: str) -> Bools:
    return np.asarray(pc.match_substring_regex(text, pattern))


def is_empty(text: Cells) -> Bools:
    empty: Bools = np.asarray(pc.binary_length(text)) == 0
    return empty


def positions_in(text: Cells, among: Cells) -> Ints:
    """Where each text first occurs in `among`, or UNKNOWN."""
    return np.asarray(pc.index_in(text, among).fill_null(UNKNOWN))


def rewritten(text: Cells, pattern: str, rewrite: Callable[[str], str]) -> Cells:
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


def floats(text: Cells, readable: Bools) -> Floats:
    return np.asarray(pc.if_else(readable, text, "nan").cast(pa.float64()))
