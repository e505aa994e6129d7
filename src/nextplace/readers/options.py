"""What the caller says about how to read."""

import codecs
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Self

from nextplace.errors import NextplaceError, spelled
from nextplace.readers.audit import shown
from nextplace.readers.roles import PLACE_ROLES, ROLES


@dataclass(frozen=True)
class ReadOptions:
    """`read` describes the first few."""

    columns: Mapping[str, str] = field(default_factory=dict)  # role -> name; "" says that there is none
    place_columns: Mapping[str, str] = field(default_factory=dict)
    timezone: str | None = None
    day_first: bool | None = None
    encoding: str | None = None
    positions: str | None = None
    merge_minutes: float | None = None
    strict: bool = False
    one_person: bool = False
    locate_duplicates: bool = False  # find their row numbers too, which costs another pass

    # From the reading of a log, for its later rows. The names hold where a table has them.
    inherited: Mapping[str, str] = field(default_factory=dict)
    inherited_for_places: Mapping[str, str] = field(default_factory=dict)
    judged: str | None = None  # what its positions were taken for, where no option said
    layout: str | None = None  # its layout, if one table alone could not show it

    def __post_init__(self) -> None:
        _check_roles(self.columns, ROLES, spelled("columns=", "--column"))
        _check_roles(self.place_columns, PLACE_ROLES, spelled("place_columns=", "--place-column"))
        if self.positions not in (None, "track", "visits"):
            option = spelled("positions=", "--positions")
            raise NextplaceError(f"{option} takes track or visits, not {shown(self.positions)}.")
        minutes = self.merge_minutes
        if minutes is not None and not (isinstance(minutes, Real) and 0 <= float(minutes) < 1e9):
            option = spelled("merge_minutes=", "--merge-minutes")
            raise NextplaceError(f"{option} takes a number of minutes such as 15, not {shown(minutes)}.")
        try:
            b"\0".decode(codecs.lookup(self.encoding or "utf-8").name, "ignore")
        except (LookupError, TypeError, ValueError):
            raise NextplaceError(
                f"{shown(self.encoding)} is not an encoding. Give one like utf-8, cp1250 or shift_jis."
            ) from None

    def following(self, before: Mapping[str, Any]) -> Self:
        """These options, with what an earlier reading `remembered` where they say nothing."""
        names = ("timezone", "day_first", "positions", "merge_minutes")
        unsaid: dict[str, Any] = {name: before.get(name) for name in names if getattr(self, name) is None}
        return replace(
            self,
            inherited={} if self.strict else before.get("columns", {}),
            inherited_for_places={} if self.strict else before.get("place_columns", {}),
            judged=before.get("positions_judged"),
            layout=before.get("layout"),
            **unsaid,
        )

    def remembered(self, judged: str | None, layout: str | None) -> dict[str, Any]:
        """What later rows inherit, as JSON."""
        rarer = {
            "place_columns": dict(self.place_columns),
            "positions": self.positions,
            "positions_judged": judged,
            "merge_minutes": float(self.merge_minutes or 0),
            "layout": layout,
        }
        always = {"columns": dict(self.columns), "timezone": self.timezone, "day_first": self.day_first}
        return always | {name: value for name, value in rarer.items() if value}


def _check_roles(columns: Mapping[str, str], roles: tuple[str, ...], option: str) -> None:
    for role in columns:
        if role not in roles:
            raise NextplaceError(
                f"{option} takes {spelled('{ROLE: NAME}', 'ROLE=NAME')}, and {role!r} is not a role. "
                f"The roles are {', '.join(roles)}."
            )
