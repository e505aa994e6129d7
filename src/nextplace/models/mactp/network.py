"""MACTP's network. Numbers are those of the paper's equations."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from nextplace.models.mactp.blocks import SegmentEncoder, TimeEncoding
from nextplace.models.mactp.distance import DistanceDecay
from nextplace.models.mactp.node2vec import node2vec
from nextplace.models.mactp.pointer import Pointer, add_by_place
from nextplace.models.mactp.settings import MactpSettings
from nextplace.models.neural import (
    AdjacencyLists,
    Batch,
    EmbeddingTable,
    Network,
    OutputLayer,
    State,
    Trainset,
    Vocabulary,
    attend,
    within_sessions,
)
from nextplace.models.neural.network import great_circle_km
from nextplace.util.arrays import Ints


class Encoding(NamedTuple):
    """By target: the five parts of equation 21, and the weights that made them."""

    user: Tensor
    social: Tensor
    preference: Tensor
    history: Tensor
    current: Tensor
    friend_weights: Tensor  # over the user's row of `friends`
    checkin_weights: Tensor  # over the window's steps
    segment_weights: Tensor  # over the window's steps, each segment's on its first
    points: Tensor  # by step, not by target


class MactpState(NamedTuple):
    """By target."""

    joined: Tensor  # the input of equation 21
    current: Tensor  # the LSTM's state
    position: Tensor  # of the last check-in
    visited: Tensor  # the place of each step in the window
    bonus: Tensor  # the pointer's, by step


class MactpNetwork(Network[MactpSettings]):
    added_weights = ("pointer.sequels.", "distance.", "log_friend_sharpness")
    log_friend_sharpness: Tensor

    def __init__(self, settings: MactpSettings, vocabulary: Vocabulary) -> None:
        super().__init__(settings, vocabulary)
        category_width = settings.category_width * vocabulary.has_categories
        point_width = settings.time_width + settings.place_width + category_width
        social_width = settings.social_width * settings.social
        self.time = TimeEncoding(settings.time_width)
        self.places = EmbeddingTable(vocabulary, "place", settings.place_width, std=0.02)
        self.categories = EmbeddingTable(vocabulary, "category", category_width) if category_width else None
        self.users = EmbeddingTable(vocabulary, "user", settings.user_width)

        self.gru = nn.GRU(point_width, settings.gru_width, batch_first=True)
        self.user_to_gru = _projection(settings.user_width, settings.gru_width)
        self.segments = SegmentEncoder(point_width, settings)
        self.lstm = nn.LSTM(point_width, settings.lstm_width, batch_first=True)
        self.lstm_to_point = _projection(settings.lstm_width, point_width)
        self.dropout = nn.Dropout(settings.dropout)
        joined = settings.user_width + social_width + settings.gru_width + point_width + settings.lstm_width
        self.output = OutputLayer(vocabulary, settings, joined, self.places)
        if settings.pointer:
            self.pointer = Pointer(point_width, settings.lstm_width)
        if settings.distance:
            self.distance = DistanceDecay(settings.lstm_width)
        if settings.social:
            self.social = EmbeddingTable(vocabulary, "user", social_width, std=0.02)
            self.friends = AdjacencyLists(vocabulary, "user", settings.friends)
            self.user_to_social = _projection(settings.user_width, social_width)
            self.register_buffer("log_friend_sharpness", torch.tensor([math.log(settings.friend_sharpness)]))

    def prepare(self, trainset: Trainset) -> None:
        if self.settings.social:
            user, friend = np.concatenate([trainset.friends, trainset.friends[:, ::-1]]).T
            order = np.lexsort((friend, -np.bincount(trainset.user)[friend]))
            self.friends.fill(user[order], friend[order])

    def initialise(self, trainset: Trainset) -> None:
        moves = trainset.moves
        self._start_from_graph(self.places, moves, trainset.seed)
        if self.categories is not None:
            self._start_from_graph(self.categories, self.vocabulary.category[moves], trainset.seed)
        if self.settings.social:
            self._start_from_graph(self.social, trainset.friends, trainset.seed)

    def exempt_from_decay(self) -> Iterator[nn.Parameter]:
        if self.settings.pointer:
            yield from (self.pointer.sequels.terms, self.pointer.sequels.gains.bias)
        if self.settings.distance:
            yield self.distance.exponent.bias
        if self.settings.social and self.settings.decay_exempt != "none":
            yield from self.social.parameters()
        if self.settings.decay_exempt == "all":
            yield from self.places.parameters()
            yield from () if self.categories is None else self.categories.parameters()

    def _start_from_graph(self, table: EmbeddingTable, edges: Ints, seed: int) -> None:
        s, edges = self.settings, edges[edges.all(axis=1)]
        if s.walks and len(edges):
            shape = table.num_embeddings, table.embedding_dim
            vectors = node2vec(edges, *shape, s.walks, s.walk_length, s.walk_p, s.walk_q, seed)
            linked = np.flatnonzero(vectors.any(axis=1))
            table.weight.data[linked] = torch.from_numpy(vectors[linked]).to(table.weight.device)

    def points(self, batch: Batch) -> Tensor:
        """Equation 1."""
        parts = [self.time(batch.clock), self.places(batch.place)]
        return torch.cat(parts if self.categories is None else [*parts, self.categories(batch.category)], -1)

    def social_vectors(self, users: Tensor) -> tuple[Tensor, Tensor]:
        """Equations 2 to 4, and the weight of each friend."""
        if not self.settings.social:
            return (self.place_point.new_zeros(len(users), 0),) * 2
        friends = self.friends(users)
        query = self.user_to_social(self.users(users)) * self.log_friend_sharpness.exp()
        summary, weights = attend(query[:, None], self.social(friends), friends[:, None] > 0)
        return self.social(users) + summary[:, 0], weights[:, 0]

    def encode_parts(self, batch: Batch) -> Encoding:
        points, user, earlier = self.points(batch), self.users(batch.user), batch.before_session
        social, friend_weights = self.social_vectors(batch.user)
        states = self.gru(points)[0]  # 5
        preference, checkin_weights = attend(self.user_to_gru(user)[:, None], states, earlier)  # 6, 7
        segments = within_sessions(self._segment_at_each_step, points, batch)  # 8-17
        current = within_sessions(lambda steps, _: self.lstm(steps)[0], points, batch)  # 18
        opening = (batch.session_start == batch.steps)[:, None]
        history, segment_weights = attend(self.lstm_to_point(current), segments, earlier & opening)  # 19, 20
        return Encoding(
            user=user[batch.window],
            social=social[batch.window],
            preference=batch.at_targets(preference),
            history=batch.at_targets(history),
            current=batch.at_targets(current),
            friend_weights=friend_weights[batch.window],
            checkin_weights=batch.at_targets(checkin_weights),
            segment_weights=batch.at_targets(segment_weights),
            points=points,
        )

    def _segment_at_each_step(self, points: Tensor, mask: Tensor) -> Tensor:
        segments: Tensor = self.segments(points, mask)
        return segments[:, None].expand_as(points)

    def encode(self, batch: Batch) -> State:
        encoding = self.encode_parts(batch)
        joined = self.dropout(torch.cat(encoding[:5], dim=-1))
        bonus = encoding.checkin_weights.new_zeros(())
        if self.settings.pointer:
            if self.training and self.settings.pointer_alone:
                # The head soon knows the training targets by heart, and would leave the pointer no work.
                joined = joined * (torch.rand_like(joined[:, :1]) >= self.settings.pointer_alone)
            points, attention = encoding.points, (encoding.checkin_weights, encoding.segment_weights)
            places = points.narrow(-1, self.settings.time_width, self.settings.place_width)
            bonus = self.pointer(batch, points, places, encoding.current, *attention)
        position = batch.at_targets(batch.point)
        return MactpState(joined, encoding.current, position, batch.place[batch.window], bonus)

    def score(self, state: State, places: Tensor) -> Tensor:
        state = MactpState(*state)
        scores = self._without_pointer(state, places, self.place_point[places])
        return add_by_place(scores, places, state.visited, state.bonus) if self.settings.pointer else scores

    def score_new_places(self, state: State, batch: Batch) -> Tensor | None:
        """The pointer can name a place that has no weights. Equation 21 scores it by row 0."""
        if not self.settings.pointer:
            return None
        state = MactpState(*state)
        scores = self._without_pointer(state, state.visited.new_zeros(1, 1), batch.point[batch.window])
        first = (batch.first_visit[batch.window] == batch.steps) & (batch.steps <= batch.last[:, None])
        return (scores + state.bonus).masked_fill(~first | (state.visited > 0), -torch.inf)

    def _without_pointer(self, state: MactpState, places: Tensor, positions: Tensor) -> Tensor:
        """Equation 21, before its softmax, and the distance term."""
        scores: Tensor = self.output(state.joined, places)
        if self.settings.distance:
            scores = scores + self.distance(state.current, great_circle_km(state.position, positions))
        return scores


def _projection(width: int, to: int) -> nn.Module:
    """A dot product needs equal widths, which the paper's sizes do not always give."""
    return nn.Identity() if width == to else nn.Linear(width, to, bias=False)
