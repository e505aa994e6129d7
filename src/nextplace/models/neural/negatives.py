"""Negatives for a softmax whose scores are too costly to compute for more than a few dozen places."""

import numpy as np
import torch
from torch import Tensor

from nextplace.models.neural.trainset import Trainset
from nextplace.util.arrays import Floats, Ints


class _PlacesByKey:
    """Draws the places seen under a key, as often as they were seen. A key with none draws uniformly."""

    def __init__(self, key: Ints, place: Ints, keys: int, places: int) -> None:
        self._places, self._base = places, places + 1
        self._pairs = np.append(np.sort(key * self._base + place), keys * self._base)
        self._first = np.searchsorted(self._pairs, np.arange(keys + 1) * self._base)
        self._distinct, self._counts = np.unique(self._pairs, return_counts=True)

    def draw(self, key: Ints, uniform: Floats) -> Ints:
        size = (self._first[key + 1] - self._first[key])[:, None]
        seen = self._pairs[self._first[key, None] + (uniform * size).astype(np.int64)] % self._base
        return np.where(size > 0, seen, 1 + (uniform * self._places).astype(np.int64))

    def chance(self, key: Ints, place: Ints) -> Floats:
        size, pair = (self._first[key + 1] - self._first[key])[:, None], key[:, None] * self._base + place
        at = np.searchsorted(self._distinct, pair)
        count = self._counts[at] * (self._distinct[at] == pair)
        return np.where(size > 0, count / size.clip(min=1), 1 / self._places)


class NegativeSampler:
    """Draws in equal parts from the user's places, the last place's successors, and all places."""

    def __init__(self, trainset: Trainset) -> None:
        nothing, places = np.empty(0, np.int64), trainset.places
        self._sources = (
            _PlacesByKey(trainset.user, trainset.place, int(trainset.user.max()) + 1, places),
            _PlacesByKey(trainset.moves[:, 0], trainset.moves[:, 1], places + 1, places),
            _PlacesByKey(nothing, nothing, 1, places),
        )

    def draw(self, user: Tensor, last_place: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """About `count` places per target, and the logarithm of how often each is expected among them."""
        keys = (user.cpu().numpy(), last_place.cpu().numpy(), np.zeros(len(user), np.int64))
        each = -(-count // len(keys))
        uniform = torch.rand(len(keys), len(user), each, dtype=torch.float64).numpy()
        places = np.hstack(
            [source.draw(key, u) for source, key, u in zip(self._sources, keys, uniform, strict=True)]
        )
        expected = each * np.sum(
            [source.chance(key, places) for source, key in zip(self._sources, keys, strict=True)], 0
        )
        log_expected = torch.from_numpy(np.log(expected)).float()
        return torch.from_numpy(places).to(user.device), log_expected.to(user.device)
