"""GTCI-EAGRU (Ghanaati, Ekbatanifard and Khoshhal Roudposhti). Numbers are those of the paper's equations."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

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
    unroll,
)
from nextplace.models.neural.batches import HOURS_A_WEEK
from nextplace.models.neural.sampled import SAMPLED_AS_PUBLISHED, SampledNetwork, SampledSettings

USER_SCALE = 4
"""The state lies within -1 and 1, so confident scores need long user vectors. Scaling gets there sooner."""
WAVE_SCALES_KM = (1, 30)
"""The range of distances over which the components of a place's starting vector change."""


class EagruSettings(SampledSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {
        **SAMPLED_AS_PUBLISHED,
        "width": 10,
        "negatives": 1,
        "history": 4,
        "stride": 1,
        "learning_rate": 1e-3,
        "weight_decay": 1e-6,
        "dropout": 0.2,
        "epochs": 50,
        "shared_user": False,
        "position_start": 0,
        "batch": 256,
    }
    SEARCH: ClassVar[dict[str, Any]] = {
        "width": [32, 48, 64],
        "dropout": (0.0, 0.4),
        "history": [4, 8],
        "position_start": (0.2, 1.5),
    }

    width: Width = 64
    """The width of every vector and of the hidden state."""
    timestamp_gate: bool = True
    """Let in the hour of the week, through Gts."""
    distance_gate: bool = True
    """Let in the distance from the previous place, through Gge."""
    interval_gate: bool = True
    """Let in the time since the previous check-in, through Gte."""
    gated: bool = True
    """Off, the contexts that are let in enter whole, with no gate."""
    merged_context: bool = False
    """One gate over the sum of the contexts, in place of a gate for each."""
    dropout: Share = 0.16
    """Dropout on the history's places and on the user's vector."""
    shared_user: bool = True
    """Learn each user's vector as a difference from one that all share."""
    position_start: float = Field(1.0, ge=0, le=10)
    """How strongly near places start with like vectors. With 0, the start is random, as in the paper."""

    history: Width = 4
    stride: Width = 4
    negatives: Width = 36
    epochs: Count = 11
    learning_rate: Rate = 0.0058
    weight_decay: Decay = 0.75
    final_rate: Rate = 0.067


class ContextGate(nn.Module):
    """Equations 16 to 18, times the context that they admit."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.state, self.context = nn.Linear(width, width), nn.Linear(width, width, bias=False)

    def forward(self, state: Tensor, context: Tensor) -> Tensor:
        return torch.sigmoid(self.state(state) + self.context(context)) * context


class EagruCell(nn.Module):
    def __init__(self, settings: EagruSettings) -> None:
        super().__init__()
        width = settings.width
        self.used = [settings.timestamp_gate, settings.distance_gate, settings.interval_gate]
        self.merged = settings.merged_context
        self.times = nn.Parameter(0.1 * torch.randn(HOURS_A_WEEK, width))
        self.distance, self.interval = (nn.Parameter(0.1 * torch.randn(width)) for _ in range(2))
        gates = (1 if self.merged else sum(self.used)) * settings.gated
        self.gates = nn.ModuleList(ContextGate(width) for _ in range(gates))
        self.w_z, self.w_r, self.w_h = (nn.Linear(width, width) for _ in range(3))
        self.u_z, self.u_r, self.u_h = (nn.Linear(width, width, bias=False) for _ in range(3))
        for name, weight in self.named_parameters():
            if name.endswith("weight"):
                nn.init.normal_(weight, std=width**-0.5)
            elif name.endswith("bias"):
                nn.init.normal_(weight, std=0.1)

    def forward(
        self, state: Tensor, place: Tensor, hour_of_week: Tensor, km: Tensor, hours: Tensor
    ) -> Tensor:
        """Shapes need only broadcast."""
        vectors = (
            nn.functional.embedding(hour_of_week, self.times),
            km.log1p()[..., None] * self.distance,
            hours.log1p()[..., None] * self.interval,
        )
        contexts = [vector for vector, used in zip(vectors, self.used, strict=True) if used]
        if self.merged and contexts:
            contexts = [sum(contexts[1:], contexts[0])]
        if self.gates:
            contexts = [gate(state, vector) for gate, vector in zip(self.gates, contexts, strict=False)]
        # The same W multiplies the place and the admitted context in 19 to 21, so they are added first.
        x = sum(contexts, place)
        update = torch.sigmoid(self.w_z(x) + self.u_z(state))  # 19
        reset = torch.sigmoid(self.w_r(x) + self.u_r(state))  # 20
        proposed = torch.tanh(self.w_h(x) + self.u_h(reset * state))  # 21
        return torch.lerp(state, proposed, update)  # 15


class EagruNetwork(SampledNetwork[EagruSettings]):
    def __init__(self, settings: EagruSettings, vocabulary: Vocabulary) -> None:
        super().__init__(settings, vocabulary)
        self.pair_floats = 8 * settings.width
        self.users = EmbeddingTable(vocabulary, "user", settings.width)
        self.places = EmbeddingTable(vocabulary, "place", settings.width)
        self.everyone = nn.Parameter(torch.randn(settings.width * settings.shared_user))
        self.cell, self.dropout = EagruCell(settings), nn.Dropout(settings.dropout)
        self.prior = PopularityPrior(vocabulary, settings)

    def initialise(self, trainset: Trainset) -> None:
        """Add random Fourier features of the positions: a few visits cannot teach which places are near."""
        width, device = self.settings.width, self.place_point.device
        shortest, longest = map(math.log10, WAVE_SCALES_KM)
        scales_km = torch.logspace(shortest, longest, width, device=device)
        directions = torch.randn(3, width, device=device) / scales_km
        angles = self.place_point @ directions + math.tau * torch.rand(width, device=device)
        self.places.weight.data += self.settings.position_start * angles.sin().nan_to_num()

    def encode(self, batch: Batch) -> State:
        places = self.dropout(self.places(batch.place))
        contexts = (batch.clock.hour_of_week, batch.gap_km, batch.gap_hours)
        state, point = unroll(self.cell, batch, places, *contexts), batch.at_targets(batch.point)
        user = self.dropout(self.users(batch.target_user))
        if self.settings.shared_user:
            user = self.everyone + USER_SCALE * user
        return user, state, point, batch.target_clock.hour_of_week, batch.target_gap_hours

    def score(self, state: State, places: Tensor) -> Tensor:
        """Each candidate is the last recurrent step, at its own distance from the last place."""
        user, hidden, point, hour_of_week, hours = state
        context = (hour_of_week[:, None], self.km(point, places), hours[:, None])
        final: Tensor = self.cell(hidden[:, None], self.places(places), *context)
        scores: Tensor = (final * user[:, None]).sum(-1) + self.prior(places)  # 22
        return scores


class Eagru(NeuralModel[EagruSettings]):
    settings_type = EagruSettings
    network_type = EagruNetwork
