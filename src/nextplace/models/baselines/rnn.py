"""RNN-Short and RNN-Long (Feng et al., WWW 2018): one network, which reads a session or a month."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from pydantic import Field
from torch import Tensor, nn

from nextplace.models.baselines.recurrent import PlaceAndSlot, RecurrentSettings, recurrent_layer, state_from
from nextplace.models.neural import (
    AS_PUBLISHED,
    Batch,
    Count,
    Decay,
    Network,
    NeuralModel,
    OutputLayer,
    Rate,
    Share,
    State,
    Vocabulary,
    Width,
)

DEEPMOVE_TRAINING: Mapping[str, Any] = {
    **AS_PUBLISHED,
    "learning_rate": 5e-4,
    "weight_decay": 1e-5,
    "schedule": "plateau",
    "epochs": 20,
    "patience": 6,
    "clip": 5,
    "batch": 8,  # about one session
    "stride": 8,
}


class RnnSettings(RecurrentSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {
        **DEEPMOVE_TRAINING,
        "cell": "lstm",
        "place_width": 500,
        "time_width": 10,
        "width": 500,
        "dropout": 0.3,
    }

    cell: Literal["gru", "lstm"] = "gru"
    """The papers name a GRU, and the released models are LSTMs."""
    learning_rate: Rate = 0.011
    weight_decay: Decay = 0.16
    batch: Count = 256
    final_rate: Rate = 0.099
    width: Width = 128
    dropout: Share = 0.47


class RnnLongSettings(RnnSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {**RnnSettings.PAPER, "width": 200, "dropout": 0.5, "history": 256}

    days: float = Field(30, ge=0, le=1e5)
    """How far before the current session to start reading, within `history`."""
    weight_decay: Decay = 0.044
    epochs: Count = 10
    final_rate: Rate = 0.057
    dropout: Share = 0.42


class RnnNetwork(Network[RnnSettings]):
    def __init__(self, settings: RnnSettings, vocabulary: Vocabulary) -> None:
        super().__init__(settings, vocabulary)
        self.inputs, self.dropout = PlaceAndSlot(settings, vocabulary), nn.Dropout(settings.dropout)
        self.layer = recurrent_layer(settings.cell, self.inputs.width, settings.width)
        self.output = OutputLayer(vocabulary, settings, settings.width, self.inputs.places)

    def first_step(self, batch: Batch) -> Tensor:
        """Where each target starts reading."""
        return batch.at_targets(batch.session_start)

    def encode(self, batch: Batch) -> State:
        state = state_from(self.first_step(batch), self.layer, self.dropout(self.inputs(batch)), batch)
        return (self.dropout(nn.functional.selu(state)),)

    def score(self, state: State, places: Tensor) -> Tensor:
        return self.output.forward(state[0], places)


class RnnLongNetwork(RnnNetwork):
    settings: RnnLongSettings

    def first_step(self, batch: Batch) -> Tensor:
        session_began = batch.hours[batch.window, super().first_step(batch), None]
        return (batch.hours[batch.window] < session_began - 24 * self.settings.days).sum(1)


class RnnShort(NeuralModel[RnnSettings]):
    settings_type = RnnSettings
    network_type = RnnNetwork


class RnnLong(NeuralModel[RnnLongSettings]):
    settings_type = RnnLongSettings
    network_type = RnnLongNetwork
