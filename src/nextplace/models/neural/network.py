"""What a neural model must supply: its equations, and its loss where that is not a softmax."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar, Generic, TypeVar

import torch
from torch import Tensor, nn

from nextplace.data.geography import EARTH_RADIUS_KM, points_km
from nextplace.models.neural.batches import UNKNOWN_KM, Batch
from nextplace.models.neural.layers import EmbeddingTable
from nextplace.models.neural.settings import NeuralSettings
from nextplace.models.neural.shortlist import Retriever
from nextplace.models.neural.trainset import Trainset
from nextplace.models.neural.vocabulary import Vocabulary

State = tuple[Tensor, ...]
"""What scoring needs to know of a batch's targets."""

SettingsType = TypeVar("SettingsType", bound=NeuralSettings)

CHUNK_FLOATS = 1 << 21


class Network(nn.Module, ABC, Generic[SettingsType]):
    """Subclasses write `encode` and `score`. `NeuralModel` has an example.

    The constructor may only declare shapes: it also runs without storage, to estimate memory. The names of
    the attributes that hold weights are those in saved models, so they must not change.

    Args:
        settings: The model's settings.
        vocabulary: The users, places and categories that need rows.
    """

    place_point: Tensor
    betas = (0.9, 0.999)
    pair_floats = 1
    """The width of the tensors that `score` makes for each target and candidate, where it makes any."""
    added_weights: ClassVar[tuple[str, ...]] = ()
    """How the names begin of the weights that an older saved model lacks. At zero they must do nothing."""

    def __init__(self, settings: SettingsType, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.settings, self.vocabulary = settings, vocabulary
        points = torch.from_numpy(points_km(vocabulary.lat, vocabulary.lon)).float()
        self.register_buffer("place_point", points, persistent=False)

    @property
    def retriever(self) -> Retriever | None:
        """What chooses the places to score for a query, unless all are scored."""
        return None

    def prepare(self, trainset: Trainset) -> None:
        """Take what is needed from the training rows, on the CPU, before each of a fit's runs."""

    def initialise(self, trainset: Trainset) -> None:
        """Set starting weights and places' lists from the training rows, unless they are carried over."""

    def exempt_from_decay(self) -> Iterator[nn.Parameter]:
        """The weights that `weight_decay` leaves alone."""
        return iter(())

    @abstractmethod
    def encode(self, batch: Batch) -> State:
        """Read each window once. No target may depend on a step after its `last`."""

    @abstractmethod
    def score(self, state: State, places: Tensor) -> Tensor:
        """[T, n] scores of candidates, which are [1, n] when all targets share them and otherwise [T, n]."""

    def score_new_places(self, state: State, batch: Batch) -> Tensor | None:
        """[T, L]: a score on one step of each place in the window that the fit never saw, and else -inf."""
        return None

    def loss(self, batch: Batch, answer: Tensor, trainset: Trainset) -> Tensor:
        """Cross-entropy over all places, or over a sample whose sum of exponentials is unbiased."""
        rate = min(1, self.settings.softmax_places / trainset.places)
        certain = torch.zeros(trainset.places + 1, dtype=torch.bool, device=answer.device)
        certain[answer] = certain[batch.place] = True
        drawn = certain | (torch.rand(len(certain), device=answer.device) < rate)
        places = drawn[1:].nonzero()[:, 0] + 1
        scores = self.score(self.encode(batch), places[None]) - math.log(rate) * ~certain[places]
        # PyTorch lists the NLLLoss inside `cross_entropy` as having no deterministic form on CUDA.
        return -scores.log_softmax(1).gather(1, torch.searchsorted(places, answer)[:, None]).mean()

    def after_step(self) -> None:
        """Restore any constraint on the weights. Gradients are off."""

    def km(self, points: Tensor, places: Tensor) -> Tensor:
        """The distances from points [T, 3] to places [1 or T, n]."""
        return great_circle_km(points, self.place_point[places])

    @torch.no_grad()
    def prepare_to_predict(self) -> None:
        """Get ready to answer. A user without a row is taken for the mean user."""
        self.eval()
        for table in self.modules():
            if isinstance(table, EmbeddingTable) and table.axis == "user":
                table.weight[0] = table.weight[1:].sum(0) / max(len(table.weight) - 1, 1)

    @torch.no_grad()
    def scores(self, batch: Batch, places: Tensor) -> Tensor:
        """[T, n] scores of the places [n] or [T, n]."""
        return self._in_chunks(self.encode(batch), batch, places)

    @torch.no_grad()
    def all_scores(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        """The scores of the places from number 1 on, and those of `score_new_places`."""
        state, places = self.encode(batch), torch.arange(1, len(self.place_point), device=batch.last.device)
        return self._in_chunks(state, batch, places), self.score_new_places(state, batch)

    def _in_chunks(self, state: State, batch: Batch, places: Tensor) -> Tensor:
        """Scores a few places at a time, so that memory stays bounded."""
        size = max(1, CHUNK_FLOATS // (len(batch.last) * self.pair_floats))
        chunks = torch.split(places.reshape(-1, places.shape[-1]), size, 1)
        return torch.cat([self.score(state, chunk) for chunk in chunks], 1)


def great_circle_km(points: Tensor, ends: Tensor) -> Tensor:
    """[T, 3] and [1 or T, n, 3] -> [T, n]: the haversine, from the chord."""
    # A matrix product would lose kilometres to rounding.
    chord = torch.cdist(points.reshape(len(ends), -1, 3), ends, compute_mode="donot_use_mm_for_euclid_dist")
    arc = 2 * EARTH_RADIUS_KM * torch.asin((chord.flatten(0, 1) / (2 * EARTH_RADIUS_KM)).clamp(max=1))
    return arc.nan_to_num(UNKNOWN_KM)


def bpr(scores: Tensor) -> Tensor:
    """The pairwise ranking loss of [T, 1 + negatives] scores whose first column is the answer's."""
    return nn.functional.softplus(scores[:, 1:] - scores[:, :1]).mean()
