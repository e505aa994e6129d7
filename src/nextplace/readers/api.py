"""The ways in: a whole log, later rows, a report, and a list of place ids."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from nextplace.data.checkins import Checkins
from nextplace.errors import NextplaceError
from nextplace.readers import pipeline
from nextplace.readers.columns.lists import place_rows
from nextplace.readers.formats.files import files_in, utf8
from nextplace.readers.formats.memory import from_memory
from nextplace.readers.formats.sources import tables_in
from nextplace.readers.inspection import Inspection
from nextplace.readers.options import ReadOptions
from nextplace.readers.roles import candidates, normalised
from nextplace.readers.values import as_id
from nextplace.util.progress import notice, progress

if TYPE_CHECKING:
    from nextplace.log import Log


def read(
    source: Any,
    friends: Any = None,
    *,
    places: Any = None,
    columns: Mapping[str, str] | None = None,
    timezone: str | None = None,
    day_first: bool | None = None,
    strict: bool = False,
) -> Checkins:
    """Read check-ins.

    Args:
        source: A file, folder or archive, "-" for standard input, an open file, a list of dicts, or a pandas,
            GeoPandas, Polars or Arrow table; or a list of files or tables. A `Checkins` passes through.
        friends: Pairs of users, in any of those forms.
        places: Places that exist whether or not anyone has visited them, in any of those forms.
        columns: Which column holds what, such as `{"user": "customer"}`, where the names do not say.
        timezone: The zone of times that have none. Without it they are local clock times.
        day_first: How to read dates such as 01/02/2024, if the data cannot settle it.
        strict: Stop at any unreadable row, instead of dropping up to 1% of rows.

    Returns:
        The `Checkins`, in time order.

    >>> import nextplace
    >>> nextplace.read([{"who": "ann", "place": "cafe", "time": "2024-05-03 18:30"}], columns={"user": "who"})
    <Checkins: 1 check-ins, 1 users, 1 places, 0 friendships>
    """
    options = ReadOptions(columns or {}, timezone, day_first, strict=strict)
    with progress("Reading"):
        return _read(source, friends, places, options)


def read_later(
    source: Any,
    log: "Log",
    *,
    remembered: Mapping[str, Any] | None = None,
    one_person: bool = False,
    strict: bool = False,
    friends: Any = None,
    places: Any = None,
    columns: Mapping[str, str] | None = None,
    timezone: str | None = None,
    day_first: bool | None = None,
) -> Checkins:
    """Read rows that follow a log: positions land in its places, and its places lend their time zones.

    `remembered` is the `reading` of the log's own `Checkins`, whose options hold unless others are given.
    With `one_person` the user column is optional. Unlike `read`, this may return no rows.
    """
    if strict and isinstance(source, list):  # it may come from the network, so text in it is never a path
        source = from_memory(source, "the check-ins")
    before = remembered or {}
    options = ReadOptions(
        columns or {},
        timezone or before.get("timezone"),
        before.get("day_first") if day_first is None else day_first,
        inherited={} if strict else before.get("columns", {}),
        one_person=one_person,
        strict=strict,
    )
    return _read(source, friends, places, options, log)


def inspect(
    source: Any,
    friends: Any = None,
    *,
    places: Any = None,
    columns: Mapping[str, str] | None = None,
    timezone: str | None = None,
    day_first: bool | None = None,
) -> Inspection:
    """Read as `read` does, and tell what was understood and what was dropped.

    Args:
        source: As for `read`, like all the other arguments.

    Returns:
        An `Inspection`, to print or to turn into a dict.

    >>> import nextplace
    >>> visits = nextplace.simulate(users=5, places=20, checkins=100).to_frame()
    >>> print(nextplace.inspect(visits))
    File         the check-ins (DataFrame; 100 rows)
    ...
    Dropped      0 rows in all
    """
    if isinstance(source, Checkins):
        return Inspection(read(source, friends, places=places))
    options = ReadOptions(columns or {}, timezone, day_first, locate_duplicates=True)
    with progress("Reading"):
        checkins, audit = pipeline.run(source, friends, places, options)
    return Inspection(checkins, audit.visits + audit.lists, audit.local_times, audit.notes)


def read_place_ids(source: Any) -> list[str]:
    """The ids in a table that has a place column, or in a text file with one on each line."""
    ids: list[str] = []
    for file in files_in(source):
        lines = [] if file.is_binary else [as_id(line) for line in utf8(file)[0].decode().splitlines()]
        lines = list(filter(None, lines))
        if file.is_binary or (lines and _opens_table(lines[0])):
            for table in tables_in(file, ["id"], file.name):
                ids += place_rows(table, ReadOptions())["place"].to_pylist()
        else:
            ids += [line[1:-1] if line[0] == line[-1] == '"' else line for line in lines]
    return list(dict.fromkeys(ids))


def _opens_table(line: str) -> bool:
    names = re.split(r"[,;\t|]", line)
    return line[0] in "[{" or "id" in map(normalised, names) or "place" in candidates(names)


def _read(source: Any, friends: Any, places: Any, options: ReadOptions, log: "Log | None" = None) -> Checkins:
    if isinstance(source, Checkins):
        if friends is not None or places is not None:
            raise NextplaceError(
                "These check-ins are already read. Give friends and places when reading them."
            )
        return source
    checkins, audit = pipeline.run(source, friends, places, options, log)
    if not options.strict:
        for message in audit.warnings():
            notice("%s", message)
    return checkins
