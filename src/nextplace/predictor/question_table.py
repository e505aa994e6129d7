"""A table of questions: a `user` in each row, and optionally `at` and `as_of`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nextplace.errors import NextplaceError
from nextplace.log import NO_TIME
from nextplace.predictor.options import PredictOptions, as_ids, wall_clock
from nextplace.predictor.question_times import GivenTimes
from nextplace.util.arrays import Texts
from nextplace.util.progress import notice

TIME_COLUMNS = ("as_of", "at")


def as_table(given: Any) -> pd.DataFrame | None:
    """What was given in place of users, if it is a table: pandas, Polars, Arrow, or of dicts."""
    if isinstance(given, pd.DataFrame):
        return given
    if isinstance(given, Mapping):
        return pd.DataFrame(dict(given) if any(map(pd.api.types.is_list_like, given.values())) else [given])
    if isinstance(given, list) and given and isinstance(given[0], Mapping):
        return pd.DataFrame(given)
    if hasattr(given, "columns"):
        table: pd.DataFrame = pa.table(given.collect() if hasattr(given, "collect") else given).to_pandas()
        return table
    return None


def questions_in(table: pd.DataFrame, options: PredictOptions) -> tuple[Texts, PredictOptions]:
    """Each row's user, and the options with each row's times."""
    if "user" not in table:
        raise NextplaceError(
            f"A table of questions needs a column 'user', and this one has {list(table)[:10]}. Rename the "
            "column, or pass check-ins to predict from as history=."
        )
    users = as_ids(table["user"].astype(object).where(table["user"].notna(), ""))
    if len(missing := np.flatnonzero(users == "")):
        raise NextplaceError(f"Row {missing[0]} of the table has no user. Drop such rows.")
    if "horizon" in table:
        raise NextplaceError("A table has one horizon for all its rows. Drop the column, and give horizon=.")
    if "time" in table and not any(name in table for name in TIME_COLUMNS):
        notice(
            "The table's column 'time' is not used. Name it 'at' or 'as_of', or pass the table as history=."
        )
    now, times = wall_clock(), dict[str, Any]()
    for name in filter(table.__contains__, TIME_COLUMNS):
        if getattr(options, name).seconds[0] != NO_TIME:
            raise NextplaceError(f"{name} is both an argument and a column of the table. Give only one.")
        times[name] = GivenTimes.of_column(table[name], now)
    return users, replace(options, **times)
