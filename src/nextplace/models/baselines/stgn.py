"""STGN (Zhao et al., AAAI 2019): an LSTM with two time gates and two distance gates."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from nextplace.models.neural import (
    AS_PUBLISHED,
    Batch,
    Count,
    Decay,
    EmbeddingTable,
    Network,
    NeuralModel,
    NeuralSettings,
    OutputLayer,
    Rate,
    Share,
    State,
    Vocabulary,
    Width,
)


class StgnSettings(NeuralSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {
        **AS_PUBLISHED,
        "width": 128,
        "place_width": 128,
        "dropout": 0,
        "learning_rate": 1e-3,
        "batch": 10 * 32,  # 10 sequences
        "history": 32,
        "epochs": 30,
    }
    SEARCH: ClassVar[dict[str, Any]] = {"width": [32, 64, 128], "dropout": (0.1, 0.7)}

    width: Width = 128
    """The width of the hidden state."""
    place_width: Width = 64
    """The width of a place's vector."""
    coupled: bool = False
    """The variant STGCN, whose input gate also does the forgetting."""
    dropout: Share = 0.5
    """The share of inputs and features dropped in training."""
    history: Width = 16
    learning_rate: Rate = 0.015
    weight_decay: Decay = 0.1
    epochs: Count = 12
    final_rate: Rate = 0.22


class GapGate(nn.Module):
    """T1, T2, D1 or D2."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.place, self.gap = nn.Linear(inputs, width), nn.Parameter(0.5 * torch.randn(width))

    def forward(self, place: Tensor, gap: Tensor) -> Tensor:
        return torch.sigmoid(self.place(place) + torch.sigmoid(gap * self.gap))


class StgnCell(nn.Module):
    def __init__(self, inputs: int, width: int, coupled: bool) -> None:
        super().__init__()
        self.coupled, gates = coupled, 3 if coupled else 4  # input, proposal, output, and perhaps forget
        self.from_input = nn.Linear(inputs, gates * width)
        self.from_state = nn.Linear(width, gates * width, bias=False)
        self.from_gaps = nn.Linear(2, width, bias=False)  # w_to and w_do
        self.t1, self.t2, self.d1, self.d2 = (GapGate(inputs, width) for _ in range(4))
        self.constrain()

    def constrain(self) -> None:
        """A longer gap may only weaken the short-term gates."""
        self.t1.gap.data.clamp_(max=0)
        self.d1.gap.data.clamp_(max=0)

    def input_terms(self, x: Tensor, dt: Tensor, dd: Tensor) -> tuple[Tensor, ...]:
        """All that does not depend on the state, which can be had for every step at once."""
        parts = list(self.from_input(x).split(self.from_state.in_features, -1))
        parts[2] = parts[2] + self.from_gaps(torch.cat([dt, dd], -1))
        return torch.cat(parts, -1), self.t1(x, dt) * self.d1(x, dd), self.t2(x, dt) * self.d2(x, dd)

    def forward(
        self, h: Tensor, c: Tensor, gate_inputs: Tensor, short: Tensor, long: Tensor
    ) -> tuple[Tensor, Tensor]:
        i, g, o, *f = torch.split(torch.addmm(gate_inputs, h, self.from_state.weight.T), h.shape[1], -1)
        i, g = torch.sigmoid(i), torch.tanh(g)
        if self.coupled:
            s, c = torch.lerp(c, g, i * short), torch.lerp(c, long * g, i)
        else:
            kept, added = torch.sigmoid(f[0]) * c, i * g
            s, c = kept + short * added, kept + long * added
        return torch.sigmoid(o) * torch.tanh(s), c


class StgnNetwork(Network[StgnSettings]):
    def __init__(self, settings: StgnSettings, vocabulary: Vocabulary) -> None:
        super().__init__(settings, vocabulary)
        self.places = EmbeddingTable(vocabulary, "place", settings.place_width)
        self.cell = StgnCell(settings.place_width, settings.width, settings.coupled)
        self.dropout = nn.Dropout(settings.dropout)
        self.output = OutputLayer(vocabulary, settings, settings.width, self.places)

    def encode(self, batch: Batch) -> State:
        # Each check-in goes with the gaps before it. Those after it would give away the answer's distance.
        gaps = (gap.log1p()[..., None] for gap in (batch.gap_hours, batch.gap_km))
        input_terms = self.cell.input_terms(self.dropout(self.places(batch.place)), *gaps)
        h = c = input_terms[0].new_zeros(len(batch.user), self.settings.width)
        states = []
        for step in zip(*(term.unbind(1) for term in input_terms), strict=True):
            h, c = self.cell(h, c, *step)
            states.append(h)
        return (self.dropout(batch.at_targets(torch.stack(states, 1))),)

    def score(self, state: State, places: Tensor) -> Tensor:
        return self.output.forward(state[0], places)

    def after_step(self) -> None:
        self.cell.constrain()


class Stgn(NeuralModel[StgnSettings]):
    settings_type = StgnSettings
    network_type = StgnNetwork
