"""MACTP's settings."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import Field

from nextplace.models.neural import AS_PUBLISHED, Count, Decay, NeuralSettings, Rate, Share, Width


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
        "distance": False,
        "batch": 256,
        "pointer_alone": 0,
        "decay_exempt": "none",
        "friend_sharpness": 1,
    }
    WITHOUT_POINTER: ClassVar[Mapping[str, Any]] = {
        "distance": False,
        "learning_rate": 0.025,
        "weight_decay": 0.47,
        "batch": 256,
        "epochs": 10,
        "final_rate": 0.2,
        "dropout": 0.49,
        "history": 64,
        "popularity_prior": True,
    }
    """The defaults under `pointer=false`, where the weights alone must remember who goes where."""
    SEARCH: ClassVar[dict[str, Any]] = {
        "place_width": [64, 96, 160],
        "dropout": (0.0, 0.6),
        "history": [64, 128],
        "pointer_alone": (0.0, 0.7),
        "popularity_prior": [False, True],
    }

    place_width: Width = 160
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
    dropout: Share = 0.25
    """Dropout before each fully connected layer: the two of the feed-forward block, and the output layer."""
    pointer: bool = True
    """Raise each place's score by the attention that its earlier visits got. This is not in the paper."""
    pointer_alone: Share = 0.53
    """The share of training targets that the pointer must answer without the features of equation 21."""
    distance: bool = True
    """Lower each place's score with its distance from the last check-in. This is not in the paper."""

    social: bool = True
    """Use friendships. Off, this is the paper's ablation."""
    friends: Width = 128
    """The most friends of one user to attend to, taking the most active."""
    friend_sharpness: float = Field(1, gt=0, le=1000)
    """Multiplies the scores of equation 2, which start, and under weight decay stay, too small to differ."""
    decay_exempt: Literal["none", "social", "all"] = "social"
    """Which of the tables that Node2Vec starts are spared `weight_decay`."""
    walks: int = Field(5, ge=0, le=1000)
    """Node2Vec's walks from each node. With 0, the tables start at random."""
    walk_length: int = Field(16, ge=2, le=1000)
    """The nodes in a walk."""
    walk_p: float = Field(1.0, ge=0.05, le=20)
    """Node2Vec's return parameter."""
    walk_q: float = Field(0.5, ge=0.05, le=20)
    """Node2Vec's in-out parameter."""

    history: Width = 128
    stride: Width = 64
    epochs: Count = 7
    batch: Count = 512
    learning_rate: Rate = 0.0072
    weight_decay: Decay = 2.7
    final_rate: Rate = 0.17
    popularity_prior: bool = False
    """Add the logarithm of a place's training visits to its score."""

    @classmethod
    def parse(cls, values: Mapping[str, Any], model: str) -> Self:
        settings = super().parse(values, model)
        if settings.pointer or settings.preset == "paper":
            return settings
        return super().parse({**cls.WITHOUT_POINTER, **values}, model)

    def for_refit(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """Switching the pointer brings the defaults that go with it."""
        values = super().for_refit(changes)
        if self.parse(values, "mactp").pointer == self.pointer:
            return values
        return {key: v for key, v in values.items() if key in changes or key not in self.WITHOUT_POINTER}
