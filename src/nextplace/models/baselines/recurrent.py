"""What the baselines built on stock recurrent layers share."""

from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from nextplace.models.neural import (
    Batch,
    Count,
    EmbeddingTable,
    NeuralSettings,
    Share,
    Vocabulary,
    Width,
)
from nextplace.models.neural.padding import pad_runs

RUN_BUCKETS = (3, 10, 30)


class RecurrentSettings(NeuralSettings):
    SEARCH: ClassVar[dict[str, Any]] = {
        "width": [32, 64, 128],
        "place_width": [64, 128],
        "dropout": (0.1, 0.7),
    }

    width: Width = 64
    """The width of the hidden state."""
    place_width: Width = 64
    """The width of a place's vector."""
    time_width: Width = 16
    """The width of a time slot's vector."""
    dropout: Share = 0.4
    """The share of inputs and features dropped in training."""
    batch: Count = 512


class PlaceAndSlot(nn.Module):
    """The input of DeepMove and its RNNs: a place and one of 48 time slots."""

    def __init__(self, settings: RecurrentSettings, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.places = EmbeddingTable(vocabulary, "place", settings.place_width)
        self.slots = small_embedding(48, settings.time_width)
        self.width = settings.place_width + settings.time_width

    def forward(self, batch: Batch) -> Tensor:
        return torch.cat([self.places(batch.place), self.slots(batch.clock.slot48)], -1)


def small_embedding(rows: int, width: int, std: float = 0.1) -> nn.Embedding:
    """A table for what is neither user, place nor category, which starts at the same scale as those."""
    table = nn.Embedding(rows, width)
    table.weight.data.mul_(std)
    return table


def recurrent_layer(cell: Literal["gru", "lstm"], inputs: int, width: int) -> nn.RNNBase:
    """One layer, with the starting weights of DeepMove's code."""
    layer: nn.RNNBase = {"gru": nn.GRU, "lstm": nn.LSTM}[cell](inputs, width, batch_first=True)
    weights = dict(layer.named_parameters())
    nn.init.xavier_uniform_(weights["weight_ih_l0"])
    nn.init.orthogonal_(weights["weight_hh_l0"])
    nn.init.zeros_(weights["bias_ih_l0"])
    nn.init.zeros_(weights["bias_hh_l0"])
    return layer


def state_from(first: Tensor, layer: nn.RNNBase, inputs: Tensor, batch: Batch) -> Tensor:
    """[T, H]: the state after each target's steps `first` [T] to `last` of `inputs` [B, L, D], from zero.

    Targets that start at the same step share one run of the layer, and other steps are skipped.
    """
    starts, run = torch.unique(batch.window * inputs.shape[1] + first, return_inverse=True)
    position = batch.last - first
    length = torch.zeros_like(starts).scatter_reduce(0, run, position + 1, "amax")
    states, begins, filled = [], torch.empty_like(starts), 0
    for runs in pad_runs(starts, length, RUN_BUCKETS):
        states.append(layer(runs.take(inputs.flatten(0, 1)))[0].flatten(0, 1))
        size, width = runs.steps.numel(), runs.steps.shape[1]
        begins[runs.members] = torch.arange(filled, filled + size, width, device=starts.device)
        filled += size
    return torch.cat(states).index_select(0, begins[run] + position)


def session_state(layer: nn.RNNBase, inputs: Tensor, batch: Batch) -> Tensor:
    """[T, H]: the state after the session that each target's last check-in belongs to."""
    return state_from(batch.at_targets(batch.session_start), layer, inputs, batch)
