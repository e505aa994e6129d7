"""Two numbers, fitted on validation, that keep probabilities honest when habits drift. No rank changes."""

import numpy as np

from nextplace.models.ranker.scorer import log_sum_exp
from nextplace.util.arrays import Floats, Ints

NEUTRAL = np.array([1, 0], np.float32)
"""A factor on every score, and a bonus for "somewhere else"."""
PULL = np.array([2000, 100])
"""Towards NEUTRAL: a few hundred cases move neither number far."""


def calibrated(scores: Floats, elsewhere: Floats, calibration: Floats) -> tuple[Floats, Floats]:
    factor, bonus = calibration
    return factor * scores, factor * elsewhere + bonus


def log_loss(scores: Floats, answer: Ints) -> float:
    """The sum over cases. The last column of `scores` is "somewhere else"."""
    return float((log_sum_exp(scores) - np.take_along_axis(scores, answer[:, None], 1)).sum(dtype=np.float64))


def fit_calibration(scores: Floats, answer: Ints) -> Floats:
    from scipy.optimize import minimize

    wide = scores.astype(np.float64)

    def loss(calibration: Floats) -> float:
        adjusted = np.hstack(calibrated(wide[:, :-1], wide[:, -1:], calibration))
        return (log_loss(adjusted, answer) + float(PULL @ (calibration - NEUTRAL) ** 2) / 2) / len(answer)

    best: Floats = minimize(loss, NEUTRAL.astype(np.float64), bounds=[(0.5, 2), (-3, 3)], tol=1e-6).x
    return best.astype(np.float32)
