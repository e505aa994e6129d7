"""How a fit goes: start from the pretrained scorer, train, and keep as much of the change as validates."""

import math
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from nextplace.errors import NextplaceError
from nextplace.models.contract import Settings, Training
from nextplace.models.ranker.calibration import NEUTRAL, fit_calibration, log_loss, question_shares
from nextplace.models.ranker.cases import BATCH, batches
from nextplace.models.ranker.sampling import draw_cases
from nextplace.models.ranker.scorer import forward, fresh_weights
from nextplace.models.ranker.weights import PRETRAINED, load_scorer
from nextplace.util.arrays import Arrays, Floats, Ints
from nextplace.util.progress import notice

LEAST_TO_VALIDATE, MOST_TO_VALIDATE = 100, 8000
VALIDATION_IN_GAPS = 0.5
SCRATCH_RATE, SCRATCH_CASES, SCRATCH_STEPS = 8, 2, 100
"""From random weights: factors on the rate and on the most cases, and the fewest steps."""


class RankerSettings(Settings):
    SEARCH: ClassVar[dict[str, Any]] = {"epochs": (0.5, 6.0), "learning_rate": (0.0002, 0.006)}

    epochs: float = Field(2, ge=0, le=1000)
    """Passes over the training check-ins. 0 uses the pretrained scorer as it is."""
    max_cases: int = Field(50_000, ge=1, le=10**9)
    """The most cases to train on, over all passes. Recent ones are preferred. Doubled from random weights."""
    learning_rate: float = Field(0.0008, gt=0, le=0.1)
    """The peak rate. From random weights it is eight times this."""
    pretrained: bool | str = Field(True, union_mode="left_to_right")
    """Start from the scorer that comes with nextplace, from random weights (false), or from this file."""

    @property
    def scorer_file(self) -> Path | None:
        if isinstance(self.pretrained, str):
            return Path(self.pretrained)
        return PRETRAINED if self.pretrained else None


def fitted_weights(training: Training, settings: RankerSettings) -> Arrays:
    """The scorer's weights and their `calibration`."""
    random, targets = np.random.default_rng(training.seed), training.train_targets
    count = int(settings.epochs * len(targets))
    can_validate = len(training.validation_targets) >= LEAST_TO_VALIDATE
    if settings.scorer_file is None:
        if not count:
            raise NextplaceError("With pretrained=false the ranker needs check-ins and epochs above 0.")
        count = min(max(count, SCRATCH_STEPS * BATCH), SCRATCH_CASES * settings.max_cases)
        sample = next(batches(training.log, draw_cases(training.log, targets, 512, random), 512))
        rate = SCRATCH_RATE * settings.learning_rate
        choices = [_trained(fresh_weights(sample.inputs, random), training, count, rate, random)]
    else:
        start = load_scorer(settings.scorer_file)
        choices = [start]
        if count and can_validate:
            end = _trained(start, training, min(count, settings.max_cases), settings.learning_rate, random)
            choices += [{name: (start[name] + end[name]) / 2 for name in start}, end]
        elif count and "epochs" in settings.model_fields_set:
            notice("The log is too short to validate training on, so the pretrained scorer is kept as it is.")
    if not count or not can_validate:
        return choices[0] | {"calibration": NEUTRAL}
    scores, answer, shares = _validation_scores(choices, training, random)
    best = int(np.nanargmin([log_loss(one, answer) for one in scores]))
    return choices[best] | {"calibration": fit_calibration(scores[best], answer, shares)}


def _trained(
    start: Arrays, training: Training, count: int, rate: float, random: np.random.Generator
) -> Arrays:
    from nextplace.models.ranker.training import train

    stream = batches(training.log, draw_cases(training.log, training.train_targets, count, random), BATCH)
    return train(start, stream, math.ceil(count / BATCH), rate, training.device)


def _validation_scores(
    scorers: list[Arrays], training: Training, random: np.random.Generator
) -> tuple[Floats, Ints, Floats]:
    """[scorers, cases, outcomes], which outcome was right, and what kind of question each case is."""
    targets, scores, answers, shares = training.validation_targets, [], [], []
    cases = draw_cases(
        training.log, targets, min(4 * len(targets), MOST_TO_VALIDATE), random, VALIDATION_IN_GAPS
    )
    for batch in batches(training.log, cases, BATCH):
        scores.append([np.hstack(forward(weights, batch.inputs)) for weights in scorers])
        answers.append(batch.answer)
        shares.append(question_shares(batch.inputs))
    return np.concatenate(scores, axis=1), np.concatenate(answers), np.concatenate(shares)
