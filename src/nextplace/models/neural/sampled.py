"""Networks that pay for each candidate apart, and so learn from a few negatives per target."""

from functools import cached_property
from typing import Any, ClassVar, Literal, TypeVar

import torch
from pydantic import Field
from torch import Tensor

from nextplace.models.neural.batches import Batch
from nextplace.models.neural.negatives import NegativeSampler
from nextplace.models.neural.network import Network, bpr
from nextplace.models.neural.settings import AS_PUBLISHED, NeuralSettings, Width
from nextplace.models.neural.shortlist import Retriever
from nextplace.models.neural.trainset import Trainset

SAMPLED_AS_PUBLISHED: dict[str, Any] = {**AS_PUBLISHED, "loss": "paper", "shortlist": 0}


class SampledSettings(NeuralSettings):
    SEARCH: ClassVar[dict[str, Any]] = {"negatives": [18, 36]}

    loss: Literal["softmax", "paper"] = "softmax"
    """`paper` is the published loss and sampler, which seldom or never compare a user's own places."""
    negatives: Width = 18
    """Negatives per target."""
    shortlist: int = Field(1000, ge=0, le=1_000_000)
    """How many places to retrieve and score for a query. With 0, all are scored."""


SettingsType = TypeVar("SettingsType", bound=SampledSettings)


class SampledNetwork(Network[SettingsType]):
    @cached_property
    def retriever(self) -> Retriever | None:
        size = self.settings.shortlist
        return Retriever(self.vocabulary, size) if 0 < size < self.vocabulary.rows("place") - 1 else None

    def prepare(self, trainset: Trainset) -> None:
        self._sampler = NegativeSampler(trainset)

    def loss(self, batch: Batch, answer: Tensor, trainset: Trainset) -> Tensor:
        """Cross-entropy, with the sum over all places estimated by importance sampling."""
        if self.settings.loss == "paper":
            return self.paper_loss(batch, answer, trainset)
        last_place = batch.at_targets(batch.place)
        negatives, log_expected = self._sampler.draw(batch.target_user, last_place, self.settings.negatives)
        scores = self.score_with_negatives(batch, answer, negatives)
        corrected = (scores[:, 1:] - log_expected).masked_fill(negatives == answer[:, None], -torch.inf)
        return (torch.cat([scores[:, :1], corrected], 1).logsumexp(1) - scores[:, 0]).mean()

    def paper_loss(self, batch: Batch, answer: Tensor, trainset: Trainset) -> Tensor:
        """BPR against places that the user never visited."""
        return bpr(
            self.score_with_negatives(
                batch, answer, trainset.unvisited(batch.target_user, self.settings.negatives)
            )
        )

    def score_with_negatives(self, batch: Batch, answer: Tensor, negatives: Tensor) -> Tensor:
        """[T, 1 + n] scores: the answer's, then those of the negatives [T, n]."""
        return self.score(self.encode(batch), torch.cat([answer[:, None], negatives], 1))
