"""The places worth scoring for a query, where each candidate costs a pass through the network.

A shortlist depends on the fit, on its query's history and on the stamps below its `as_of`. Other queries, the
scope and the length of the list have no say in it.
"""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from nextplace.data.geography import points_km
from nextplace.log import Log, Queries
from nextplace.log.stamps import BEGINNING, END, ROW_MASK
from nextplace.models.neural.vocabulary import Vocabulary
from nextplace.util.arrays import Ints

LATEST_PLACES = 4
"""Whose neighbours in anyone's history are listed."""
TIER_RATIO = 8
"""Each tier holds the most visited of the one below, so that a busier place is found from further away."""


class Retriever:
    """In order: the user's own places, those visited next to their latest, near ones, and popular ones."""

    def __init__(self, vocabulary: Vocabulary, size: int) -> None:
        self._vocabulary, self.size = vocabulary, size
        self._popular = 1 + np.argsort(-vocabulary.visits[1:], kind="stable")
        points = points_km(vocabulary.lat, vocabulary.lon)
        located = self._popular[~np.isnan(points[self._popular, 0])]
        self._tiers: list[tuple[KDTree, Ints]] = []
        while len(located) > size // 8:
            self._tiers.append((KDTree(points[located]), located))
            located = located[: len(located) // TIER_RATIO]
        # By code, with a last entry of 0 for the codes beyond.
        self._numbers = vocabulary.place_numbers(np.arange(vocabulary.place_code.max() + 2))

    def shortlists(self, log: Log, queries: Queries) -> Ints:
        """[queries, size] distinct place numbers that exist, padded with 0. Each query needs a history."""
        lists = np.zeros((queries.size, self.size), np.int64)
        for query, near in enumerate(self._near(queries)):
            own, as_of = self._own_codes(queries, query), int(queries.as_of[query])
            codes = np.concatenate([own[: self.size // 2], self._adjacent(log, own[:LATEST_PLACES], as_of)])
            found = np.concatenate([self.numbers(codes), near, self._popular[: self.size]])
            found = self._existing(log, pd.unique(found), as_of)[: self.size]
            lists[query, : len(found)] = found
        return lists

    def reserves(self, log: Log, queries: Queries, wanted: Ints) -> Ints:
        """[queries, n]: as many of the most visited places as each query wants, padded with 0."""
        lists = np.zeros((queries.size, min(wanted.max(), len(self._popular))), np.int64)
        for query in np.flatnonzero(wanted):
            count, as_of = wanted[query], int(queries.as_of[query])
            found = self._existing(log, self._popular[:count], as_of)
            if len(found) < count:
                found = self._existing(log, self._popular, as_of)[:count]
            lists[query, : len(found)] = found
        return lists

    def numbers(self, codes: Ints) -> Ints:
        return self._numbers[np.minimum(codes, len(self._numbers) - 1)]

    @staticmethod
    def _own_codes(queries: Queries, query: int) -> Ints:
        """The latest first."""
        return pd.unique(queries.history.place[queries.start[query] : queries.stop[query]][::-1])

    def _adjacent(self, log: Log, codes: Ints, as_of: int) -> Ints:
        """Where anyone went just after, or just before, the latest visits to these places."""
        index, stamps = log.index, [np.empty(0, np.int64)]
        for age, code in enumerate(codes[codes < index.places]):
            visits = log.by_place[code]
            rows = visits[: np.searchsorted(visits, as_of)][::-1][: self.size // 8 >> age] & ROW_MASK
            stamps += [index.following[rows], index.preceding[rows]]
        found = np.concatenate(stamps)
        places: Ints = log.place[found[found < as_of] & ROW_MASK]
        return places

    def _near(self, queries: Queries) -> Ints:
        """[queries, n]: the places nearest to each last check-in, from each tier in turn."""
        last = queries.stop - 1
        points = points_km(queries.history.lat[last], queries.history.lon[last])
        located, count = ~np.isnan(points[:, 0]), max(self.size // (len(self._tiers) + 1), 1)
        near = np.zeros((queries.size, count, len(self._tiers)), np.int64)
        for tier, (tree, places) in enumerate(self._tiers):
            found = tree.query(points[located], count)[1].reshape(-1, count)  # len(places) where it runs out
            near[located, :, tier] = np.where(found < len(places), places[found % len(places)], 0)
        return near.reshape(queries.size, -1)

    def _existing(self, log: Log, places: Ints, as_of: int) -> Ints:
        places = places[places > 0]
        return places[existing_since(log, self._vocabulary.place_code[places]) < as_of]


def existing_since(log: Log, codes: Ints) -> Ints:
    """The stamp after which each place exists."""
    pool, start, size = log.by_place.lists
    return np.where(
        log.catalogue.listed[codes], BEGINNING, np.where(size[codes] > 0, pool[start[codes]], END)
    )
