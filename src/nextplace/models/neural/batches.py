"""Queries as tensors, for training and ranking alike.

A user's history is cut into blocks of `stride` check-ins. A window is one block and the `history - 1`
check-ins before it, and it serves every query whose last check-in lies in that block. So what a query sees
depends on nothing but its own history, provided that the network lets no step read a later one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nextplace.data.geography import haversine_km, points_km
from nextplace.data.sessions import session_starts
from nextplace.log import NO_TIME, Log, Queries
from nextplace.models.neural.padding import PaddedRuns, pad_runs
from nextplace.models.neural.settings import NeuralSettings
from nextplace.models.neural.vocabulary import Vocabulary
from nextplace.util.arrays import Floats, Ints, spans

UNKNOWN_KM = 5.0
"""Stands in for a distance to or from a place without a position."""

STEPS_AT_ONCE = 1 << 14
SESSION_BUCKETS = (3, 10)

HOURS_A_WEEK = 168


class Clock(NamedTuple):
    """Local times."""

    seconds: Tensor  # int64, since 1970 on the local clock

    @property
    def hour(self) -> Tensor:
        return self.seconds // 3600 % 24

    @property
    def weekday(self) -> Tensor:
        """Monday is 0."""
        return (self.seconds // 86400 + 3) % 7

    @property
    def hour_of_week(self) -> Tensor:
        return 24 * self.weekday + self.hour

    @property
    def slot48(self) -> Tensor:
        """The hour, plus 24 at weekends."""
        return self.hour + 24 * (self.weekday >= 5)

    @property
    def month(self) -> Tensor:
        """January is 0."""
        months = self.seconds.cpu().numpy().astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)
        return torch.as_tensor(months % 12, device=self.seconds.device)


@dataclass(frozen=True)
class Batch:
    """B windows of up to L steps, oldest first and padded on the right, and the T targets that they serve."""

    user: Tensor  # [B]
    # By step, [B, L]
    mask: Tensor  # False on padding
    place: Tensor
    place_code: Tensor  # the log's, which tells apart the places that have no number
    category: Tensor
    clock: Clock
    hours: Tensor  # since the window's first step
    gap_hours: Tensor  # since the step before, like gap_km; 0 at a history's first check-in
    gap_km: Tensor
    point: Tensor  # [B, L, 3], for `Network.km`
    session_start: Tensor  # the first step of this step's session
    # By target, [T]
    window: Tensor
    last: Tensor  # the last step that the target may see
    target_clock: Clock  # without a target time: the last check-in's, plus the user's median gap
    target_gap_hours: Tensor
    # Where things came from
    queries: Ints  # [T]
    visits: Ints  # [B, L], into the queries' `history`

    def at_targets(self, by_step: Tensor) -> Tensor:
        """[B, L, ...] -> [T, ...], taken at each target's last step."""
        return by_step.flatten(0, 1).index_select(0, self.window * by_step.shape[1] + self.last)

    @property
    def target_user(self) -> Tensor:
        return self.user[self.window]

    @property
    def steps(self) -> Tensor:
        return torch.arange(self.mask.shape[1], device=self.mask.device)

    @property
    def before_session(self) -> Tensor:
        """[B, L, L]: whether step j comes before the session of step i."""
        return self.steps < self.session_start[..., None]

    @cached_property
    def first_visit(self) -> Tensor:
        """[B, L]: the first step at this step's place."""
        return (self.place_code[:, :, None] == self.place_code[:, None]).byte().argmax(-1)

    @cached_property
    def sessions(self) -> list[PaddedRuns]:
        """Every session of every window."""
        windows, steps = self.mask.shape
        first = self.session_start + steps * torch.arange(windows, device=self.mask.device)[:, None]
        first, length = torch.unique_consecutive(first[self.mask], return_counts=True)
        return pad_runs(first, length, SESSION_BUCKETS)


class Batcher:
    """Serves those of the queries that have a history."""

    def __init__(
        self,
        log: Log,
        queries: Queries,
        vocabulary: Vocabulary,
        settings: NeuralSettings,
        device: torch.device,
    ) -> None:
        self._queries, self._vocabulary, self._device = queries, vocabulary, device
        self._categories = vocabulary.category_numbers(log)
        asked = np.flatnonzero(queries.stop > queries.start)
        self._asked = asked[np.lexsort((queries.stop[asked], queries.user[asked], queries.start[asked]))]
        start, stop, user = (column[self._asked] for column in (queries.start, queries.stop, queries.user))
        block = (stop - 1 - start) // settings.stride * settings.stride
        self._low = start + np.maximum(block - settings.history + 1, 0)
        changes = np.diff(np.stack([start, user, block]), prepend=-1).any(axis=0)
        self._first = np.flatnonzero(changes)  # by window: its first target, in the order of `_asked`
        self._targets = np.diff(self._first, append=len(start))
        self._length = (stop - self._low)[self._first + self._targets - 1]
        self._session_start = session_starts(queries.history.time, start, stop, settings.hour_gap)

    def __len__(self) -> int:
        return len(self._asked)

    def in_order(self, size: int) -> Iterator[Batch]:
        """Batches of at most `size` targets, and fewer where each brings a long window of its own."""
        targets, owner = self._targets_of(np.argsort(self._length, kind="stable"))
        cost = np.maximum(size * self._length[owner] / self._targets[owner] / STEPS_AT_ONCE, 1)
        cuts = np.flatnonzero(np.diff((np.cumsum(cost) - cost) // size)) + 1
        parts = np.split(np.arange(len(targets)), cuts)
        return (self._batch(targets[part], owner[part]) for part in parts if len(part))

    def shuffled(self, size: int, random: np.random.Generator) -> Iterator[Batch]:
        """Batches in random order. Short windows go together, so that little is padding."""
        length_class = np.ceil(np.log(self._length) / np.log(4))
        targets, owner = self._targets_of(np.argsort(length_class + random.random(len(length_class))))
        parts = np.array_split(np.arange(len(targets)), -(-len(targets) // size))
        return (self._batch(targets[parts[i]], owner[parts[i]]) for i in random.permutation(len(parts)))

    def _targets_of(self, windows: Ints) -> tuple[Ints, Ints]:
        """The targets of these windows, end to end, and the window of each."""
        return spans(self._first[windows], self._targets[windows]), np.repeat(windows, self._targets[windows])

    def _positions(self, visits: Ints) -> tuple[Floats, Floats]:
        """Those of the fit, as candidates have, so that a moved place is not far from itself."""
        history, fitted = self._queries.history, self._vocabulary
        place = fitted.place_numbers(history.place[visits])
        known = ~np.isnan(fitted.lat[place])
        return (
            np.where(known, fitted.lat[place], history.lat[visits]),
            np.where(known, fitted.lon[place], history.lon[visits]),
        )

    def _batch(self, targets: Ints, owner: Ints) -> Batch:
        queries, history, vocabulary = self._queries, self._queries.history, self._vocabulary
        windows, window = np.unique(owner, return_inverse=True)
        asked, first_query = self._asked[targets], self._asked[self._first[windows]]
        low, length = self._low[self._first[windows], None], self._length[windows, None]
        mask = np.arange(length.max()) < length
        visits = low + np.minimum(np.arange(length.max()), length - 1)
        before = np.maximum(visits - 1, queries.start[first_query, None])

        time, (lat, lon) = history.time[visits], self._positions(visits)
        km = np.nan_to_num(haversine_km(*self._positions(before), lat, lon), nan=UNKNOWN_KM)
        user, last = vocabulary.user_numbers(queries.user[first_query]), queries.stop[asked] - 1
        guess = history.time[last] + vocabulary.median_gap[user[window]].astype(np.int64)
        at = np.where(queries.at[asked] == NO_TIME, guess, queries.at[asked])
        category = self._categories[np.minimum(history.category[visits], len(self._categories) - 1)]

        def tensor(values: NDArray[Any]) -> Tensor:
            kind = torch.float32 if values.dtype.kind == "f" else None
            return torch.as_tensor(values, dtype=kind, device=self._device)

        return Batch(
            user=tensor(user),
            mask=tensor(mask),
            place=tensor(vocabulary.place_numbers(history.place[visits]) * mask),
            place_code=tensor(history.place[visits]),
            category=tensor(category * mask),
            clock=Clock(tensor(time + 60 * history.offset[visits].astype(np.int64))),
            hours=tensor((time - time[:, :1]) / 3600),
            gap_hours=tensor((time - history.time[before]) / 3600),
            gap_km=tensor(np.where(before < visits, km, 0)),
            point=tensor(points_km(lat, lon)),
            session_start=tensor(np.maximum(self._session_start[visits] - low, 0)),
            window=tensor(window),
            last=tensor(last - low[window, 0]),
            target_clock=Clock(tensor(at + 60 * queries.offset[asked].astype(np.int64))),
            target_gap_hours=tensor(np.maximum(at - history.time[last], 0) / 3600),
            queries=asked,
            visits=visits,
        )
