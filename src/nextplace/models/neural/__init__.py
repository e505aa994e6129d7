"""What the neural models share. A model's own file holds a `Network` and its settings."""

from nextplace.models.neural.batches import Batch, Clock
from nextplace.models.neural.layers import (
    Links,
    Output,
    Prior,
    Table,
    attend,
    masked_softmax,
    within_sessions,
)
from nextplace.models.neural.lessons import Lessons
from nextplace.models.neural.model import NeuralModel
from nextplace.models.neural.network import Network, State, bpr
from nextplace.models.neural.settings import AS_PUBLISHED, Count, Decay, NeuralSettings, Rate, Share, Width
from nextplace.models.neural.vocabulary import Vocabulary

__all__ = [
    "AS_PUBLISHED",
    "Batch",
    "Clock",
    "Count",
    "Decay",
    "Lessons",
    "Links",
    "Network",
    "NeuralModel",
    "NeuralSettings",
    "Output",
    "Prior",
    "Rate",
    "Share",
    "State",
    "Table",
    "Vocabulary",
    "Width",
    "attend",
    "bpr",
    "masked_softmax",
    "within_sessions",
]
