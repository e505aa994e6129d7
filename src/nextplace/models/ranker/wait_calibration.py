"""Three numbers for each interval, which fit the wait's log odds to a log's own pattern of returns.

A short adaptation learns that slowly. A few thousand cases pin these down exactly.
"""

import numpy as np

from nextplace.models.ranker.cases import Survival
from nextplace.models.ranker.columns import Q
from nextplace.models.ranker.layers import sigmoid
from nextplace.models.ranker.scorer import INTERVALS, USUAL_WAIT_LOGIT, Inputs
from nextplace.util.arrays import Floats

NO_SHIFT = np.zeros((INTERVALS, 3), np.float32)
PULL, NEWTON_STEPS = 20, 6
"""Towards NO_SHIFT, which an interval with no case keeps."""


def wait_terms(logits: Floats, inputs: Inputs) -> Floats:
    """[queries, INTERVALS, 3]: a constant, the log odds, and the log of how long the user has been idle."""
    idle = inputs.query[:, Q.IDLE_DAYS, None]
    return np.stack(np.broadcast_arrays(1.0, (logits - USUAL_WAIT_LOGIT) / 2, (idle - 1) / 2), axis=2)


def shifted(logits: Floats, terms: Floats, shift: Floats) -> Floats:
    calibrated: Floats = logits + (terms * shift).sum(axis=2)
    return calibrated


def fit_shift(logits: Floats, terms: Floats, outcome: Survival) -> Floats:
    """A ridge logistic regression for each interval, by Newton's method."""
    shift = NO_SHIFT.astype(np.float64)
    for _ in range(NEWTON_STEPS):
        chance = sigmoid(shifted(logits, terms, shift))
        gradient = np.einsum("qi,qit->it", outcome.at_risk * chance - outcome.event, terms) + PULL * shift
        curvature = np.einsum("qi,qit,qiu->itu", outcome.at_risk * chance * (1 - chance), terms, terms)
        step = np.linalg.solve(curvature + PULL * np.eye(3), gradient[:, :, None])[:, :, 0]
        shift -= step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)  # a long one can overshoot
    return shift.astype(np.float32)
