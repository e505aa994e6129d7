"""The settings that every neural model has."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from nextplace.models.contract import Settings

Width = Annotated[int, Field(ge=1, le=8192)]
Count = Annotated[int, Field(ge=1, le=100_000)]
Rate = Annotated[float, Field(gt=0, le=10)]
Decay = Annotated[float, Field(ge=0, le=100)]
Share = Annotated[float, Field(ge=0, lt=1)]

AS_PUBLISHED: dict[str, Any] = {
    "schedule": "constant",
    "weight_decay": 0.0,
    "decoupled_decay": False,
    "softmax_places": 100_000,
    "tie_output": False,
    "popularity_prior": False,
    "clip": 0,
    "patience": 0,
    "fewest_steps": 1,
    "final_training": "restart",
    "final_rate": 1.0,
}
"""Turns off the shared departures from the papers. Every `PAPER` starts from this."""


class NeuralSettings(Settings):
    SEARCH: ClassVar[dict[str, Any]] = {
        "learning_rate": (0.003, 0.03),
        "weight_decay": (0.03, 4.0),
        "batch": [256, 512],
        "epochs": (4, 12),
        "final_rate": (0.05, 0.6),
    }

    history: Width = 32
    """A target sees at least this many of the user's latest check-ins, and fewer than `history + stride`."""
    stride: Width = 32
    """How many successive targets share one encoding of a history."""
    hour_gap: float = Field(48, gt=0, le=1e6)
    """A session closes this many hours after its first check-in."""

    epochs: Count = 8
    """The most passes over the training targets."""
    patience: int = Field(3, ge=0, le=100_000)
    """Stop after this many epochs without a better validation MRR. With 0, all epochs run."""
    final_training: Literal["continue", "restart", "none"] = "continue"
    """Then learn from the validation rows: in one pass over them, or with all the others from the start."""
    final_rate: Rate = 0.2
    """Under `continue`, the peak rate of that pass, as a share of `learning_rate`."""
    max_seconds: float | None = Field(None, gt=0)
    """Shorten the schedule to end after about this much wall time. Results then vary with the machine."""
    batch: Count = 256
    """Targets per step."""
    fewest_steps: Count = 40
    """A small log gets smaller batches, down to 64, so that an epoch has this many steps."""
    learning_rate: Rate = 0.01
    """Adam's rate, or its peak under `one-cycle`."""
    schedule: Literal["one-cycle", "constant", "plateau"] = "one-cycle"
    """`plateau` divides the rate by ten after two epochs without a gain."""
    weight_decay: Decay = 0.2
    """The pull of the weights towards zero."""
    decoupled_decay: bool = True
    """Decay as AdamW does, by the same amount in an epoch on any large log. Off, it is an L2 term."""
    clip: float = Field(5, ge=0)
    """The largest norm of a gradient. With 0, there is no limit."""
    softmax_places: Count = 1024
    """With more places than this, a softmax loss uses the batch's own places and a sample of this size."""
    validation_cases: Count = 2000
    """The most validation targets to score after each epoch."""

    tie_output: bool = True
    """Score places with the vectors that they have as inputs, in models with an output layer."""
    popularity_prior: bool = True
    """Add the logarithm of a place's training visits to its score, in models with an output layer."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """A model that gives a shared setting another default keeps the setting's description."""
        for name, shared in cls.__mro__[1].model_fields.items():  # type: ignore[attr-defined]
            cls.model_fields[name].description = cls.model_fields[name].description or shared.description
