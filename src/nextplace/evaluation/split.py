"""What a protocol makes of a log: rows to learn from, and cases to answer."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from nextplace.data.checkins import Checkins
from nextplace.data.places import NEVER
from nextplace.errors import NextplaceError
from nextplace.log import Log, Queries
from nextplace.models.contract import Training, latest_share
from nextplace.util.arrays import UNKNOWN, Bools, Ints

KINDS = ("repeat", "revisit", "first visit", "new user")
"""What the true place is to the user: their last place, another of their own, new to them, or their first."""


@dataclass(frozen=True, eq=False)
class Split:
    checkins: Checkins  # what the protocol's filters left
    train: Bools  # by row, like the next two
    validation: Bools
    targets: Bools  # rows of the kind that the protocol asks for; models learn to predict these
    cases: Ints  # rows, in order
    removed: Mapping[str, int] = field(default_factory=dict)  # check-ins, by filter
    notes: tuple[str, ...] = ()  # what a reader of the figures must be told
    candidates: Ints | None = None  # [cases, n] place codes, where not all places are ranked
    time_known: bool = False  # the questions give the target's time
    new_only: bool = False  # the questions ask for places new to the user

    def __post_init__(self) -> None:
        if not len(self.cases) or not self.train.any():
            lacking = "no case to test" if self.train.any() else "nothing to train on"
            filters = "".join(f" It removed {n:,} check-ins: {why}." for why, n in self.removed.items() if n)
            raise NextplaceError(
                f"The protocol leaves {lacking}.{filters} Give a longer log, or use another protocol."
            )

    @cached_property
    def visible(self) -> Checkins:
        """The log, less any fact that a test row added to a place already known, which would be hindsight."""
        places = self.checkins.places
        added_later = places.since > self.checkins.first_visits()[:, None]
        added_later |= places.listed[:, None]
        testing_from = self.checkins.time[~(self.train | self.validation)].min(initial=NEVER)
        return replace(self.checkins, places=places.without(added_later & (places.since >= testing_from)))

    @cached_property
    def log(self) -> Log:
        return Log(self.visible)

    def queries(self) -> Queries:
        """What each case may see."""
        return self.log.ask_before(self.cases, self.time_known)

    @property
    def is_open(self) -> bool:
        """Whether any place may be the answer. Only then can a probability be checked against a hit rate."""
        return self.candidates is None and not self.new_only

    def training(self, seed: int = 0, device: str = "auto", checkpoint: Path | None = None) -> Training:
        rows = self.train | self.validation
        return Training(
            self._training_log, self.validation[rows], self.targets[rows], seed, device, checkpoint
        )

    @cached_property
    def _training_log(self) -> Log:
        return Log(self.visible.select(self.train | self.validation))

    def for_validation(self) -> Self:
        """A split for tuning. It holds no test row, and its cases are this one's validation targets."""
        rows = self.train | self.validation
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

    def only(self, kept: Bools) -> Self:
        """Only the cases marked."""
        candidates = None if self.candidates is None else self.candidates[kept]
        return replace(self, cases=self.cases[kept], candidates=candidates)

    def for_first_visits(self) -> Self:
        """Only the cases where a known user goes somewhere new, with their own places out of the running."""
        first = self.kinds == KINDS.index("first visit")
        if not first.any():
            raise NextplaceError(
                "No case is a first visit, so there is nothing to test with new places only."
            )
        removed = {**self.removed, "would be a case, but is not a first visit": int((~first).sum())}
        return replace(self.only(first), removed=removed, new_only=True)

    def candidate_ids(self, case: int) -> list[str] | None:
        """The places that a case ranks, in an order that says nothing of which is the answer."""
        if self.candidates is None:
            return None
        codes = self.candidates[case]
        return sorted(self.checkins.places.ids[codes[codes != UNKNOWN]])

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
    def fingerprint(self) -> str:
        """Equal for two splits that ask the same questions, with the same answers and candidates."""
        log, digest = self.checkins, hashlib.sha256(bytes([self.time_known, self.new_only]))
        users, places = (pd.util.hash_array(ids, categorize=False) for ids in (log.users, log.places.ids))
        for column in (
            users[log.user_code[self.cases]],
            places[log.place_code[self.cases]],
            log.time[self.cases],
        ):
            digest.update(column.tobytes())
        if self.candidates is not None:
            digest.update(np.sort(np.append(places, np.uint64(0))[self.candidates]).tobytes())
        return digest.hexdigest()[:16]
