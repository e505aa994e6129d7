"""How a fit goes: start from the pretrained scorer, train, and keep as much of the change as validates."""

import math
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import Field
from safetensors import SafetensorError
from safetensors.numpy import load_file

from nextplace.arrays import Arrays
from nextplace.errors import NextplaceError
from nextplace.models.contract import Settings, Training
from nextplace.models.ranker.cases import BATCH, batches, syllabus
from nextplace.models.ranker.scorer import forward, fresh_weights, log_sum_exp

PRETRAINED = Path(__file__).with_name("pretrained.safetensors")
LEAST_TO_VALIDATE, MOST_TO_VALIDATE = 100, 6000
BLENDS = (0.0, 0.5, 1.0)
"""The shares of the trained weights to try, the rest being the pretrained ones."""
SCRATCH_RATE, SCRATCH_STEPS = 5, 100
"""From random weights, the rate is this many times higher, and there are at least this many steps."""


class RankerSettings(Settings):
    SEARCH: ClassVar[dict[str, Any]] = {"epochs": (0.5, 6.0), "learning_rate": (0.0002, 0.006)}

    epochs: float = Field(2, ge=0, le=1000)
    """Passes over the training check-ins. 0 uses the pretrained scorer as it is."""
    max_cases: int = Field(100_000, ge=1, le=10**9)
    """The most cases to train on, over all passes. Recent ones are preferred."""
    learning_rate: float = Field(0.0015, gt=0, le=0.1)
    """The peak rate. From random weights it is five times this."""
    pretrained: bool | str = Field(True, union_mode="left_to_right")
    """Start from the scorer that comes with nextplace, from random weights (false), or from this file."""


def fitted_weights(training: Training, settings: RankerSettings) -> Arrays:
    random, targets = np.random.default_rng(training.seed), training.train_targets
    count = int(settings.epochs * len(targets))
    if settings.pretrained is False:
        if not count:
            raise NextplaceError("With pretrained=false the ranker needs check-ins and epochs above 0.")
        count = min(max(count, SCRATCH_STEPS * BATCH), settings.max_cases)
        sample = next(batches(training.log, *syllabus(targets, 512, random), 512))
        rate = SCRATCH_RATE * settings.learning_rate
        return _trained(fresh_weights(sample.inputs, random), training, count, rate, random)

    start = load_scorer(PRETRAINED if settings.pretrained is True else Path(settings.pretrained))
    if not count or len(training.validation_targets) < LEAST_TO_VALIDATE:
        return start
    end = _trained(start, training, min(count, settings.max_cases), settings.learning_rate, random)
    blends = [{name: start[name] + share * (end[name] - start[name]) for name in start} for share in BLENDS]
    return blends[int(np.nanargmin(_validation_losses(blends, training, random)))]


def load_scorer(path: Path) -> Arrays:
    """The file holds half-precision numbers."""
    try:
        weights = load_file(path)
    except (OSError, SafetensorError) as error:
        raise NextplaceError(
            f"pretrained must be true, false or a scorer's file, not {path}: {error}."
        ) from None
    if path != PRETRAINED and _shapes(weights) != _shapes(load_file(PRETRAINED)):
        raise NextplaceError(
            f"{path} is not a scorer for this release. Rebuild it with benchmarks/pretrain.py."
        )
    return {name: values.astype(np.float32) for name, values in weights.items()}


def _shapes(weights: Arrays) -> dict[str, tuple[int, ...]]:
    return {name: values.shape for name, values in weights.items()}


def _trained(
    start: Arrays, training: Training, count: int, rate: float, random: np.random.Generator
) -> Arrays:
    from nextplace.models.ranker.training import train

    stream = batches(training.log, *syllabus(training.train_targets, count, random), BATCH)
    return train(start, stream, math.ceil(count / BATCH), rate, training.device)


def _validation_losses(scorers: list[Arrays], training: Training, random: np.random.Generator) -> list[float]:
    targets, losses = training.validation_targets, [0.0] * len(scorers)
    for batch in batches(
        training.log, *syllabus(targets, min(2 * len(targets), MOST_TO_VALIDATE), random), BATCH
    ):
        for at, weights in enumerate(scorers):
            scores = np.hstack(forward(weights, batch.inputs))
            losses[at] += float(
                (log_sum_exp(scores) - np.take_along_axis(scores, batch.answer[:, None], 1)).sum()
            )
    return losses
