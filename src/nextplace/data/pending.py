"""What must be remembered of each user's last rows, so that the next batch goes on where they stopped."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np

from nextplace.data.places import ALWAYS, NEVER
from nextplace.util.arrays import Arrays, Bools, Ints, Texts

# Each array's entry for a user of whom nothing is known. Points are in km from the Earth's centre.
_BLANK: dict[str, Any] = {
    # The last GPS fix
    "fix_time": np.int64(ALWAYS),
    "fix_offset": np.int16(0),  # minutes from UTC
    "fix_point": np.zeros(3),
    "velocity": np.zeros(3),  # km a second, smoothed
    # The fixes that may yet prove to be a stay
    "fixes": np.int64(0),  # how many
    "arrived": np.int64(ALWAYS),  # the time of the first
    "anchor": np.zeros(3),  # its point
    "total": np.zeros(3),  # the sum of their points
    # The last confirmed stay
    "centre": np.full(3, np.nan),
    "left": np.int64(NEVER),  # the time of the first fix away from it, if the user has not come back
    # The last row of a polled log
    "poll_time": np.int64(ALWAYS),
    "poll_place": np.array("", object),
}
_DATED_BY = {
    "fix_time": ("fix_offset", "fix_point", "velocity"),
    "arrived": ("fixes", "anchor", "total"),
    "left": ("centre",),
    "poll_time": ("poll_place",),
}


@dataclass(frozen=True, eq=False)
class Pending:
    """Each user's unfinished stay or run of polled rows. It holds positions, so it is personal data."""

    users: Texts  # sorted
    state: Arrays  # by the names in `_BLANK`, with an entry for each user

    def __len__(self) -> int:
        return len(self.users)

    @classmethod
    @cache
    def empty(cls) -> Self:
        return cls(np.empty(0, object), _blank(0))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """The inverse of `arrays`."""
        return cls(arrays["users"], {name: arrays[name] for name in _BLANK})

    def arrays(self) -> Arrays:
        """All that there is to save. `users` and `poll_place` hold text, and the rest numbers."""
        return {"users": self.users, **self.state}

    def of(self, users: Texts) -> Self:
        """A copy of the entries of these sorted, distinct users, blank where there is none."""
        at, known = self._find(users)
        state = _blank(len(users))
        for name, values in state.items():
            values[known] = self.state[name][at[known]]
        return type(self)(users, state)

    def updated(self, newer: Self) -> Self:
        """These entries, with the newer ones added or in their place."""
        if not len(newer) or not len(self):
            return self if len(self) else newer
        at, known = self._find(newer.users)
        moved = at + np.cumsum(~known) - ~known
        arrays = newer.arrays()
        for name, old in self.arrays().items():
            whole = np.insert(old, at[~known], arrays[name][~known], axis=0)
            whole[moved] = arrays[name]
            arrays[name] = whole
        return self.from_arrays(arrays)

    def ahead_of(self, other: Self) -> Self:
        """The entries that have a later fix or polled row than the same user's in `other`."""
        if not len(self):
            return self
        theirs = other.of(self.users).state
        fix, poll = (self.state[last] > theirs[last] for last in ("fix_time", "poll_time"))
        return self.select(fix | poll)

    def among(self, users: Texts) -> Self:
        """The entries of those of these sorted, distinct users who have one."""
        at, known = self._find(users)
        return self.select(at[known])

    def since(self, times: Ints) -> Self:
        """Only what dates from each user's time on."""
        state, blank = dict(self.state), _blank(len(self))
        for dated_by, names in _DATED_BY.items():
            old = self.state[dated_by] < times
            for name in (dated_by, *names):
                state[name] = state[name].copy()
                state[name][old] = blank[name][old]
        return type(self)(self.users, state).select(self.last_times() >= times)

    def select(self, kept: Bools | Ints) -> Self:
        """Only the users marked."""
        return self.from_arrays({name: values[kept] for name, values in self.arrays().items()})

    def last_times(self) -> Ints:
        """The time of each user's last fix or polled row."""
        times: Ints = np.maximum(self.state["fix_time"], self.state["poll_time"])
        return times

    def _find(self, users: Texts) -> tuple[Ints, Bools]:
        at = np.searchsorted(self.users, users)
        known = at < len(self)
        known[known] = self.users[at[known]] == users[known]
        return at, known


def _blank(size: int) -> Arrays:
    return {name: np.repeat(np.asarray(value)[None], size, axis=0) for name, value in _BLANK.items()}
