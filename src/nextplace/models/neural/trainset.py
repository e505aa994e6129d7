"""The training rows in a vocabulary's numbers, for building graphs and drawing negatives."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from nextplace.models.contract import Training
from nextplace.models.neural.vocabulary import Vocabulary
from nextplace.util.arrays import Ints, grouped

REDRAWS = 8


@dataclass(frozen=True)
class Trainset:
    """Rows outside the validation part, by user and then by time."""

    user: Ints
    place: Ints
    time: Ints
    friends: Ints  # [friendships, 2], each pair once
    places: int  # they are numbered 1 to this
    seed: int

    @classmethod
    def of(cls, training: Training, vocabulary: Vocabulary) -> Self:
        log, rows = training.log, training.train_rows
        rows = rows[grouped(log.user[rows])]
        friends = vocabulary.user_numbers(log.friendships)
        return cls(
            user=vocabulary.user_numbers(log.user[rows]),
            place=vocabulary.place_numbers(log.place[rows]),
            time=log.time[rows],
            friends=friends[friends.all(axis=1)],
            places=vocabulary.rows("place") - 1,
            seed=training.seed,
        )

    @property
    def moves(self) -> Ints:
        """[moves, 2]: each place, and the one that the same user visited next."""
        first = np.flatnonzero(self.user[:-1] == self.user[1:])
        return np.column_stack([self.place[first], self.place[first + 1]])

    def unvisited(self, users: Tensor, count: int) -> Tensor:
        """[users, count] places drawn uniformly from those that each user never visited.

        A user who has been nearly everywhere may get a visited one.
        """
        keys = users.cpu()[:, None] * (self.places + 1)
        drawn = torch.randint(1, self.places + 1, (len(users), count))
        for _ in range(REDRAWS):
            at = torch.searchsorted(self._visited, keys + drawn).clamp(max=len(self._visited) - 1)
            visited = self._visited[at] == keys + drawn
            if not visited.any():
                break
            drawn[visited] = torch.randint(1, self.places + 1, (int(visited.sum()),))
        return drawn.to(users.device)

    @cached_property
    def _visited(self) -> Tensor:
        return torch.from_numpy(np.unique(self.user * (self.places + 1) + self.place))
