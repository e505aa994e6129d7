"""Networks that pay for each candidate apart, and so learn from a few negatives per target."""

from typing import Literal, TypeVar

import torch
from torch import Tensor

from nextplace.models.neural.batches import Batch
from nextplace.models.neural.lessons import Lessons
from nextplace.models.neural.network import Network, bpr
from nextplace.models.neural.proposal import Proposal
from nextplace.models.neural.settings import NeuralSettings, Width


class SampledSettings(NeuralSettings):
    loss: Literal["softmax", "paper"] = "softmax"
    """`paper` is the published loss and sampler, which seldom or never compare a user's own places."""
    negatives: Width = 18
    """Negatives per target."""


SettingsType = TypeVar("SettingsType", bound=SampledSettings)


class SampledNetwork(Network[SettingsType]):
    def prepare(self, lessons: Lessons) -> None:
        self._proposal = Proposal(lessons)

    def loss(self, batch: Batch, answer: Tensor, lessons: Lessons) -> Tensor:
        """Cross-entropy, with the sum over all places estimated by importance sampling."""
        if self.settings.loss == "paper":
            return self.paper_loss(batch, answer, lessons)
        last_place = batch.at_targets(batch.place)
        others, log_expected = self._proposal.draw(batch.target_user, last_place, self.settings.negatives)
        scores = self.contest(batch, answer, others)
        rivals = (scores[:, 1:] - log_expected).masked_fill(others == answer[:, None], -torch.inf)
        return (torch.cat([scores[:, :1], rivals], 1).logsumexp(1) - scores[:, 0]).mean()

    def paper_loss(self, batch: Batch, answer: Tensor, lessons: Lessons) -> Tensor:
        """BPR against places that the user never visited."""
        return bpr(self.contest(batch, answer, lessons.unvisited(batch.target_user, self.settings.negatives)))

    def contest(self, batch: Batch, answer: Tensor, others: Tensor) -> Tensor:
        """[T, 1 + n] scores: the answer's, then those of the others [T, n]."""
        return self.score(self.encode(batch), torch.cat([answer[:, None], others], 1))
