"""GeoSAN (Lian et al., KDD 2020): self-attention over places and their map tiles, with nearby negatives."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from nextplace.data.geography import points_km
from nextplace.models.baselines.tiles import GeographyEncoder, transformer_layers
from nextplace.models.neural import (
    Batch,
    Count,
    Decay,
    EmbeddingTable,
    NeuralModel,
    PopularityPrior,
    Rate,
    Share,
    State,
    Trainset,
    Vocabulary,
    Width,
    positional_encoding,
)
from nextplace.models.neural.sampled import SAMPLED_AS_PUBLISHED, SampledNetwork, SampledSettings


class GeosanSettings(SampledSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {
        **SAMPLED_AS_PUBLISHED,
        "place_width": 50,
        "tile_width": 50,
        "layers": 2,
        "dropout": 0.5,
        "tile_dropout": 0.5,
        "negatives": 5,
        "history": 50,
        "stride": 51,  # with `history`, windows of up to 100
        "batch": 64 * 51,  # 64 windows
        "learning_rate": 1e-3,
        "epochs": 50,
    }
    SEARCH: ClassVar[dict[str, Any]] = {"layers": [1, 2], "dropout": (0.0, 0.5), "batch": [512, 1024]}

    place_width: Width = 48
    """The width of a place's vector."""
    tile_width: Width = 16
    """The width of a map tile's vector."""
    layers: int = Field(2, ge=1, le=32)
    """Causal self-attention layers."""
    decoder: bool = True
    """Let each candidate attend over the history."""
    dropout: Share = 0.19
    """Dropout in the history's layers."""
    tile_dropout: Share = 0.0
    """Dropout in the layers that encode a tile."""
    nearest: Count = 2000
    """Under `loss=paper`, negatives come from this many places nearest to the answer."""
    sampler: Literal["uniform", "popular"] = "uniform"
    """Under `loss=paper`, `popular` draws in proportion to ln(1 + visits)."""
    negative_temperature: float = Field(1, ge=0.01)
    """Under `loss=paper`, the higher this is, the more alike the negatives weigh."""
    batch: Count = 512
    epochs: Count = 10
    learning_rate: Rate = 0.0034
    weight_decay: Decay = 2.4
    final_rate: Rate = 0.079
    negatives: Width = 36


class GeosanNetwork(SampledNetwork[GeosanSettings]):
    betas = (0.9, 0.98)

    def __init__(self, settings: GeosanSettings, vocabulary: Vocabulary) -> None:
        super().__init__(settings, vocabulary)
        self.width = settings.place_width + settings.tile_width
        self.pair_floats = self.width if settings.decoder else 1
        xavier = (2 / (vocabulary.rows("place") + settings.place_width)) ** 0.5
        self.places = EmbeddingTable(vocabulary, "place", settings.place_width, std=xavier)
        self.geography = GeographyEncoder(settings.tile_width, settings.tile_dropout)
        self.layers = transformer_layers(settings.layers, self.width, settings.dropout)
        self.norm, self.dropout = nn.LayerNorm(self.width), nn.Dropout(settings.dropout)
        self.prior = PopularityPrior(vocabulary, settings)
        self._encoded_tiles: Tensor | None = None  # by place; NaN until it is first a candidate

    def prepare_to_predict(self) -> None:
        super().prepare_to_predict()
        shape = (len(self.place_point), self.settings.tile_width)
        self._encoded_tiles = self.place_point.new_full(shape, torch.nan)

    def embed(self, places: Tensor, tiles: Tensor) -> Tensor:
        return torch.cat([self.places(places) * self.settings.place_width**0.5, tiles], -1)

    def _tiles(self, places: Tensor) -> Tensor:
        """A tile costs more to encode than a candidate to score, so answers reuse those already encoded."""
        if self.training or self._encoded_tiles is None:
            return self.geography.forward(self.place_point[places])
        if len(new := places[self._encoded_tiles[places, 0].isnan()]):
            self._encoded_tiles[new] = self.geography(self.place_point[new]).detach()
        return self._encoded_tiles[places]

    def encode(self, batch: Batch) -> State:
        inputs = self.embed(batch.place, self.geography(batch.point)) * self.width**0.5
        steps = self.dropout(inputs + positional_encoding(len(batch.steps), self.width, inputs.device))
        for layer in self.layers:
            steps = layer(steps, src_mask=batch.steps > batch.steps[:, None])
        if not self.settings.decoder:
            return (batch.at_targets(steps),)
        unseen = torch.where(batch.steps > batch.last[:, None], -torch.inf, 0.0)
        return batch.at_targets(steps), steps.index_select(0, batch.window), unseen[:, None]

    def score(self, state: State, places: Tensor) -> Tensor:
        distinct, which = torch.unique(places, return_inverse=True)
        vectors = nn.functional.embedding(which, self.embed(distinct, self._tiles(distinct)))
        preference = state[0][:, None]
        if self.settings.decoder:
            steps, unseen = state[1:]
            match = torch.baddbmm(
                unseen, vectors.expand(len(steps), -1, -1), steps.mT, alpha=self.width**-0.5
            )
            preference = self.norm(torch.baddbmm(preference, match.softmax(-1), steps))
        scores: Tensor = torch.einsum("tnd,tnd->tn", preference, vectors) + self.prior(places)
        return scores

    def paper_loss(self, batch: Batch, answer: Tensor, trainset: Trainset) -> Tensor:
        negatives, log_chance = self.nearby_negatives(answer)
        scores = self.score_with_negatives(batch, answer, negatives)
        weights = importance(scores[:, 1:], log_chance, self.settings.negative_temperature)
        softplus = nn.functional.softplus
        return (softplus(-scores[:, 0]) + (weights * softplus(scores[:, 1:])).sum(1)).mean()

    def nearby_negatives(self, answer: Tensor) -> tuple[Tensor, Tensor]:
        """[T, negatives] places near each answer, and the logarithm of their weight in the draw.

        A place without a position counts as near to all.
        """
        vocabulary, settings = self.vocabulary, self.settings
        points = points_km(vocabulary.lat, vocabulary.lon)
        appeal = np.log1p(vocabulary.visits) if settings.sampler == "popular" else vocabulary.visits > 0
        weight = torch.as_tensor(appeal, dtype=torch.float32).clamp(min=1e-20)
        limit, drawn = min(settings.nearest, len(points) - 1), []
        for answers in torch.split(answer.cpu(), max(1, 2**21 // len(points))):
            remoteness = -points[answers.numpy()] @ points.T  # sorts as the distance does
            near = torch.from_numpy(~(remoteness > np.partition(remoteness, limit)[:, limit, None]))
            chance = (weight * near).scatter(1, answers[:, None], 0)
            drawn.append(torch.multinomial(chance, settings.negatives, replacement=True))
        negatives = torch.cat(drawn)
        return negatives.to(answer.device), weight[negatives].log().to(answer.device)


def importance(scores: Tensor, log_chance: Tensor, temperature: float) -> Tensor:
    """Each negative's weight in the loss."""
    return (scores / temperature - log_chance).softmax(-1)


class Geosan(NeuralModel[GeosanSettings]):
    settings_type = GeosanSettings
    network_type = GeosanNetwork
