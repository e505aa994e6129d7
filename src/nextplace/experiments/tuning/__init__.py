"""Search a model's settings on validation data."""

from nextplace.experiments.tuning.search import tune
from nextplace.experiments.tuning.study import Study

__all__ = ["Study", "tune"]
