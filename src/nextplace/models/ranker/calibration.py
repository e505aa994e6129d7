"""A few numbers, fitted on validation, that keep probabilities honest when habits drift. No rank changes."""

import numpy as np

from nextplace.models.ranker.columns import TENTHS, Q
from nextplace.models.ranker.layers import log_sum_exp
from nextplace.models.ranker.scorer import FLOOR, Inputs
from nextplace.util.arrays import Floats, Ints

QUESTIONS = ("with the target's time", "straight after a check-in", "after a silence", "after a lapse")
NEUTRAL = np.array([[1, 0]] * len(QUESTIONS), np.float32)
"""For each kind of question: a factor on every score, and a bonus for "somewhere else"."""
PULL = np.array([[1500, 75], [1500, 75], [5000, 250], [300, 30]])
"""Towards NEUTRAL. It is strong after a silence, where one odd week sways many cases, and weak after a lapse,
where cases are few and logs differ most."""
BOUNDS, NEWTON_STEPS = ([0.5, -3], [2, 3]), 5
SILENCE_HOURS, LAPSE_HOURS = 1, 21 * 24


def question_shares(inputs: Inputs) -> Floats:
    """[queries, QUESTIONS]: how much each query is of each kind. One shades into the next as time passes."""
    known = inputs.query[:, Q.TIME_KNOWN] > 0
    hours = (np.exp(inputs.query[:, Q.SILENCE_HOURS]) - FLOOR).clip(0) / TENTHS
    silent, lapsed = hours / (hours + SILENCE_HOURS), hours**2 / (hours**2 + LAPSE_HOURS**2)
    return np.column_stack([known, ~known * (1 - silent), silent - lapsed, lapsed])


def calibrated(
    scores: Floats, elsewhere: Floats, shares: Floats, calibration: Floats
) -> tuple[Floats, Floats]:
    factor, bonus = (shares @ calibration).T[:, :, None]
    return factor * scores, factor * elsewhere + bonus


def log_loss(scores: Floats, answer: Ints) -> float:
    """The sum over cases. The last column of `scores` is "somewhere else"."""
    return float((log_sum_exp(scores) - np.take_along_axis(scores, answer[:, None], 1)).sum(dtype=np.float64))


def fit_calibration(scores: Floats, answer: Ints, shares: Floats) -> Floats:
    """By Newton's method. The loss is convex, and its minimum lies near NEUTRAL."""
    terms = np.zeros((len(scores), 2, scores.shape[1]), np.float32)  # what the factor and the bonus multiply
    terms[:, 0], terms[:, 1, -1] = scores - scores[:, -1:], 1
    right, calibration = terms[np.arange(len(answer)), :, answer], NEUTRAL
    for _ in range(NEWTON_STEPS):
        adjusted = ((shares @ calibration).astype(np.float32)[:, None] @ terms)[:, 0]
        weighed = terms * np.exp(adjusted - log_sum_exp(adjusted))[:, None]
        mean = weighed.sum(axis=2, dtype=np.float64)
        spread = weighed @ terms.swapaxes(1, 2) - mean[:, :, None] * mean[:, None]
        gradient = shares.T @ (mean - right) + PULL * (calibration - NEUTRAL)
        curvature = np.einsum("ca,cb,cij->aibj", shares, shares, spread).reshape(PULL.size, -1)
        step = np.linalg.solve(curvature + np.diag(PULL.ravel()), gradient.ravel()).reshape(PULL.shape)
        calibration = (calibration - step).clip(*BOUNDS).astype(np.float32)
    return calibration
