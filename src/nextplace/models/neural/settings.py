"""The settings that every neural model has."""

from typing import Annotated, Any, Literal

from pydantic import Field

from nextplace.models.contract import Settings

Width = Annotated[int, Field(ge=1, le=8192)]
Count = Annotated[int, Field(ge=1, le=100_000)]
Share = Annotated[float, Field(ge=0, lt=1)]

AS_PUBLISHED: dict[str, Any] = {
    "schedule": "constant",
    "weight_decay": 0.0,
    "decoupled_decay": False,
    "softmax_places": 100_000,
    "tie_output": False,
    "popularity_prior": False,
}
"""Turns off the shared departures from the papers. Every `PAPER` starts from this."""


class NeuralSettings(Settings):
    history: Width = 32
    """A target sees at least this many of the user's latest check-ins, and fewer than `history + stride`."""
    stride: Width = 32
    """How many successive targets share one encoding of a history."""
    hour_gap: float = Field(48, gt=0, le=1e6)
    """A session closes this many hours after its first check-in."""

    epochs: Count = 8
    """The most passes over the training targets."""
    patience: Count = 3
    """Stop after this many epochs without a better validation MRR."""
    max_seconds: float | None = Field(None, gt=0)
    """Shorten the schedule to end after about this much wall time. The result then varies with the machine."""
    batch: Count = 256
    """Targets per step."""
    learning_rate: float = Field(0.01, gt=0, le=10)
    """Adam's rate, or its peak under `one-cycle`."""
    schedule: Literal["one-cycle", "constant", "plateau"] = "one-cycle"
    """`plateau` divides the rate by ten after two epochs without a gain."""
    weight_decay: float = Field(0.05, ge=0)
    """The pull of the weights towards zero."""
    decoupled_decay: bool = True
    """Apply `weight_decay` as AdamW does, not as an L2 term of the loss."""
    clip: float = Field(5, gt=0)
    """The largest norm of a gradient."""
    softmax_places: Count = 1024
    """With more places than this, a softmax loss uses the batch's own places and a sample of this size."""
    validation_cases: Count = 2000
    """The most validation targets to score after each epoch."""

    tie_output: bool = True
    """Score places with the vectors that they have as inputs, in models with an output layer."""
    popularity_prior: bool = True
    """Add the logarithm of a place's training visits to its score, in models with an output layer."""
