"""The users, places and categories that a network has rows for.

They are numbered from 1 in the order of their codes. Number 0 stands for padding and for anything else.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from nextplace.data.digest import hashed_ids
from nextplace.log import Log
from nextplace.models.contract import Training
from nextplace.util.arrays import UNKNOWN, Bools, Floats, Ints

Axis = Literal["user", "place", "category"]

USUAL_GAP_SECONDS = 6 * 3600


@dataclass(frozen=True)
class Vocabulary:
    """Every array is indexed by number, so it has an entry 0."""

    user_code: Ints
    median_gap: Floats  # by user: seconds between check-ins; entry 0 is everyone's
    place_code: Ints
    lat: Floats  # by place, like the rest; NaN where unknown
    lon: Floats
    category: Ints
    visits: Ints  # outside the validation part
    category_count: Ints  # one entry
    category_key: Ints  # by category: a hash of its name, or 0 once it has no place

    @classmethod
    def of(cls, training: Training) -> Self:
        log, rows = training.log, training.train_rows
        users, places = (np.append(UNKNOWN, np.unique(codes)) for codes in (log.user[rows], log.place))
        gaps = pd.Series(log.time[rows]).groupby(log.user[rows]).diff()
        usual = gaps.median() if gaps.notna().any() else USUAL_GAP_SECONDS
        categories = np.append(UNKNOWN, log.catalogue.category[places[1:]])
        distinct, category = np.unique(categories, return_inverse=True)
        return cls(
            user_code=users,
            median_gap=np.append(usual, gaps.groupby(log.user[rows]).median().fillna(usual)),
            place_code=places,
            lat=np.append(np.nan, log.catalogue.lat[places[1:]]),
            lon=np.append(np.nan, log.catalogue.lon[places[1:]]),
            category=category,
            visits=np.bincount(_numbers(places, log.place[rows]), minlength=len(places)),
            category_count=np.array([len(distinct) - 1]),
            category_key=np.append(0, _keys(log)[distinct[1:]]),
        )

    def rows(self, axis: Axis) -> int:
        """How many rows a table needs, counting row 0."""
        if axis == "category":
            return int(self.category_count[0]) + 1
        return len(self.user_code if axis == "user" else self.place_code)

    @property
    def has_categories(self) -> bool:
        return self.rows("category") > 1

    @property
    def log_popularity(self) -> Floats:
        """The logarithm of each place's smoothed share of the visits."""
        smoothed = self.visits + 0.5
        shares: Floats = np.log(smoothed / smoothed.sum()).astype(np.float32)
        return shares

    def user_numbers(self, codes: Ints) -> Ints:
        return _numbers(self.user_code, codes)

    def place_numbers(self, codes: Ints) -> Ints:
        return _numbers(self.place_code, codes)

    def category_numbers(self, log: Log) -> Ints:
        """The number of each of the log's categories, and a last entry of 0 for any other.

        They are found by name, since a removal renumbers them and a place list moves places among them.
        """
        numbers = {key: number for number, key in enumerate(self.category_key.tolist())}
        return np.array([*(numbers.get(key, 0) for key in _keys(log).tolist()), 0])

    def restrict(self, users: Bools, places: Bools) -> tuple[Self, dict[Axis, Bools]]:
        """The vocabulary of a log cut down to these codes, and which of the present numbers remain."""
        user, place = np.append(True, users[self.user_code[1:]]), np.append(True, places[self.place_code[1:]])
        smaller = replace(
            self,
            user_code=np.append(UNKNOWN, np.cumsum(users)[self.user_code[user][1:]] - 1),
            median_gap=self.median_gap[user],
            place_code=np.append(UNKNOWN, np.cumsum(places)[self.place_code[place][1:]] - 1),
            lat=self.lat[place],
            lon=self.lon[place],
            category=self.category[place],
            visits=self.visits[place],
            category_key=self.category_key * np.isin(np.arange(self.rows("category")), self.category[place]),
        )
        return smaller, {"user": user, "place": place, "category": np.ones(self.rows("category"), bool)}


def _keys(log: Log) -> Ints:
    return hashed_ids(log.catalogue.categories.texts).view(np.int64)


def _numbers(known: Ints, codes: Ints) -> Ints:
    at = np.searchsorted(known, codes).clip(max=len(known) - 1)
    return np.where(known[at] == codes, at, 0)
