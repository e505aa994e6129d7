"""A model's outcome, and how lists from outside get one under the rules that bind the built-in models."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from nextplace.errors import NextplaceError
from nextplace.evaluation.split import Split
from nextplace.models.metrics import DEPTH
from nextplace.util.arrays import UNKNOWN, Bools, Floats, Ints, Texts


class Outcome(NamedTuple):
    """One model's answers to a split's cases."""

    rank: Ints  # of the true place
    predicted: Ints  # the top guess, or UNKNOWN
    probability: Floats  # of the top guess; NaN where the model gives none
    predict_seconds: float | None = None  # None where it was not measured here, like the next
    fit_seconds: float | None = None
    seed: int | None = None


class Grader:
    """Gathers lists, a batch of cases at a time. A case that never gets one is a miss."""

    def __init__(self, split: Split) -> None:
        self._split, self._ids = split, pd.Index(split.checkins.places.ids, dtype=object)
        size = len(split.cases)
        self._outcome = Outcome(
            np.zeros(size, np.int32), np.full(size, UNKNOWN, np.int32), np.full(size, np.nan)
        )
        self._stray: str | None = None
        self._any_known = False
        self._as_of = split.queries().as_of
        if split.new_only:
            self._visited, self._first_row = np.unique(
                _pairs(split.checkins.user_code, split.checkins.place_code), return_index=True
            )

    def add(self, case: Ints, ids: Texts, probability: Floats) -> None:
        """Entries of whole lists, each list together and best first.

        A repeat is passed over, as is a place that does not exist yet or that the question rules out.
        An unknown id is a wrong guess.
        """
        if ((probability < 0) | (probability > 1)).any():
            raise NextplaceError(
                "A probability must be from 0 to 1. If these are scores, give the order alone."
            )
        which, distinct = pd.factorize(ids)
        place = self._ids.get_indexer(pd.Index(distinct, dtype=object))[which]
        self._any_known |= bool((place != UNKNOWN).any())
        self._stray = ids[0] if len(ids) else self._stray
        kept = ~pd.Index(_pairs(case, which)).duplicated() & self._allowed(case, place)
        case, place, probability = case[kept], place[kept], probability[kept]

        position = pd.Series(case).groupby(case).cumcount().to_numpy() + 1
        top = position == 1
        hit = (place == self._split.checkins.place_code[self._split.cases[case]]) & (position <= DEPTH)
        self._outcome.rank[case[hit]] = position[hit]
        self._outcome.predicted[case[top]], self._outcome.probability[case[top]] = (
            place[top],
            probability[top],
        )

    def outcome(self) -> Outcome:
        if self._stray is not None and not self._any_known:
            raise NextplaceError(
                f"No place listed is in the log. Give ids such as {self._ids[0]!r}, not {self._stray!r}."
            )
        return self._outcome

    def _allowed(self, case: Ints, place: Ints) -> Bools:
        split, allowed = self._split, np.ones(len(case), bool)
        known = place != UNKNOWN
        visited = split.log.by_place.count_before(place[known], self._as_of[case[known]]) > 0
        allowed[known] = visited | split.checkins.places.listed[place[known]]
        if split.candidates is not None:
            asked = np.unique(case)
            offered = _pairs(asked[:, None], split.candidates[asked])
            allowed &= np.isin(_pairs(case, place), offered) & known
        if split.new_only:
            row = split.cases[case]
            pair = _pairs(split.checkins.user_code[row], place)
            at = np.minimum(np.searchsorted(self._visited, pair), len(self._visited) - 1)
            allowed &= (self._visited[at] != pair) | (self._first_row[at] >= row)
        return allowed


def _pairs(one: Ints, other: Ints) -> Ints:
    return (one.astype(np.int64) << 32) + other
