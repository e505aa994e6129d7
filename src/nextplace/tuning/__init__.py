"""Search a model's settings on validation data."""

from nextplace.tuning.search import tune
from nextplace.tuning.study import Study

__all__ = ["Study", "tune"]
