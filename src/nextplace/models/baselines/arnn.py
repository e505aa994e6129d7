"""ARNN (Guo et al., AAAI 2020): an LSTM whose input attends over each place's neighbours in a graph."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from nextplace.models.baselines.metapaths import frequent_neighbours, meta_paths
from nextplace.models.baselines.recurrent import PlaceAndSlot, RecurrentSettings
from nextplace.models.neural import (
    AS_PUBLISHED,
    AdjacencyLists,
    Batch,
    Decay,
    EmbeddingTable,
    Network,
    NeuralModel,
    OutputLayer,
    Rate,
    Share,
    State,
    Trainset,
    Vocabulary,
    Width,
    attend,
)


class ArnnSettings(RecurrentSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {
        **AS_PUBLISHED,
        "place_width": 100,
        "time_width": 10,
        "category_width": 50,
        "user_width": 40,
        "width": 64,
        "dropout": 0.3,
        "learning_rate": 1e-3,
        "weight_decay": 1e-5,
        "batch": 64 * 8,  # 64 sequences of about a session
        "stride": 8,
        "epochs": 20,
    }

    category_width: Width = 16
    """The width of a category's vector."""
    user_width: Width = 64
    """The width of a user's vector, and of the state once it is projected."""
    neighbours: int = Field(10, ge=1, le=150)
    """How many neighbours each place attends over."""
    learning_rate: Rate = 0.012
    weight_decay: Decay = 0.71
    final_rate: Rate = 0.15
    width: Width = 32
    place_width: Width = 128
    dropout: Share = 0.6


class ArnnNetwork(Network[ArnnSettings]):
    def __init__(self, settings: ArnnSettings, vocabulary: Vocabulary) -> None:
        super().__init__(settings, vocabulary)
        self.inputs, self.dropout = PlaceAndSlot(settings, vocabulary), nn.Dropout(settings.dropout)
        self.users = EmbeddingTable(vocabulary, "user", settings.user_width)
        self.neighbours = AdjacencyLists(vocabulary, "place", settings.neighbours)
        self.match = nn.Parameter(torch.eye(settings.place_width))  # W_a
        width = self.inputs.width + settings.place_width
        if vocabulary.has_categories:
            self.categories = EmbeddingTable(vocabulary, "category", settings.category_width)
            width += settings.category_width
        self.layer = nn.LSTM(width, settings.width, batch_first=True)
        self.narrow = nn.Linear(settings.width, settings.user_width)
        self.output = OutputLayer(vocabulary, settings, 2 * settings.user_width, self.inputs.places)

    def initialise(self, trainset: Trainset) -> None:
        paths = meta_paths(trainset, self.vocabulary).values()
        self.neighbours.fill(*frequent_neighbours(paths, trainset.places, np.random.default_rng(0)))

    def encode(self, batch: Batch) -> State:
        distinct, which = torch.unique(batch.place, return_inverse=True)
        table, neighbours = self.inputs.places, self.neighbours(distinct)
        context, _ = attend(
            table(distinct)[:, None] @ self.match.T, table(neighbours), neighbours[:, None] > 0
        )
        parts = [self.inputs(batch), nn.functional.embedding(which, context[:, 0])]
        if self.vocabulary.has_categories:
            parts.append(self.categories(batch.category))
        state = batch.at_targets(self.layer(self.dropout(torch.cat(parts, -1)))[0])
        return (torch.cat([self.narrow(state), self.users(batch.target_user)], -1),)

    def score(self, state: State, places: Tensor) -> Tensor:
        return self.output.forward(state[0], places)


class Arnn(NeuralModel[ArnnSettings]):
    settings_type = ArnnSettings
    network_type = ArnnNetwork
