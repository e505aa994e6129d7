"""The rows behind a batch whose visits depend on the log that it was read against."""

from collections.abc import Callable
from typing import Any, NamedTuple

from nextplace.util.arrays import Ints, Texts


class RawRows(NamedTuple):
    """Positions or polled rows, kept until they are saved, since the file may by then have moved on."""

    users: Texts  # sorted and distinct
    last: Ints  # the time of each user's last row
    first: int  # the time of the earliest row
    read: Callable[..., Any]  # a `Log` and its `Pending` -> the `Checkins` that continue them
