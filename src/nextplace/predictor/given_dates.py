"""Times in a question or a request. Unlike a file, these have no option that says if the day comes first."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from nextplace.errors import NextplaceError
from nextplace.readers import parse_time, parse_times
from nextplace.readers.times.parsing import Times


class DateOrderError(NextplaceError):
    position = 0  # of the date, among those given


def _unclear(text: str, position: int = 0) -> DateOrderError:
    error = DateOrderError(
        f"Cannot tell if the day or the month comes first in dates such as {text[:80]!r}. "
        "Write them like 2024-05-03."
    )
    error.position = position
    return error


def given_time(value: Any) -> datetime:
    try:
        return parse_time(value)
    except NextplaceError:
        parse_time(value, day_first=True)  # raises if the order was not the trouble
        raise _unclear(str(value)) from None


def given_times(texts: Sequence[str], day_first: bool | None = None) -> Times:
    column = pa.array(texts, pa.string())
    try:
        return parse_times(column, day_first)
    except NextplaceError:
        by_day, by_month = (np.nan_to_num(parse_times(column, order).seconds) for order in (True, False))
        first = int((by_day != by_month).argmax())
        raise _unclear(texts[first], first) from None
