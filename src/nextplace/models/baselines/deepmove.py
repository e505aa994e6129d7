"""DeepMove (Feng et al., WWW 2018): the current session attends over the user's earlier ones."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from nextplace.models.baselines.recurrent import (
    PlaceAndSlot,
    RecurrentSettings,
    recurrent_layer,
    session_state,
)
from nextplace.models.baselines.rnn import DEEPMOVE_TRAINING
from nextplace.models.neural import (
    Batch,
    Decay,
    EmbeddingTable,
    Network,
    NeuralModel,
    OutputLayer,
    Rate,
    Share,
    State,
    Vocabulary,
    Width,
    attend,
)


class DeepMoveSettings(RecurrentSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {
        **DEEPMOVE_TRAINING,
        "place_width": 300,
        "time_width": 20,
        "user_width": 30,
        "width": 300,
        "dropout": 0.6,
        "clip": 2,
        "history": 256,
    }

    memory: Literal["sequential", "averaged"] = "sequential"
    """Read earlier sessions with a recurrent layer, or average their places by time slot."""
    user_width: Width = 32
    """The width of a user's vector, which only the `averaged` variant has."""
    history: Width = 64
    stride: Width = 64
    learning_rate: Rate = 0.019
    weight_decay: Decay = 0.034
    final_rate: Rate = 0.12
    width: Width = 32
    place_width: Width = 128
    dropout: Share = 0.41


class DeepMoveNetwork(Network[DeepMoveSettings]):
    def __init__(self, settings: DeepMoveSettings, vocabulary: Vocabulary) -> None:
        super().__init__(settings, vocabulary)
        self.inputs, self.dropout = PlaceAndSlot(settings, vocabulary), nn.Dropout(settings.dropout)
        self.decoder = recurrent_layer("lstm", self.inputs.width, settings.width)
        features = 2 * settings.width
        if settings.memory == "sequential":
            self.encoder = recurrent_layer("lstm", self.inputs.width, settings.width)
        else:
            self.slot_memory = nn.Linear(self.inputs.width, settings.width)
            self.users = EmbeddingTable(vocabulary, "user", settings.user_width)
            features += settings.user_width
        self.output = OutputLayer(vocabulary, settings, features, self.inputs.places)

    def attend_to_history(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """For each target: the session's state, what it recalls of history, and the attention weights."""
        inputs = self.dropout(self.inputs(batch))
        state = session_state(self.decoder, inputs, batch)
        by_variant = self._from_sequence if self.settings.memory == "sequential" else self._from_slots
        return state, *by_variant(state, inputs, batch)

    def _from_sequence(self, state: Tensor, inputs: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        # The encoder is causal, so one pass over a window gives the memories of all its sessions.
        memory = self.encoder(inputs)[0]
        queries = torch.zeros_like(memory).index_put((batch.window, batch.last), state)
        context, weights = attend(queries, memory, batch.before_session)
        return batch.at_targets(context), batch.at_targets(weights)

    def _from_slots(self, state: Tensor, inputs: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        slots, earlier = torch.arange(48, device=state.device), batch.at_targets(batch.before_session)
        members = (batch.clock.slot48[batch.window, None] == slots[:, None]) & earlier[:, None]  # [T, 48, L]
        counts = members.sum(-1, keepdim=True)
        means = (members / counts.clamp(min=1)) @ inputs[batch.window, :, : self.settings.place_width]
        times = self.inputs.slots(slots).expand(len(means), -1, -1)
        memory = torch.tanh(self.slot_memory(torch.cat([means, times], -1)))
        context, weights = attend(state[:, None], memory, counts.mT > 0)
        return context[:, 0], weights[:, 0]

    def encode(self, batch: Batch) -> State:
        *features, _ = self.attend_to_history(batch)
        if self.settings.memory == "averaged":
            features.append(self.users(batch.target_user))
        return (self.dropout(torch.cat(features, -1)),)

    def score(self, state: State, places: Tensor) -> Tensor:
        return self.output.forward(state[0], places)


class DeepMove(NeuralModel[DeepMoveSettings]):
    settings_type = DeepMoveSettings
    network_type = DeepMoveNetwork
