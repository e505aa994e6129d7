"""What was understood of a source, what was left out, and the facts that matter for prediction."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from nextplace.data.checkins import Checkins
from nextplace.errors import spelled
from nextplace.readers.audit import RowCount, TableAudit
from nextplace.util.terminal import printable

_FILES_SHOWN = 10


@dataclass(frozen=True, repr=False)
class Inspection:
    """What `inspect` found. Print it, or take `to_dict()` for JSON.

    Attributes:
        checkins: The log, as `read` gives it.
        files: For each table, its format, its columns' roles and the rows that were dropped.
        local_times: How many rows took their local time from each source.
        notes: What else is worth knowing.
        passed_over: The files of a folder or archive that were not read, each with the reason.

    >>> import nextplace
    >>> len(nextplace.inspect(nextplace.simulate(users=5, places=20, checkins=100)).checkins)
    100
    """

    checkins: Checkins
    files: list[TableAudit] = field(default_factory=list)
    local_times: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    passed_over: dict[str, str] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """The findings as plain values.

        Returns:
            What `nextplace inspect --json` prints.

        >>> import nextplace
        >>> nextplace.inspect(nextplace.simulate(users=5, places=20, checkins=100)).to_dict()["checkins"]
        100
        """
        log = self.checkins
        per_user = np.bincount(log.user_code)
        per_user = per_user[per_user > 0]
        visited = np.flatnonzero(np.bincount(log.place_code))
        previous = log.previous_rows()
        pairs = np.sort(log.user_code.astype(np.int64) << 32 | log.place_code)
        size = max(len(log), 1)
        first, last = (
            (f"{np.datetime64(int(t), 's')}Z" for t in log.time[[0, -1]]) if len(log) else (None, None)
        )
        spread = np.percentile(per_user if len(log) else [0], [0, 50, 100]).tolist()
        return {
            "checkins": len(log),
            "users": len(per_user),
            "places": len(visited),
            "friendships": len(log.friends),
            "categories": len(log.places.categories),
            "first": first,
            "last": last,
            "span_days": round(float(np.ptp(log.time)) / 86_400, 2) if len(log) else 0,
            "checkins_per_user": dict(zip(("min", "median", "max"), spread, strict=True)),
            "revisit_share": float((np.diff(pairs) == 0).sum() / size),
            "repeat_share": float(
                ((previous >= 0) & (log.place_code[previous] == log.place_code)).sum() / size
            ),
            "located_share": float((~np.isnan(log.places.lat))[log.place_code].sum() / size),
            "dropped": dict(log.dropped),
            "local_times": self.local_times,
            "notes": self.notes,
            "passed_over": self.passed_over,
            "files": [asdict(audit) for audit in self.files],
        }

    def __repr__(self) -> str:
        return "\n".join(printable(f"{label:<13}{text}".rstrip()) for label, text in self._lines())

    def _lines(self) -> Iterator[tuple[str, str]]:
        for audit in self.files[:_FILES_SHOWN]:
            yield from _table_lines(audit)
        if len(self.files) > _FILES_SHOWN:
            whole = spelled("to_dict()", "--json")
            yield "", f"... and {len(self.files) - _FILES_SHOWN} more files, which {whole} lists."
        for file, why in self.passed_over.items():
            yield "Passed over", f"{file}: {why}"
        facts = self.to_dict()
        each = facts["checkins_per_user"]
        yield "Check-ins", "{checkins:,} by {users:,} users at {places:,} places".format_map(facts)
        yield "Span", "{first} to {last} ({span_days:,.0f} days)".format_map(facts)
        yield "Per user", "median {median:,.0f}, from {min:,.0f} to {max:,.0f}".format_map(each)
        yield "Revisits", f"{facts['revisit_share']:.1%} are at a place that the user has visited before"
        yield "Repeats", f"{facts['repeat_share']:.1%} are at the same place as the user's previous one"
        yield "Positions", f"{facts['located_share']:.1%} are at a place whose position is known"
        yield "Also", "{categories:,} categories, {friendships:,} friendships".format_map(facts)
        for source, count in self.local_times.items():
            yield "Local time", f"from {source} ({count:,} rows)"
        yield "Dropped", f"{sum(self.checkins.dropped.values()):,} rows in all"
        for note in self.notes:
            yield "Note", note


def _table_lines(audit: TableAudit) -> Iterator[tuple[str, str]]:
    def counted(reason: str, rows: RowCount) -> str:
        more = ", ..." * (rows.count > len(rows.example_rows))
        examples = f"row{'s' * (rows.count > 1)} {', '.join(map(str, rows.example_rows))}{more}"
        return f"{rows.count:,}: {reason} ({examples})"

    yield "File", f"{audit.source} ({audit.format}; {audit.rows:,} rows)"
    yield "Layout", audit.layout
    names = [role if role == name else f"{role}={name}" for role, name in audit.columns.items()]
    yield "Columns", ", ".join(names)
    if audit.ignored:
        yield "Ignored", ", ".join(audit.ignored)
    if audit.times:
        yield "Times", audit.times
    yield from (("Dropped", counted(*each)) for each in audit.dropped.items())
    yield from (("Kept", counted(*each)) for each in audit.kept.items())
    yield from (("Note", note) for note in audit.notes)
    yield "", ""
