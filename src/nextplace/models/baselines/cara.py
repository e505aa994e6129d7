"""CARA (Manotumruksa et al., SIGIR 2018): a GRU with context gates, whose last step is the candidate."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from nextplace.models.baselines.recurrent import small_embedding
from nextplace.models.neural import (
    Batch,
    Clock,
    Count,
    Decay,
    EmbeddingTable,
    NeuralModel,
    PopularityPrior,
    Rate,
    State,
    Vocabulary,
    Width,
    unroll,
)
from nextplace.models.neural.batches import HOURS_A_WEEK
from nextplace.models.neural.sampled import SAMPLED_AS_PUBLISHED, SampledNetwork, SampledSettings


class CaraSettings(SampledSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {
        **SAMPLED_AS_PUBLISHED,
        "width": 10,
        "months": True,
        "gaps": "whole",
        "start_std": 0.01,
        "negatives": 1,
        "batch": 256,
        "learning_rate": 1e-3,
        "epochs": 50,
    }
    SEARCH: ClassVar[dict[str, Any]] = {"width": [16, 32, 64]}

    width: Width = 64
    """The width of every vector and of the hidden state."""
    months: bool = False
    """Tell the same hour of the week apart by month. A backtest meets months that training did not."""
    gaps: Literal["log", "whole"] = "log"
    """Feed ln(1 + gap), or whole hours and whole km as the authors do."""
    start_std: float = Field(0.1, gt=0, le=10)
    """The standard deviation that the tables start with."""
    history: Width = 4
    stride: Width = 1
    learning_rate: Rate = 0.0034
    weight_decay: Decay = 2.4
    epochs: Count = 10
    final_rate: Rate = 0.079
    negatives: Width = 36


def hard_sigmoid(values: Tensor) -> Tensor:
    """clip(0.2 y + 0.5, 0, 1). PyTorch's own has a slope of 1/6."""
    return nn.functional.hardsigmoid(1.2 * values)


class CaraCell(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.a_e, self.w_t, self.w_g, self.w_z, self.w_r, self.w_h = (
            nn.Linear(width, width) for _ in range(6)
        )
        self.a_h, self.u_z, self.u_r, self.u_h = (nn.Linear(width, width, bias=False) for _ in range(4))
        self.u_t, self.u_g = (nn.Linear(1, width, bias=False) for _ in range(2))
        for name, weight in self.named_parameters():
            (nn.init.zeros_ if name.endswith("bias") else nn.init.xavier_uniform_)(weight)

    def forward(self, h: Tensor, x: Tensor, e: Tensor, dt: Tensor, dg: Tensor) -> Tensor:
        """Shapes need only broadcast. Terms without the candidate are summed first, once per target."""
        a = hard_sigmoid(self.a_h(h) + self.a_e(e))
        time_gate = hard_sigmoid(self.w_t(x) + hard_sigmoid(self.u_t(dt)))
        distance_gate = hard_sigmoid(self.w_g(x) + hard_sigmoid(self.u_g(dg)))
        # The place and the time each pass through W, so its bias counts twice, as in the authors' code.
        admitted, rest = a * e, (1 - a) * e
        z = hard_sigmoid(self.w_z(x) + (self.w_z(admitted) + self.u_z(h)))
        r = hard_sigmoid(self.w_r(x) + (self.w_r(admitted) + self.u_r(h)))
        n = torch.tanh(self.w_h(x) + self.w_h(admitted) + self.u_h(r * time_gate * distance_gate * h))
        modulation: Tensor = 1 + self.w_z(rest) + self.w_r(rest) + self.w_h(rest)
        return modulation * torch.lerp(n, h, z)


class CaraNetwork(SampledNetwork[CaraSettings]):
    def __init__(self, settings: CaraSettings, vocabulary: Vocabulary) -> None:
        super().__init__(settings, vocabulary)
        width, std = settings.width, settings.start_std
        self.pair_floats = 8 * width
        self.users, self.places = (
            EmbeddingTable(vocabulary, "user", width, std),
            EmbeddingTable(vocabulary, "place", width, std),
        )
        self.times = small_embedding(HOURS_A_WEEK * (12 if settings.months else 1), width, std)
        self.cell, self.prior = CaraCell(width), PopularityPrior(vocabulary, settings)

    def _time(self, clock: Clock) -> Tensor:
        return self.times.forward(
            clock.hour_of_week + (HOURS_A_WEEK * clock.month if self.settings.months else 0)
        )

    def _gap(self, gap: Tensor) -> Tensor:
        return (gap.log1p() if self.settings.gaps == "log" else gap.floor())[..., None]

    def encode(self, batch: Batch) -> State:
        places = self.places(batch.place)
        contexts = (self._time(batch.clock), self._gap(batch.gap_hours), self._gap(batch.gap_km))
        state, point = unroll(self.cell, batch, places, *contexts), batch.at_targets(batch.point)
        time, hours = self._time(batch.target_clock), self._gap(batch.target_gap_hours)
        return self.users(batch.target_user)[:, None], state[:, None], time[:, None], hours[:, None], point

    def score(self, state: State, places: Tensor) -> Tensor:
        """Each candidate is the last step, at its own distance from the last place."""
        user, hidden, time, hours, point = state
        final = self.cell(hidden, self.places(places), time, hours, self._gap(self.km(point, places)))
        scores: Tensor = (final * user).sum(-1) + self.prior(places)
        return scores


class Cara(NeuralModel[CaraSettings]):
    settings_type = CaraSettings
    network_type = CaraNetwork
