"""Protocols -> cases, metrics and the backtest."""

from nextplace.evaluation.backtest import evaluate
from nextplace.evaluation.custom_models import Question
from nextplace.evaluation.exchange import export_cases
from nextplace.evaluation.result import Evaluation

__all__ = ["Evaluation", "Question", "evaluate", "export_cases"]
