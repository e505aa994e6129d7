"""ST-RNN (Liu et al., AAAI 2016): transition matrices that vary with the time and the distance of a move."""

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
    State,
    Trainset,
    Vocabulary,
    Width,
    bpr,
)
from nextplace.models.neural.batches import UNKNOWN_KM
from nextplace.models.neural.sampled import SAMPLED_AS_PUBLISHED, SampledNetwork, SampledSettings

HOUR_KNOTS = (0, 1, 2, 3, 6, 12, 24, 168)
KM_KNOTS = (0, 0.5, 1, 2, 5, 10, 50, 500)
DEPTH = 5
"""How many windows back the recursion goes before it takes the start state."""


class StrnnSettings(SampledSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {
        **SAMPLED_AS_PUBLISHED,
        "width": 13,
        "shared_place": False,
        "window_hours": 6,
        "negatives": 1,
        "batch": 256,
        "learning_rate": 1e-3,
        "epochs": 30,
    }
    SEARCH: ClassVar[dict[str, Any]] = {"width": [16, 32, 48], "window_hours": (1.0, 48.0)}

    width: int = Field(48, ge=1, le=512)
    """The width of every vector and of the hidden state."""
    shared_place: bool = True
    """Add one vector that all places share to each place's own, so distance counts for rare places too."""
    window_hours: float = Field(1.4, gt=0, le=1e6)
    """A state sums the check-ins since the one nearest to this long ago."""
    penalty: float = Field(0.01, ge=0)
    """Under `loss=paper`, lambda: the squared weights' part in the loss summed over the training rows."""
    history: Width = 8
    stride: Width = 16
    learning_rate: Rate = 0.03
    weight_decay: Decay = 0.069
    epochs: Count = 7
    final_rate: Rate = 0.074
    negatives: Width = 36


class Transitions(nn.Module):
    """A matrix at each knot. Between two knots they are blended, and past the last it holds."""

    knots: Tensor

    def __init__(self, knots: tuple[float, ...], width: int) -> None:
        super().__init__()
        self.register_buffer("knots", torch.tensor(knots, dtype=torch.float32), persistent=False)
        self.matrices = nn.Parameter(
            torch.eye(width) + 0.1 * width**-0.5 * torch.randn(len(knots), width, width)
        )

    def at_knots(self, vectors: Tensor) -> Tensor:
        """[n, width] -> [n, knots, width]: every matrix times every vector."""
        return (vectors @ self.matrices.flatten(0, 1).T).view(len(vectors), *self.matrices.shape[:2])

    def blend(self, gaps: Tensor, at_knots: Tensor) -> Tensor:
        """Gaps [n, m] and `at_knots` of n vectors -> [n, m, width]: each gap's matrix times its vector."""
        climbed = ((gaps[..., None] - self.knots[:-1]) / self.knots.diff()).clamp(0, 1)
        return torch.baddbmm(at_knots[:, :1], climbed, at_knots.diff(dim=1))

    def forward(self, gaps: Tensor, vectors: Tensor) -> Tensor:
        return self.blend(gaps[:, None], self.at_knots(vectors))[:, 0]


class StrnnNetwork(SampledNetwork[StrnnSettings]):
    def __init__(self, settings: StrnnSettings, vocabulary: Vocabulary) -> None:
        super().__init__(settings, vocabulary)
        width = settings.width
        self.pair_floats = 8 * width
        self.users, self.places = (
            EmbeddingTable(vocabulary, "user", width),
            EmbeddingTable(vocabulary, "place", width),
        )
        self.time, self.distance = Transitions(HOUR_KNOTS, width), Transitions(KM_KNOTS, width)
        self.recurrence, self.start = nn.Linear(width, width, bias=False), nn.Parameter(torch.zeros(width))
        self.everywhere = nn.Parameter(
            0.5 * torch.randn(width) * settings.shared_place, settings.shared_place
        )
        self.prior = PopularityPrior(vocabulary, settings)

    def vectors(self, places: Tensor) -> Tensor:
        return self.places.forward(places) + self.everywhere

    def _terms(self, batch: Batch, window: Tensor, last: Tensor, hours: Tensor) -> tuple[Tensor, ...]:
        """The sums of states asked for at `hours`, each of which may see its window up to `last`.

        Returns each state's anchor and, by term: its state, its check-in's point, and every S_j T q.
        """
        ago, seen = hours[:, None] - batch.hours[window], batch.steps <= last[:, None]
        anchor = (ago - self.settings.window_hours).abs().masked_fill(~seen, torch.inf).argmin(1)
        owner, step = (seen & (batch.steps >= anchor[:, None])).nonzero().unbind(1)
        aged = self.time(ago[owner, step], self.vectors(batch.place[window[owner], step]))
        return anchor, owner, batch.point[window[owner], step], self.distance.at_knots(aged)

    def _carried(self, batch: Batch) -> Tensor:
        """g, flattened to [B * L, width]: the state at each check-in, from those before it."""
        length = len(batch.steps)
        window, step = (batch.mask & (batch.steps > 0)).nonzero().unbind(1)
        anchor, owner, point, at_knots = self._terms(batch, window, step - 1, batch.hours[window, step])
        km = (point - batch.point[window, step][owner]).norm(dim=-1).nan_to_num(UNKNOWN_KM)
        terms = self.distance.blend(km[:, None], at_knots)[:, 0]
        sums = terms.new_zeros(len(step), terms.shape[1]).index_add(0, owner, terms)
        carried = first = self.start.expand(batch.mask.numel(), -1)
        for _ in range(DEPTH):
            earlier = self.recurrence(carried.index_select(0, window * length + anchor))
            carried = first.index_copy(0, window * length + step, torch.sigmoid(sums + earlier))
        return carried

    def encode(self, batch: Batch) -> State:
        hours = batch.at_targets(batch.hours) + batch.target_gap_hours
        anchor, *terms = self._terms(batch, batch.window, batch.last, hours)
        carried = self._carried(batch).index_select(0, batch.window * len(batch.steps) + anchor)
        return self.users(batch.target_user)[:, None], self.recurrence(carried)[:, None], *terms

    def score(self, state: State, places: Tensor) -> Tensor:
        """The state belongs to the candidate, since distances are measured to it."""
        user, carried, owner, point, at_knots = state
        terms = self.distance.blend(self.km(point, places if len(places) == 1 else places[owner]), at_knots)
        hidden = torch.sigmoid(carried.expand(-1, places.shape[1], -1).index_add(0, owner, terms))
        scores: Tensor = ((hidden + user) * self.vectors(places)).sum(-1) + self.prior(places)
        return scores

    def paper_loss(self, batch: Batch, answer: Tensor, trainset: Trainset) -> Tensor:
        """BPR against any other place."""
        shape, places = (len(answer), self.settings.negatives), trainset.places
        shift = torch.randint(max(places - 1, 1), shape, device=answer.device)
        negatives = (answer[:, None] + shift) % places + 1
        squares = torch.stack([weight.square().sum() for weight in self.parameters()]).sum()
        loss = bpr(self.score_with_negatives(batch, answer, negatives))
        return loss + self.settings.penalty / 2 * squares / len(trainset.user)


class Strnn(NeuralModel[StrnnSettings]):
    settings_type = StrnnSettings
    network_type = StrnnNetwork
