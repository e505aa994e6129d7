"""One model's answers to a split's cases."""

from typing import NamedTuple

from nextplace.util.arrays import Floats, Ints


class Outcome(NamedTuple):
    rank: Ints  # of the true place
    predicted: Ints  # the top guess, or UNKNOWN
    probability: Floats  # of the top guess; NaN where the model gives none
    predict_seconds: float | None = None  # None where it was not measured here, like the next
    fit_seconds: float | None = None
    seed: int | None = None
