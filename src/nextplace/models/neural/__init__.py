"""What the neural models share. A model's own file holds a `Network` and its settings."""

from nextplace.models.neural.batches import Batch, Clock
from nextplace.models.neural.layers import (
    AdjacencyLists,
    EmbeddingTable,
    OutputLayer,
    PopularityPrior,
    attend,
    masked_softmax,
    positional_encoding,
    unroll,
    within_sessions,
)
from nextplace.models.neural.model import NeuralModel
from nextplace.models.neural.network import Network, State, bpr
from nextplace.models.neural.settings import AS_PUBLISHED, Count, Decay, NeuralSettings, Rate, Share, Width
from nextplace.models.neural.trainset import Trainset
from nextplace.models.neural.vocabulary import Vocabulary

__all__ = [
    "AS_PUBLISHED",
    "AdjacencyLists",
    "Batch",
    "Clock",
    "Count",
    "Decay",
    "EmbeddingTable",
    "Network",
    "NeuralModel",
    "NeuralSettings",
    "OutputLayer",
    "PopularityPrior",
    "Rate",
    "Share",
    "State",
    "Trainset",
    "Vocabulary",
    "Width",
    "attend",
    "bpr",
    "masked_softmax",
    "positional_encoding",
    "unroll",
    "within_sessions",
]
