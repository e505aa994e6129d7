"""What a protocol makes of a log: rows to learn from, and cases to answer."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from nextplace.data.checkins import Checkins
from nextplace.data.digest import digest, hashed_ids
from nextplace.data.places import NEVER
from nextplace.errors import NextplaceError
from nextplace.log import NO_TIME, Log, Queries
from nextplace.models.contract import Training, latest_share
from nextplace.util.arrays import UNKNOWN, Bools, Ints, grouped
from nextplace.util.progress import progress
from nextplace.util.units import DAY

KINDS = ("repeat", "revisit", "first visit", "new user")
"""What the true place is to the user: their last place, another of their own, new to them, or their first."""

SILENCES = {"under a day": DAY, "under a week": 7 * DAY, "under a month": 30 * DAY + 1, "longer": NEVER}
"""Bands of the time from a user's last check-in to a question, each with the seconds at which it ends."""

BATCH = 16_384
_SHARED = ("visible", "log")


@dataclass(frozen=True, eq=False)
class Split:
    checkins: Checkins  # what the protocol's filters left
    train: Bools  # by row, like the next two
    validation: Bools
    targets: Bools  # rows of the kind that the protocol asks for; models learn to predict these
    cases: Ints  # the rows that are the answers: in order, or by moment and then in order
    removed: Mapping[str, int] = field(default_factory=dict)  # check-ins, by filter
    notes: tuple[str, ...] = ()  # what a reader of the figures must be told
    candidates: Ints | None = None  # [cases, n] place codes, where not all places are ranked
    time_known: bool = False  # the questions give the target's time
    new_only: bool = False  # the questions ask for places new to the user
    moments: Ints | None = None  # when each case is asked, if not straight after the user's last check-in
    shared_id: str | None = None  # a place id that stands for many places

    def __post_init__(self) -> None:
        if not len(self.cases) or not self.train.any():
            lacking = "no case to test" if self.train.any() else "nothing to train on"
            filters = "".join(f" It removed {n:,} check-ins: {why}." for why, n in self.removed.items() if n)
            raise NextplaceError(
                f"The protocol leaves {lacking}.{filters} Give a longer log, or use another protocol."
            )

    @property
    def test(self) -> Bools:
        return ~(self.train | self.validation)

    @cached_property
    def visible(self) -> Checkins:
        """The log, less any fact that a test row added to a place already known, which would be hindsight."""
        places = self.checkins.places
        added_later = places.since > self.checkins.first_visits()[:, None]
        added_later |= places.listed[:, None]
        testing_from = self.checkins.time[self.test].min(initial=NEVER)
        return replace(self.checkins, places=places.without(added_later & (places.since >= testing_from)))

    @cached_property
    def log(self) -> Log:
        return Log(self.visible)

    def queries(self, which: slice | Ints = slice(None), time_known: bool = False) -> Queries:
        """What each of these cases may see. `time_known` adds to the split's own."""
        log, rows, time_known = self.log, self.cases[which], time_known or self.time_known
        if self.moments is None:
            return log.ask_before(rows, time_known)
        return log.ask(log.user[rows], log.time[rows] if time_known else NO_TIME, self.moments[which])

    @property
    def is_open(self) -> bool:
        """Whether any place may be the answer. Only then can a probability be checked against a hit rate."""
        return self.candidates is None and not self.new_only

    def training(self, seed: int = 0, device: str = "auto", checkpoint: Path | None = None) -> Training:
        rows = ~self.test
        return Training(
            self._training_log, self.validation[rows], self.targets[rows], seed, device, checkpoint
        )

    @cached_property
    def _training_log(self) -> Log:
        return Log(self.visible.select(~self.test))

    def for_validation(self) -> Self:
        """A split for tuning. It holds no test row, and its cases are this one's validation targets."""
        rows = ~self.test
        train = self.train[rows]
        inner = np.zeros(len(train), bool)
        inner[train] = latest_share(int(train.sum()))
        return replace(
            self,
            checkins=self.visible.select(rows),
            train=train & ~inner,
            validation=inner,
            targets=self.targets[rows],
            cases=np.flatnonzero((self.validation & self.targets)[rows]),
            notes=(*self.notes, "Scored on the validation part."),
            candidates=None,
        )

    def asking(self, cases: Ints, **changes: Any) -> Self:
        """The same rows to learn from, with other cases. It shares the indexes already built."""
        other = replace(self, cases=cases, **changes)
        vars(other).update({name: vars(self)[name] for name in _SHARED if name in vars(self)})
        return other

    def noting(self, *notes: str) -> Self:
        return self.asking(self.cases, notes=(*self.notes, *notes))

    def only(self, kept: Bools, **changes: Any) -> Self:
        """Only the cases marked."""
        candidates, moments = (
            None if each is None else each[kept] for each in (self.candidates, self.moments)
        )
        return self.asking(self.cases[kept], candidates=candidates, moments=moments, **changes)

    def for_first_visits(self) -> Self:
        """Only the cases where a known user goes somewhere new, with their own places out of the running."""
        first = self.kinds == KINDS.index("first visit")
        if not first.any():
            raise NextplaceError(
                "No case is a first visit, so there is nothing to test with new places only."
            )
        removed = {**self.removed, "would be a case, but is not a first visit": int((~first).sum())}
        return self.only(first, removed=removed, new_only=True)

    def candidate_ids(self, case: int) -> list[Any] | None:
        """The places that a case ranks, in an order that says nothing of which is the answer."""
        if self.candidates is None:
            return None
        codes = self.candidates[case]
        return sorted(self.checkins.place_ids(codes[codes != UNKNOWN]).tolist(), key=str)

    @cached_property
    def kinds(self) -> Ints:
        """For each case, its position in KINDS."""
        log = self.checkins
        previous = log.previous_rows()[self.cases]
        first = ~pd.Index(log.user_code.astype(np.int64) << 32 | log.place_code).duplicated()[self.cases]
        return np.select(
            [previous < 0, first, log.place_code[previous] != log.place_code[self.cases]], [3, 2, 1], 0
        )

    @cached_property
    def silences(self) -> Ints | None:
        """For each case, its position in SILENCES. None where the questions follow a check-in at once."""
        if self.moments is None:
            return None
        silence = self.moments - self.checkins.time[self.checkins.previous_rows()[self.cases]]
        return np.searchsorted(list(SILENCES.values()), silence, side="right")

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two splits that ask the same questions, with the same answers and candidates."""
        log, rows = self.checkins, self.cases
        users, places = hashed_ids(log.users), hashed_ids(log.places.ids)
        parts = [users[log.user_code[rows]], places[log.place_code[rows]], log.time[rows]]
        if self.candidates is not None:
            parts.append(np.sort(np.append(places, np.uint64(0))[self.candidates]))
        if self.moments is not None:
            parts.append(self.moments)
        return digest(np.array([self.time_known, self.new_only], bool), *parts)[:16]


def batches(user: Ints) -> Iterator[Ints]:
    """The cases of these users. A user's go together, so that their history is gathered once."""
    with progress("Backtesting", len(user)) as advance:
        for batch in np.split(grouped(user), range(BATCH, len(user), BATCH)):
            yield batch
            advance(len(batch))


def frequent(group: Ints, at_least: int) -> Bools:
    """Marks the rows whose group has this many rows."""
    return np.bincount(group)[group] >= at_least


def keep(checkins: Checkins, rows: Bools, reason: str, removed: dict[str, int]) -> Checkins:
    """Only the rows marked. The others are counted in `removed` under `reason`."""
    removed[reason] = removed.get(reason, 0) + int((~rows).sum())
    return checkins.select(rows)
