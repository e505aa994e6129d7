"""The one pass from a source to `Checkins`: formats, columns, times, positions."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from nextplace.data.checkins import DUPLICATE, LABELS, Checkins
from nextplace.data.pending import Pending
from nextplace.data.places import ALWAYS, coded, numbered
from nextplace.data.raw import RawRows
from nextplace.errors import NextplaceError
from nextplace.readers.audit import Audit, TableAudit
from nextplace.readers.columns.ids import id_warnings
from nextplace.readers.columns.kinds import by_kind
from nextplace.readers.columns.lists import friend_rows, place_rows, read_list, with_facts
from nextplace.readers.columns.visits import read_columns
from nextplace.readers.formats.header import Expected
from nextplace.readers.formats.sources import tables_in, with_companions
from nextplace.readers.formats.table import RawTable
from nextplace.readers.gps.overlap import without_overlap
from nextplace.readers.gps.repeats import merge_polls
from nextplace.readers.layouts import LIBCITY_FOURSQUARE
from nextplace.readers.options import ReadOptions
from nextplace.readers.rows import VISIT, Rows, concatenated, place_facts, taken
from nextplace.readers.times.localise import localise
from nextplace.readers.times.timestamps import read_times
from nextplace.readers.times.zones import zone_named
from nextplace.readers.values import is_empty

if TYPE_CHECKING:
    from nextplace.log import Log

_MANY_ROWS = 1_000_000


class Parsed(NamedTuple):
    """Typed rows, with their times as written. Nothing so far depends on a log."""

    rows: Rows
    pairs: Rows | None
    listed: Rows | None
    audit: Audit


def run(
    source: Any,
    friends: Any,
    places: Any,
    options: ReadOptions,
    log: "Log | None" = None,
    pending: Pending | None = None,
) -> tuple[Checkins, Audit]:
    """With a `log`, the rows are later ones, and share its places and time zones."""
    return finish(parse(source, friends, places, options, log is not None), options, log, pending)


def parse(source: Any, friends: Any, places: Any, options: ReadOptions, later: bool) -> Parsed:
    if isinstance(source, Parsed):
        return source
    if source is None:
        raise NextplaceError("There is nothing to read. Give a path, a list of dicts or a table.")
    if options.timezone is not None:
        zone_named(options.timezone)  # a mistyped name should not wait for a long file
    audit = Audit(positions=options.judged)

    # Formats
    tables, friend_tables, place_tables = _opened(source, friends, places, options, audit)

    # Columns, and the times as written
    kinds = by_kind(tables, place_tables, options, audit)
    del tables
    pairs = read_list(friend_rows, kinds["friends"] + friend_tables, options, audit)
    listed = read_list(place_rows, place_tables, options, audit)
    venues = read_list(place_rows, kinds["places"], replace(options, place_columns={}), audit)
    rows = _typed(kinds["visits"], options, audit, later)
    return Parsed(rows if venues is None else with_facts(rows, venues), pairs, listed, audit)


def finish(
    parsed: Parsed, options: ReadOptions, log: "Log | None" = None, pending: Pending | None = None
) -> tuple[Checkins, Audit]:
    rows, pairs, listed, audit = parsed
    del parsed  # so that each column is let go once it is replaced
    all_named = not is_empty(rows["place"]).any()
    if all_named:  # number the places once, for every step that follows
        rows = rows | {"place": pa.DictionaryArray.from_arrays(*numbered(rows["place"]))}
        _release_memory(len(rows["time"]))

    # Instants and local offsets
    rows = localise(rows, listed, log, options.timezone, audit)

    # Positions and repeats
    raw = None
    if pending is not None and len(rows["time"]) and (options.merge_minutes or not all_named):
        raw = _raw(rows, pairs, listed, options, audit)
    checkins = _visits(rows, pairs, listed, options, audit, log, pending or Pending.empty())
    del rows
    if log is None:
        audit.notes += id_warnings(checkins)
    _release_memory(len(checkins))
    return replace(checkins, raw=raw), audit


def unparsed(checkins: Checkins) -> Parsed:
    """Check-ins as the rows that they could have been read from. A model's places are no new list."""
    places, size, users = checkins.places, len(checkins), pa.array(checkins.users, pa.string())
    facts = place_facts(places)
    rows = taken(facts, checkins.place_code) | {
        "user": users.take(checkins.user_code),
        "time": checkins.time,
        "zoned": np.ones(size, bool),
        "utc_offset_minutes": checkins.offset.astype(np.float32),
        "duration": checkins.duration,
        "kind": np.full(size, VISIT, np.int8),
        "table": np.zeros(size, np.int32),
        "row": np.arange(1, size + 1),
    }
    del rows["closed"]
    pairs = {"user": users.take(checkins.friends[:, 0]), "friend": users.take(checkins.friends[:, 1])}
    audit = Audit([TableAudit("the check-ins", "")], text_ids={"user", "place"} - checkins.integer_ids)
    return Parsed(rows, pairs, None if checkins.from_model else taken(facts, places.listed), audit)


def _raw(rows: Rows, pairs: Rows | None, listed: Rows | None, options: ReadOptions, audit: Audit) -> RawRows:
    user, users = coded(rows["user"])
    last = np.full(len(users), ALWAYS)
    np.maximum.at(last, user, rows["time"])
    silent = audit.blank()  # what a second reading counts is never shown, and notes may quote cells
    return RawRows(
        users, last, int(rows["time"].min()), partial(_visits, rows, pairs, listed, options, silent)
    )


def _visits(
    rows: Rows,
    pairs: Rows | None,
    listed: Rows | None,
    options: ReadOptions,
    audit: Audit,
    log: "Log | None",
    before: Pending,
) -> Checkins:
    """The last stage, which continues the log's tracks and shares its places."""
    changed, all_named = Pending.empty(), pa.types.is_dictionary(rows["place"].type)
    if not all_named:
        from nextplace.readers.gps.visits import place_positions  # only this needs the compiler

        rows, changed = place_positions(rows, listed, log, before, options, audit)
    rows = without_overlap(rows, audit)
    if options.merge_minutes:
        rows, polled = merge_polls(rows, options.merge_minutes, before.updated(changed), audit)
        changed = changed.updated(polled)

    if log is None:
        _check_any(rows, audit)
    checkins = replace(_built(rows, pairs, listed, options, audit), pending=changed)
    if not all_named:
        checkins = replace(checkins, reading={**checkins.reading, "places_formed": True})
    return checkins


def _opened(
    source: Any, friends: Any, places: Any, options: ReadOptions, audit: Audit
) -> list[list[RawTable]]:
    sources = expecting(source, friends, places, options)
    return [tables_in(each, expected, audit.passed_over) for each, expected in sources]


def expecting(source: Any, friends: Any, places: Any, options: ReadOptions) -> list[tuple[Any, Expected]]:
    """The check-ins, the friendships and the place list, each with what the options say of it."""

    def names(*columns: Mapping[str, str]) -> list[str]:
        return [str(name) for each in columns for name in each.values() if name != ""]

    place_names = names(options.place_columns, options.inherited_for_places)
    return [
        (
            with_companions(source, friends is None),
            Expected("the check-ins", options.encoding, names(options.columns, options.inherited)),
        ),
        (friends, Expected("the friendships", options.encoding)),
        (places, Expected("the place list", options.encoding, place_names, place_list=True)),
    ]


def _typed(tables: list[RawTable], options: ReadOptions, audit: Audit, later: bool) -> Rows:
    """The rows of all the tables. The list is emptied, so that each table's text is let go once read."""
    audit.visits = [table.audit for table in tables]
    parts: list[Rows] = []
    while tables:
        parser, rows = read_columns(tables.pop(0), options, later)
        _release_memory(len(parser.good))
        rows = read_times(parser, rows, options)
        del parser
        parts.append(rows | {"table": np.full(len(rows["time"]), len(parts), np.int32)})
    rows = concatenated(parts)
    _release_memory(len(rows["time"]))
    return rows


def _release_memory(rows: int) -> None:
    """Arrow keeps what it has freed, and NumPy's arrays would come on top of that."""
    if rows > _MANY_ROWS:
        pa.default_memory_pool().release_unused()


def _check_any(rows: Rows, audit: Audit) -> None:
    if not len(rows["time"]):
        sources = audit.visits[0].source + " and the others" * (len(audit.visits) > 1)
        why = "".join(f" Dropped {count:,}: {reason}." for reason, count in audit.dropped().items())
        raise NextplaceError(
            f"{sources}: there are no check-ins to read.{why} {' '.join(audit.notes)}".strip()
        )


def _built(
    rows: Rows, pairs: Rows | None, listed: Rows | None, options: ReadOptions, audit: Audit
) -> Checkins:
    labels = {role: _label(rows[role]) for role in LABELS if role in rows}
    checkins = Checkins.build(rows | labels, pairs, listed)
    dropped = dict(audit.dropped() + Counter(checkins.dropped))
    if options.locate_duplicates and checkins.dropped:
        keys = {role: numbered(rows[role])[0] for role in ("user", "place")}
        audit.count(rows, DUPLICATE, pd.DataFrame(keys | {"time": rows["time"]}).duplicated().to_numpy())
    false_z = any(table.layout == LIBCITY_FOURSQUARE.name for table in audit.visits)
    reading = options.remembered(audit.positions, LIBCITY_FOURSQUARE.name if false_z else None)
    return replace(checkins, dropped=dropped, reading=reading, integer_ids=audit.integer_ids())


def _label(texts: Any) -> Any:
    code, distinct = coded(texts)
    return pd.Categorical.from_codes(code, pd.Index(distinct))
