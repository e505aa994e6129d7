"""Gradient descent on the scorer, with each step's batches spread over the threads."""

import math
from collections.abc import Callable, Sequence

import autograd.numpy as anp
import numpy as np
from autograd import grad

from nextplace.models.ranker.cases import Cases, Survival
from nextplace.models.ranker.evidence import CANDIDATES
from nextplace.models.ranker.layers import Tensor, log_sum_exp, part, softplus
from nextplace.models.ranker.sampling import BATCH
from nextplace.models.ranker.scorer import (
    LEARNED,
    SCALES,
    Weights,
    encode,
    next_scores,
    outlook,
    visit_logits,
    wait_logits,
)
from nextplace.util.arrays import UNKNOWN, Arrays, Floats
from nextplace.util.compiled import in_batches
from nextplace.util.progress import progress

WAIT_LOSS, VISIT_LOSS = 0.5, 0.25
"""Their weights beside the next place's."""
WARM_UP, LARGEST_GRADIENT = 0.05, 2.0

Step = Sequence[Callable[[], Cases]]


def loss(w: Weights, cases: Cases) -> Tensor:
    """The sum over the cases."""
    encoded = encode(w, cases.inputs)
    scores, elsewhere = next_scores(w, encoded)
    total = softmax_loss(anp.concatenate([scores[:, :CANDIDATES], elsewhere], axis=1), cases.answer)
    if cases.wait and cases.visit:
        ahead = outlook(w, encoded)
        total = total + WAIT_LOSS * survival_loss(wait_logits(w, ahead), cases.wait)
        total = total + VISIT_LOSS * survival_loss(visit_logits(w, encoded, ahead), cases.visit)
    return total


def softmax_loss(scores: Tensor, answer: np.ndarray) -> Tensor:
    right = answer[:, None] == np.arange(scores.shape[1])
    return (log_sum_exp(scores)[:, 0] * (answer != UNKNOWN)).sum() - (scores * right).sum()


def survival_loss(logits: Tensor, outcome: Survival) -> Tensor:
    """A censored case counts for the intervals that it is known to have outlasted."""
    return (softplus(logits) * outcome.at_risk - logits * outcome.event).sum()


def unpacked(vector: Tensor) -> dict[str, Tensor]:
    """The learned weights, as views of the one vector that autograd and the optimiser handle fastest."""
    weights, start = {}, 0
    for name, shape in LEARNED.items():
        weights[name], start = part(vector, start, shape), start + math.prod(shape)
    return weights


class Adam:
    DECAYS, WEIGHT_DECAY = (0.9, 0.99), 0.01

    def __init__(self) -> None:
        self._steps, self._mean, self._square = 0, np.zeros(1, np.float32), np.zeros(1, np.float32)

    def descent(self, weights: Floats, gradient: Floats) -> Floats:
        """What to take from the weights at a learning rate of 1."""
        first, second = self.DECAYS
        self._steps += 1
        self._mean = first * self._mean + (1 - first) * gradient
        self._square = second * self._square + (1 - second) * gradient**2
        spread = np.sqrt(self._square / (1 - second**self._steps)) + 1e-8
        descent: Floats = self._mean / (1 - first**self._steps) / spread + self.WEIGHT_DECAY * weights
        return descent


def train(start: Arrays, steps: Sequence[Step], learning_rate: float, optimiser: Adam) -> Arrays:
    """The rate rises briefly, then falls to zero. The result does not depend on the number of threads."""
    scales, vector = (
        {name: start[name] for name in SCALES},
        np.concatenate([start[name].ravel() for name in LEARNED]),
    )
    gradient_of = grad(lambda learned, cases: loss(scales | unpacked(learned), cases))

    def mean_gradient(step: Step) -> Floats:
        parts = in_batches(lambda at: gradient_of(vector, step[at.start]()), len(step), 1)
        mean: Floats = np.mean(list(parts), axis=0) / BATCH
        return mean / max(float(np.linalg.norm(mean)) / LARGEST_GRADIENT, 1)

    with progress("Training the ranker", len(steps)) as advance:
        for done, step in enumerate(steps):
            share = min((done + 1) / (WARM_UP * len(steps) + 1), (1 - done / len(steps)) / (1 - WARM_UP))
            vector -= learning_rate * share * optimiser.descent(vector, mean_gradient(step))
            advance(1)
    return scales | unpacked(vector)
