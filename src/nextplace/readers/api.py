"""The ways in: a whole log, later rows, and a report."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nextplace.data.checkins import Checkins
from nextplace.data.pending import Pending
from nextplace.errors import NextplaceError
from nextplace.readers import pipeline
from nextplace.readers.audit import Audit
from nextplace.readers.formats.memory import from_memory
from nextplace.readers.gps.repeats import suggestion
from nextplace.readers.inspection import Inspection
from nextplace.readers.options import ReadOptions
from nextplace.util.progress import notice, progress

if TYPE_CHECKING:
    from nextplace.log import Log


def read(
    source: Any,
    friends: Any = None,
    *,
    places: Any = None,
    columns: Mapping[str, str] | None = None,
    place_columns: Mapping[str, str] | None = None,
    timezone: str | None = None,
    day_first: bool | None = None,
    encoding: str | None = None,
    positions: str | None = None,
    merge_minutes: float | None = None,
    strict: bool = False,
) -> Checkins:
    """Read check-ins.

    Args:
        source: A file, folder or archive, "-" for standard input, an open file, a list of dicts, or a pandas,
            GeoPandas, Polars or Arrow table; or a list of files or tables. A `Checkins` passes through.
        friends: Pairs of users, in any of those forms.
        places: Places that exist whether or not anyone has visited them, in any of those forms.
        columns: Which column holds what, such as `{"user": "customer"}`, where the names do not say.
        place_columns: The same for `places`.
        timezone: The zone of times that have none. Without it they are local clock times.
        day_first: How to read dates such as 01/02/2024, if the data cannot settle it.
        encoding: That of text files, such as "cp1250". Without it, it is detected.
        positions: Whether rows that have a position and no place are a GPS "track", or are "visits".
            Without it, that is judged from their format and spacing.
        merge_minutes: For a polled log: a row that repeats its user's last place within this many minutes
            is part of the same visit.
        strict: Stop at any incomplete or unreadable row, instead of counting a few and going on.

    Returns:
        The `Checkins`, in time order.

    Example:
        >>> import nextplace
        >>> rows = [{"who": "ann", "place": "cafe", "time": "2024-05-03 18:30"}]
        >>> nextplace.read(rows, columns={"user": "who"})
        <Checkins: 1 check-ins, 1 users, 1 places, 0 friendships>
    """
    options = ReadOptions(
        columns or {}, place_columns or {}, timezone, day_first, encoding, positions, merge_minutes, strict
    )
    with progress("Reading"):
        return _read(source, friends, places, options)


def read_later(
    source: Any,
    log: "Log",
    *,
    remembered: Mapping[str, Any] | None = None,
    pending: Pending | None = None,
    one_person: bool = False,
    friends: Any = None,
    places: Any = None,
    **given: Any,
) -> Checkins:
    """Read rows that follow a log: positions land in its places, and its places lend their time zones.

    Args:
        source: As for `read`, like `friends`, `places` and the options that are `given`.
        log: The log so far.
        remembered: The `reading` of the log's own `Checkins`, whose options hold unless others are given.
        pending: Where the log's tracks and polled rows stopped. It is not changed.
        one_person: Whether the user column is optional.

    Returns:
        `Checkins`, which may have no rows. Their `pending` has the new state of the users in `source`.
    """
    source, options = _following(source, remembered or {}, one_person, given)
    return _read(source, friends, places, options, log, pending)


def parse_later(
    source: Any,
    remembered: Mapping[str, Any],
    one_person: bool = False,
    friends: Any = None,
    places: Any = None,
    **given: Any,
) -> pipeline.Parsed:
    """The part of `read_later` that needs no log. That takes the result, or some of its rows, as a source."""
    source, options = _following(source, remembered, one_person, given)
    if isinstance(source, Checkins):
        return pipeline.unparsed(_read(source, friends, places, options))
    parsed = pipeline.parse(source, friends, places, options, later=True)
    _warn(parsed.audit, options)
    return parsed


def _following(
    source: Any, remembered: Mapping[str, Any], one_person: bool, given: Mapping[str, Any]
) -> tuple[Any, ReadOptions]:
    options = ReadOptions(
        one_person=one_person, **{name: each for name, each in given.items() if each is not None}
    )
    if options.strict and isinstance(source, list):  # it may come from the network, so text is never a path
        source = from_memory(source, "the check-ins")
    if one_person and type(source) in (list, tuple) and source and not any(map(_may_have_times, source)):
        raise NextplaceError(
            "A history needs the time of each visit, and these are neither files nor rows. "
            'Give rows like {"place": "p1", "time": "2024-05-03 18:30"}.'
        )
    return source, options.following(remembered)


def inspect(
    source: Any,
    friends: Any = None,
    *,
    places: Any = None,
    columns: Mapping[str, str] | None = None,
    place_columns: Mapping[str, str] | None = None,
    timezone: str | None = None,
    day_first: bool | None = None,
    encoding: str | None = None,
    positions: str | None = None,
    merge_minutes: float | None = None,
) -> Inspection:
    """Read as `read` does, and tell what was understood and what was dropped.

    Args:
        source: A file, folder or archive, or a table in memory, as for `read`.
        friends: Pairs of users.
        places: Places that exist whether or not anyone has visited them.
        columns: Which column holds what, such as `{"user": "customer"}`.
        place_columns: The same for `places`.
        timezone: The zone of times that have none.
        day_first: How to read dates such as 01/02/2024.
        encoding: That of text files.
        positions: Whether rows with only a position are a GPS "track" or "visits".
        merge_minutes: Merge a polled log's repeats of a place that are at most this far apart.

    Returns:
        An `Inspection`, to print or to turn into a dict.

    Example:
        >>> import nextplace
        >>> visits = nextplace.simulate(users=5, places=20, checkins=100).to_frame()
        >>> print(nextplace.inspect(visits))
        File         the check-ins (DataFrame; 100 rows)
        ...
        Dropped      0 rows in all
    """
    if isinstance(source, Checkins):
        return Inspection(read(source, friends, places=places))
    given = (columns or {}, place_columns or {}, timezone, day_first, encoding, positions, merge_minutes)
    with progress("Reading"):
        checkins, audit = pipeline.run(source, friends, places, ReadOptions(*given, locate_duplicates=True))
    notes = audit.notes + (suggestion(checkins) if merge_minutes is None else [])
    return Inspection(checkins, audit.visits + audit.lists, audit.local_times, notes, audit.passed_over)


def _may_have_times(entry: Any) -> bool:
    if isinstance(entry, str):
        return bool(re.search(r"[./\\]|^-$", entry)) or Path(entry[:200]).exists()
    return not isinstance(entry, int)


def _read(
    source: Any,
    friends: Any,
    places: Any,
    options: ReadOptions,
    log: "Log | None" = None,
    pending: Pending | None = None,
) -> Checkins:
    if isinstance(source, Checkins):
        if friends is not None or places is not None:
            raise NextplaceError(
                "These check-ins are already read. Give friends and places when reading them."
            )
        return source
    checkins, audit = pipeline.run(source, friends, places, options, log, pending)
    _warn(audit, options)
    return checkins


def _warn(audit: Audit, options: ReadOptions) -> None:
    if not options.strict:
        for message in audit.warnings():
            notice("%s", message)
