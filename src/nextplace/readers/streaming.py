"""A log that is too large to hold: which of its files hold what, and each one's typed rows in pieces."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from nextplace.errors import NextplaceError
from nextplace.readers import pipeline
from nextplace.readers.audit import Audit
from nextplace.readers.columns.kinds import by_kind
from nextplace.readers.columns.lists import friend_rows, place_rows
from nextplace.readers.columns.parser import ColumnParser
from nextplace.readers.columns.visits import read_columns
from nextplace.readers.formats import pieces
from nextplace.readers.formats.files import Folder, opened
from nextplace.readers.formats.folders import tables_in_folder
from nextplace.readers.formats.header import Expected
from nextplace.readers.formats.table import RawTable
from nextplace.readers.layouts import Layout
from nextplace.readers.options import ReadOptions
from nextplace.readers.roles import ROLES
from nextplace.readers.rows import Rows
from nextplace.readers.times.parsing import parse_times
from nextplace.readers.times.timestamps import read_times
from nextplace.readers.times.zones import zone_named
from nextplace.readers.values import texts

_HEAD_ROWS = 2000
_OPEN_DATE = r"^(?P<date>\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?)"


class LogFile(NamedTuple):
    path: Path
    holds: str  # "visits", "venues", "listed" or "friends"
    rows: int  # for text, an estimate
    layout: Layout
    expected: Expected


def survey(
    paths: list[Path], friends: Path | None, places: Path | None, options: ReadOptions
) -> tuple[list[LogFile], Audit]:
    """The files that `read` would take, in its order. Only the start of each is read."""
    if options.timezone is not None:
        zone_named(options.timezone)
    audit, origins = Audit(), dict[int, tuple[Path, Expected]]()

    def head(path: Any, expected: Expected) -> list[RawTable]:
        table = next(pieces.pieces_of(path, expected, _HEAD_ROWS))
        origins[id(table)] = path, expected
        return [table]

    def heads(path: Path, expected: Expected) -> list[RawTable]:
        if not (path.is_dir() and isinstance(folder := opened(path), Folder)):
            return head(path, expected)
        by_path: Callable[[str], Any] = path.joinpath
        return tables_in_folder(
            replace(folder, load=by_path), lambda each: head(each, expected), audit.passed_over
        )

    tables, friend_tables, listed = (
        [table for path in given or () for table in heads(path.expanduser().absolute(), expected)]
        for given, expected in pipeline.expecting(paths, friends and [friends], places and [places], options)
    )
    kinds = by_kind(tables, listed, options, audit)
    found = {"visits": kinds["visits"], "venues": kinds["places"], "listed": listed}
    files = []
    for holds, some in (found | {"friends": kinds["friends"] + friend_tables}).items():
        for table in some:
            path, expected = origins[id(table)]
            files.append(LogFile(path, holds, pieces.rows_in(path), table.layout, expected))
    return files, audit


def typed_pieces(file: LogFile, options: ReadOptions, audit: Audit) -> Iterator[Rows]:
    """The order of its dates and its share of faulty rows are judged over the whole file, as by `read`."""
    if file.holds == "visits" and options.day_first is None:
        options = replace(options, day_first=_date_order(file, options))
    elif file.holds == "venues":
        options = replace(options, place_columns={})
    spellings = dict[str, set[bool]]()
    for table in pieces.pieces_of(file.path, file.expected, pieces.PIECE_ROWS):
        table.audit.unfinished = True
        if table.layout != file.layout:  # only another file showed it
            table.layout = file.layout
        if file.holds != "visits":
            yield (friend_rows if file.holds == "friends" else place_rows)(table, options)
            continue
        parser, written = read_columns(table, options, later=False)
        rows = read_times(parser, written, options)
        for role in ("user", "place"):
            if _has_decimals(written[role]):
                spellings.setdefault(role, set()).add(_has_decimals(rows[role]))
            if len(spellings.get(role, ())) > 1:
                raise table.audit.error(
                    f"its {role} ids look like 7.0 for 7, but not all are numbers. Export them as text."
                )
        yield rows
    table.audit.unfinished, table.audit.notes = False, list(dict.fromkeys(table.audit.notes))
    table.audit.check_limit(strict=False)
    audit.visits.append(table.audit)


def _has_decimals(ids: Any) -> bool:
    return bool(pc.any(pc.ends_with(ids, ".0")).as_py())


def _date_order(file: LogFile, options: ReadOptions) -> bool | None:
    """If the file starts with dates such as 01/02/2024, a first pass gathers all the distinct ones."""

    def dates_in(table: RawTable) -> set[str]:
        parser = ColumnParser(table, [role for role in ROLES if role != "friend"], options.columns, {})
        columns = [parser[role] for role in ("date", "time") if role in parser]
        written = (texts(column) for column in columns if not pa.types.is_temporal(column.type))
        found = (pc.struct_field(pc.extract_regex(text, _OPEN_DATE), "date") for text in written)
        return {date for dates in found for date in pc.unique(dates.drop_null()).to_pylist()}

    head = next(pieces.pieces_of(file.path, file.expected, _HEAD_ROWS))
    if not dates_in(head):
        return None
    dates = set[str]().union(*map(dates_in, pieces.pieces_of(file.path, file.expected, pieces.PIECE_ROWS)))
    try:
        return parse_times(pa.array(sorted(dates)), None).day_first
    except NextplaceError as error:
        raise head.audit.error(str(error)) from None
