"""DRCF (Manotumruksa et al., CIKM 2017): recurrent matrix factorisation beside a recurrent perceptron."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from nextplace.models.neural import (
    Batch,
    Count,
    EmbeddingTable,
    NeuralModel,
    PopularityPrior,
    State,
    Vocabulary,
    Width,
)
from nextplace.models.neural.sampled import SAMPLED_AS_PUBLISHED, SampledNetwork, SampledSettings


class DrcfSettings(SampledSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {
        **SAMPLED_AS_PUBLISHED,
        "width": 10,
        "perceptron_width": 10,
        "start_std": 0.01,
        "negatives": 1,
        "batch": 256,
        "learning_rate": 1e-3,
        "epochs": 50,
    }
    SEARCH: ClassVar[dict[str, Any]] = {"width": [16, 32, 64], "batch": [256, 512, 1024]}

    width: Width = 32
    """The width of the two factorisation towers."""
    perceptron_width: int = Field(16, ge=2, le=2048)
    """The perceptron's layers are 3, 2 and 1 times this wide, and its two towers half."""
    start_std: float = Field(0.1, gt=0, le=10)
    """The standard deviation that the tables start with."""
    history: Width = 5
    stride: Width = 1
    batch: Count = 1024


class Tower(nn.Module):
    def __init__(self, vocabulary: Vocabulary, width: int, std: float) -> None:
        super().__init__()
        self.users = EmbeddingTable(vocabulary, "user", width, std)
        self.candidates, self.past = (EmbeddingTable(vocabulary, "place", width, std) for _ in range(2))
        self.layer = nn.RNN(width, width, batch_first=True)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The recent preference r and the lasting preference P[u], each [T, 1, width]."""
        recent = batch.at_targets(self.layer(self.past(batch.place))[0])
        return recent[:, None], self.users(batch.target_user)[:, None]


class DrcfNetwork(SampledNetwork[DrcfSettings]):
    def __init__(self, settings: DrcfSettings, vocabulary: Vocabulary) -> None:
        super().__init__(settings, vocabulary)
        d, p, m = settings.width, settings.perceptron_width, settings.perceptron_width // 2
        self.pair_floats = 3 * p
        self.towers = nn.ModuleList(Tower(vocabulary, width, settings.start_std) for width in (d, d, m, m))
        sizes = ((1 + 3 * m, 3 * p), (3 * p, 2 * p), (2 * p, p))
        self.perceptron = nn.Sequential(
            *(part for size in sizes for part in (nn.Linear(*size), nn.ReLU(True)))
        )
        self.output, self.prior = nn.Linear(1 + d + p, 1), PopularityPrior(vocabulary, settings)

    def encode(self, batch: Batch) -> State:
        return tuple(preference for tower in self.towers for preference in tower(batch))

    def score(self, state: State, places: Tensor) -> Tensor:
        r1, p1, r2, p2, r3, p3, r4, p4 = state
        q1, q2, q3, q4 = (tower.get_submodule("candidates")(places) for tower in self.towers)
        parts = (_dot(r4 + p4, q4)[..., None], r3, p3, q3)
        deep = self.perceptron(torch.cat([part.expand(len(r1), places.shape[1], -1) for part in parts], -1))
        # The output layer is applied part by part, which spares a [T, n, width] product.
        w_dot, w_product, w_deep = torch.split(self.output.weight[0], [1, r1.shape[-1], deep.shape[-1]])
        factorised = w_dot * _dot(r2 + p2, q2) + _dot(w_product * r1 * p1, q1)
        scores: Tensor = factorised + deep @ w_deep + self.output.bias + self.prior(places)
        return scores


def _dot(preferences: Tensor, candidates: Tensor) -> Tensor:
    return torch.einsum("tnd,tnd->tn", preferences, candidates)


class Drcf(NeuralModel[DrcfSettings]):
    settings_type = DrcfSettings
    network_type = DrcfNetwork
