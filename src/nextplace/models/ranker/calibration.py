"""A few numbers, fitted on validation, that keep probabilities honest when habits drift. No rank changes."""

import numpy as np

from nextplace.models.ranker.columns import TENTHS, Q
from nextplace.models.ranker.scorer import FLOOR, Inputs, log_sum_exp
from nextplace.util.arrays import Floats, Ints

QUESTIONS = ("with the target's time", "straight after a check-in", "after a silence", "after a lapse")
NEUTRAL = np.array([[1, 0]] * len(QUESTIONS), np.float32)
"""For each kind of question: a factor on every score, and a bonus for "somewhere else"."""
PULL = np.array([[1500, 75], [1500, 75], [5000, 250], [300, 30]])
"""Towards NEUTRAL. It is strong after a silence, where one odd week sways many cases, and weak after a lapse,
where cases are few and logs differ most."""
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
    from scipy.optimize import minimize

    wide = scores.astype(np.float64)

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        calibration = flat.reshape(NEUTRAL.shape)
        adjusted = np.hstack(calibrated(wide[:, :-1], wide[:, -1:], shares, calibration))
        error = np.exp(adjusted - log_sum_exp(adjusted))
        error[np.arange(len(answer)), answer] -= 1
        moved = calibration - NEUTRAL
        loss = log_loss(adjusted, answer) + float((PULL * moved**2).sum()) / 2
        gradient = shares.T @ np.column_stack([(error * wide).sum(axis=1), error[:, -1]]) + PULL * moved
        return loss / len(answer), gradient.ravel() / len(answer)

    start, bounds = NEUTRAL.astype(np.float64).ravel(), [(0.5, 2), (-3, 3)] * len(QUESTIONS)
    best: Floats = minimize(loss_and_gradient, start, jac=True, bounds=bounds, tol=1e-8).x
    return best.reshape(NEUTRAL.shape).astype(np.float32)
