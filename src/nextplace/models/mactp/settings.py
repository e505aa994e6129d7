"""MACTP's settings."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import Field

from nextplace.models.neural import AS_PUBLISHED, Count, Decay, NeuralSettings, Share, Width


class MactpSettings(NeuralSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {
        **AS_PUBLISHED,
        "place_width": 500,
        "category_width": 50,
        "time_width": 10,
        "user_width": 40,
        "social_width": 40,
        "gru_width": 280,
        "lstm_width": 560,
        "head_width": 280,
        "feed_forward_width": 560,
        "dropout": 0.3,
        "learning_rate": 1e-4,
        "weight_decay": 1e-5,
        "epochs": 50,
        "history": 128,
        "stride": 128,
        "pointer": False,
        "batch": 256,
    }
    SEARCH: ClassVar[dict[str, Any]] = {"place_width": [64, 96, 160], "dropout": (0.0, 0.6)}

    place_width: Width = 96
    """The width of a place's vector."""
    category_width: Width = 16
    """The width of a category's vector."""
    time_width: Width = 16
    """The width of a time's vector."""
    user_width: Width = 64
    """The width of a user's own vector."""
    social_width: Width = 32
    """The width of a user's vector in the friendship graph."""
    gru_width: Width = 32
    """The width of the GRU that reads the earlier check-ins."""
    lstm_width: Width = 64
    """The width of the LSTM that reads the current segment."""
    heads: int = Field(2, ge=1, le=64)
    """Heads of self-attention within a segment."""
    head_width: Width = 16
    """The width of each head."""
    feed_forward_width: Width = 64
    """The inner width of the feed-forward layer after self-attention."""
    dropout: Share = 0.4
    """Dropout before each fully connected layer."""
    pointer: bool = True
    """Raise each place's score by the attention that its earlier visits got. This is not in the paper."""

    social: bool = True
    """Use friendships. Off, this is the paper's ablation."""
    friends: Width = 128
    """The most friends of one user to attend to, taking the most active."""
    walks: int = Field(5, ge=0, le=1000)
    """Node2Vec's walks from each node. With 0, the tables start at random."""
    walk_length: int = Field(16, ge=2, le=1000)
    """The nodes in a walk."""
    walk_p: float = Field(1.0, ge=0.05, le=20)
    """Node2Vec's return parameter."""
    walk_q: float = Field(0.5, ge=0.05, le=20)
    """Node2Vec's in-out parameter."""

    history: Width = 64
    stride: Width = 64
    epochs: Count = 5
    batch: Count = 512
    weight_decay: Decay = 0.7
    popularity_prior: bool = False
    """Add the logarithm of a place's training visits to its score."""
