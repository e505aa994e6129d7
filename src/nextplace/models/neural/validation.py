"""Judging a network on a sample of the validation targets."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor

from nextplace.log import NO_TIME
from nextplace.models.contract import Training
from nextplace.models.neural.batches import Batcher
from nextplace.models.neural.network import Network
from nextplace.util.arrays import Ints

SCORES_AT_ONCE = 1 << 22
CALIBRATION_SCORES = 1 << 22
COSTLY_PAIRS = 1 << 19
"""How many scores to compute after an epoch when each needs its own pass through the network."""


def batch_size(places: int) -> int:
    """How many targets to score at once."""
    return int(np.clip(SCORES_AT_ONCE // max(places, 1), 1, 512))


class Validation:
    def __init__(self, network: Network[Any], training: Training) -> None:
        log, vocabulary = training.log, network.vocabulary
        self._network, self._log = network, log
        rows = np.random.default_rng(0).permutation(training.validation_targets)
        learnable = vocabulary.visits[vocabulary.place_numbers(log.place[rows])] > 0
        self._learnable = float((learnable.sum() + 1) / (len(rows) + 1))
        rows = rows[learnable][: network.settings.validation_cases]
        asked = log.ask_before(rows, time_known=True)
        self._queries = asked.take(np.flatnonzero(asked.stop > asked.start))
        self._answer = vocabulary.place_numbers(log.place[rows[asked.stop > asked.start]])
        self._places = np.arange(1, vocabulary.rows("place"))[None]

    def __len__(self) -> int:
        return len(self._answer)

    def mrr(self) -> float:
        """Among all places or, where scores are costly, among the sample's answers."""
        cases, places = np.arange(len(self)), self._places
        if self._network.pair_floats > 1 and len(cases) * places.size > COSTLY_PAIRS:
            cases = cases[: int(COSTLY_PAIRS**0.5)]
            places = np.unique(self._answer[cases])[None]
        ranks = [(scores >= true).sum(1).clamp(min=1) for scores, true in self._scored(cases, places)]
        return float(torch.cat(ranks).double().reciprocal().mean())

    def calibration(self) -> list[float]:
        """The temperatures without and with a target time, then the share of answers within reach.

        Those are the places that training had shown and, where there is a shortlist, that it holds.
        """
        cases, places, coverage = np.arange(len(self)), self._places, self._learnable
        if len(self) and (retriever := self._network.retriever):
            places = retriever.shortlists(self._log, self._queries)
            cases = np.flatnonzero((places == self._answer[:, None]).any(1))
            places, coverage = places[cases], coverage * (len(cases) + 1) / (len(self) + 1)
        budget = CALIBRATION_SCORES // (1 if self._network.pair_floats == 1 else 4)
        some = slice(max(64, budget // places.shape[1]))
        return [*(self._temperature(cases[some], places[some], known) for known in (False, True)), coverage]

    def _temperature(self, cases: Ints, places: Ints, time_known: bool) -> float:
        """The divisor of the scores under which the answers are likeliest."""
        if not len(cases):
            return 1.0
        margins = torch.cat([scores - true for scores, true in self._scored(cases, places, time_known)])

        def negative_log_likelihood(log_temperature: float) -> float:
            # The small penalty keeps a handful of cases from choosing an extreme.
            return float((margins / np.exp(log_temperature)).logsumexp(1).sum()) + log_temperature**2

        return float(
            np.exp(minimize_scalar(negative_log_likelihood, bounds=(-4, 4), options={"xatol": 0.01}).x)
        )

    def _scored(self, cases: Ints, places: Ints, time_known: bool = True) -> Iterator[tuple[Tensor, Tensor]]:
        """The scores of `places`, which are [1 or cases, n] and hold the answers, and the answers' own."""
        network, device = self._network, self._network.place_point.device
        queries = self._queries.take(cases)
        if not time_known:
            queries = queries._replace(at=np.full(queries.size, NO_TIME))
        batcher = Batcher(self._log, queries, network.vocabulary, network.settings, device)
        for batch in batcher.in_order(batch_size(places.shape[1])):
            scored = places if len(places) == 1 else places[batch.queries]
            scores = network.scores(batch, torch.as_tensor(scored, device=device)).cpu()
            scores.masked_fill_(torch.from_numpy(scored == 0), -torch.inf)
            column = (scored == self._answer[cases[batch.queries], None]).argmax(1)
            yield scores, scores.gather(1, torch.from_numpy(column)[:, None])
