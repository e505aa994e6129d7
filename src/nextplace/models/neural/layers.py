"""Building blocks.

What is kept by user or place goes in an `EmbeddingTable` or `AdjacencyLists`, so that it can be forgotten.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from nextplace.models.neural.batches import Batch
from nextplace.models.neural.settings import NeuralSettings
from nextplace.models.neural.vocabulary import Axis, Vocabulary
from nextplace.util.arrays import Ints


class EmbeddingTable(nn.Embedding):
    """A learned row for each user, place or category. Row 0 is the mean user, or else zero.

    Args:
        vocabulary: Says how many rows there are.
        axis: What the rows stand for: "user", "place" or "category".
        width: The length of a row.
        std: The standard deviation that the rows start with.
    """

    def __init__(self, vocabulary: Vocabulary, axis: Axis, width: int, std: float = 0.1) -> None:
        super().__init__(vocabulary.rows(axis), width, padding_idx=0)
        self.axis = axis
        self.weight.data.mul_(std)


class AdjacencyLists(nn.Module):
    """A fixed list for each user or place, of up to `width` others of its kind, padded with 0.

    Args:
        vocabulary: Says how many lists there are.
        axis: Whose lists they are, and what they hold: "user" or "place".
        width: The longest list.
    """

    lists: Tensor

    def __init__(self, vocabulary: Vocabulary, axis: Axis, width: int) -> None:
        super().__init__()
        self.axis = axis
        self.register_buffer("lists", torch.zeros(vocabulary.rows(axis), width, dtype=torch.int32))

    def fill(self, source: Ints, target: Ints) -> None:
        """Link each source to its first `width` targets."""
        order = np.argsort(source, kind="stable")
        source, target = source[order], target[order]
        column = np.arange(len(source)) - np.searchsorted(source, source)
        lists = np.zeros(self.lists.shape, np.int32)
        fits = column < lists.shape[1]
        lists[source[fits], column[fits]] = target[fits]
        self.lists.copy_(torch.from_numpy(lists))

    def forward(self, numbers: Tensor) -> Tensor:
        return self.lists[numbers].long()


class PopularityPrior(nn.Module):
    """Adds to each place's score its log share of the visits under `popularity_prior`, and otherwise 0."""

    by_place: Tensor

    def __init__(self, vocabulary: Vocabulary, settings: NeuralSettings) -> None:
        super().__init__()
        by_place = torch.from_numpy(vocabulary.log_popularity * np.float32(settings.popularity_prior))
        self.register_buffer("by_place", by_place, persistent=False)

    def forward(self, places: Tensor) -> Tensor:
        return self.by_place[places]


class OutputLayer(nn.Module):
    """The layer `W x + b` over places. Under `tie_output`, W is the place table times a learned matrix."""

    def __init__(
        self, vocabulary: Vocabulary, settings: NeuralSettings, width: int, places: EmbeddingTable
    ) -> None:
        super().__init__()
        tied = settings.tie_output
        self.project = nn.Linear(width, places.embedding_dim, bias=False) if tied else nn.Identity()
        self.weights = places if tied else EmbeddingTable(vocabulary, "place", width, std=(3 * width) ** -0.5)
        self.bias = EmbeddingTable(vocabulary, "place", 1, std=0)
        self.prior = PopularityPrior(vocabulary, settings)

    def forward(self, features: Tensor, places: Tensor) -> Tensor:
        """[T, width] and [1 or T, n] -> [T, n]."""
        features, weights = self.project(features), self.weights(places)
        bias = self.bias(places)[..., 0] + self.prior(places)
        if len(places) == 1:
            return torch.addmm(bias, features, weights[0].T)
        scores: Tensor = bias + (weights * features[:, None]).sum(-1)
        return scores


def masked_softmax(scores: Tensor, allowed: Tensor) -> Tensor:
    """A softmax over the allowed entries of the last axis. Where none is allowed, all weights are 0."""
    return scores.masked_fill(~allowed, torch.finfo(scores.dtype).min).softmax(-1) * allowed


def attend(queries: Tensor, memory: Tensor, allowed: Tensor) -> tuple[Tensor, Tensor]:
    """Dot-product attention of [..., Q, H] over [..., M, H]: the sums, and the weights [..., Q, M]."""
    weights = masked_softmax(queries @ memory.mT, allowed)
    return weights @ memory, weights


def within_sessions(layer: Callable[[Tensor, Tensor], Tensor], inputs: Tensor, batch: Batch) -> Tensor:
    """Run `layer(steps [S, W, D], mask [S, W]) -> [S, W, H]` on each session: [B, L, D] -> [B, L, H]."""
    flat = inputs.flatten(0, 1)
    outputs = torch.cat(
        [
            layer(runs.take(flat), runs.mask)
            .flatten(0, 1)
            .index_select(0, runs.mask.flatten().nonzero()[:, 0])
            for runs in batch.sessions
        ]
    )
    origins = torch.cat([runs.steps[runs.mask] for runs in batch.sessions])
    by_step = outputs.new_zeros(len(flat), outputs.shape[1]).index_copy(0, origins, outputs)
    return by_step.view(*inputs.shape[:2], -1)


def unroll(cell: Callable[..., Tensor], batch: Batch, places: Tensor, *contexts: Tensor) -> Tensor:
    """[T, H]: each target's state, by `cell(state, place, *context)` from zero over inputs [B, L, ...].

    The state is as wide as a place's vector.
    """
    states = [torch.zeros_like(places[:, 0])]
    for step in zip(*(steps.unbind(1) for steps in (places, *contexts)), strict=True):
        states.append(cell(states[-1], *step))
    return batch.at_targets(torch.stack(states[1:], 1))


def positional_encoding(count: int, width: int, device: torch.device) -> Tensor:
    """[count, width]: the Transformer's sines and cosines."""
    column = torch.arange(width, device=device)
    angle = torch.arange(count, device=device)[:, None] / 10000 ** (column // 2 * 2 / width)
    return torch.where(column % 2 == 0, angle.sin(), angle.cos())
