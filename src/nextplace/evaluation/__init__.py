"""Protocols -> cases, metrics and the backtest."""

from nextplace.evaluation.backtest import evaluate
from nextplace.evaluation.result import Evaluation

__all__ = ["Evaluation", "evaluate"]
