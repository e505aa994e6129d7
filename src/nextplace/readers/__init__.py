"""Files and tables -> Checkins."""

from typing import Any

import pandas as pd

from nextplace.checkins import Checkins


def read(source: Any, friends: Any = None, **options: Any) -> Checkins:
    """Read a clean CSV file or data frame that has the standard column names."""
    if isinstance(source, Checkins):
        return source
    source = source[0] if isinstance(source, list) else source
    rows = (
        source if isinstance(source, pd.DataFrame) else pd.read_csv(source, dtype={"user": str, "place": str})
    )
    seconds = pd.to_datetime(rows["time"], utc=True).dt.as_unit("s").astype("int64")
    if friends is not None and not isinstance(friends, pd.DataFrame):
        friends = pd.read_csv(friends, dtype=str)
    return Checkins.build(dict(rows.assign(time=seconds).items()), friends)
