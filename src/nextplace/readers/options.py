"""What the caller says about how to read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from nextplace.errors import NextplaceError, spelled
from nextplace.readers.roles import ROLES


@dataclass(frozen=True)
class ReadOptions:
    columns: Mapping[str, str] = field(default_factory=dict)  # role -> name; "" says that there is none
    timezone: str | None = None
    day_first: bool | None = None
    inherited: Mapping[str, str] = field(default_factory=dict)  # like `columns`, where the names exist
    one_person: bool = False
    strict: bool = False
    locate_duplicates: bool = False  # find their row numbers too, which costs another pass

    def __post_init__(self) -> None:
        for role in self.columns:
            if role not in ROLES:
                form = spelled("columns= takes {ROLE: NAME}", "--column takes ROLE=NAME")
                raise NextplaceError(f"{form}, and {role!r} is not a role. The roles are {', '.join(ROLES)}.")

    @property
    def names(self) -> list[str]:
        """The columns that the caller has named."""
        return [str(name) for name in (*self.columns.values(), *self.inherited.values()) if name != ""]

    def remembered(self) -> dict[str, Any]:
        return {"columns": dict(self.columns), "timezone": self.timezone, "day_first": self.day_first}
