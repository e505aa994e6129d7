"""How a fit goes: start from the pretrained scorer, adapt it briefly, and keep what validates."""

from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from nextplace.errors import NextplaceError
from nextplace.log import Log
from nextplace.models.contract import Settings, Training
from nextplace.models.ranker.calibration import NEUTRAL, fit_calibration, log_loss, question_shares
from nextplace.models.ranker.cases import Survival, make_cases
from nextplace.models.ranker.sampling import BATCH, batched, draw_batches, draw_silences
from nextplace.models.ranker.scorer import encode, fresh_weights, next_scores, outlook, wait_logits
from nextplace.models.ranker.training import Adam, train
from nextplace.models.ranker.wait_calibration import NO_SHIFT, fit_shift, wait_terms
from nextplace.models.ranker.weights import PRETRAINED, load_scorer
from nextplace.util.arrays import Arrays, Floats, Ints
from nextplace.util.compiled import in_batches
from nextplace.util.progress import notice

STEP_BATCHES = 2
LEAST_TO_VALIDATE, MOST_TO_VALIDATE = 100, 3200
VALIDATION_IN_GAPS = 0.5
SCRATCH_RATE, SCRATCH_CASES, SCRATCH_STEPS = 8, 10, 100
"""From random weights: factors on the rate and on the most cases, and the fewest steps."""
SCALING_CASES, WAIT_CASES = 512, 2400
UNCALIBRATED = {"calibration": NEUTRAL, "wait_shift": NO_SHIFT}


class RankerSettings(Settings):
    SEARCH: ClassVar[dict[str, Any]] = {"max_cases": (2000, 200_000), "learning_rate": (0.0001, 0.003)}

    epochs: float = Field(2, ge=0, le=1000)
    """Passes over the training check-ins, up to `max_cases`. 0 uses the pretrained scorer as it is."""
    max_cases: int = Field(10_000, ge=1, le=10**9)
    """The most cases to train on, over all passes. Recent ones are preferred. Tenfold from random weights."""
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
    """The scorer's weights and what calibrates them."""
    log, random, targets = training.log, np.random.default_rng(training.seed), training.train_targets
    count = int(settings.epochs * len(targets))
    can_validate = len(training.validation_targets) >= LEAST_TO_VALIDATE
    if settings.scorer_file is None:
        if not count:
            raise NextplaceError("With pretrained=false the ranker needs check-ins and epochs above 0.")
        count = min(max(count, SCRATCH_STEPS * STEP_BATCHES * BATCH), SCRATCH_CASES * settings.max_cases)
        samples = draw_batches(log, targets, targets, SCALING_CASES, random)
        start = fresh_weights([make_cases(log, sample).inputs for sample in samples], random)
        choices = [_trained(start, training, count, SCRATCH_RATE * settings.learning_rate, random)]
    else:
        start = load_scorer(settings.scorer_file)
        choices = [start]
        if count and can_validate:
            count = min(count, settings.max_cases)
            end = _trained(start, training, count, settings.learning_rate, random)
            choices += [{name: (start[name] + end[name]) / 2 for name in start}, end]
        elif count and "epochs" in settings.model_fields_set:
            notice("The log is too short to validate training on, so the pretrained scorer is kept as it is.")
    if not count or not can_validate:
        return choices[0] | UNCALIBRATED
    scores, answer, shares = _validation_scores(choices, training, random)
    best = int(np.nanargmin([log_loss(scores[:, at], answer) for at in range(len(choices))]))
    calibration = fit_calibration(scores[:, best], answer, shares)
    return choices[best] | {"calibration": calibration, "wait_shift": _wait_shift(choices[best], log, random)}


def _trained(
    start: Arrays, training: Training, count: int, rate: float, random: np.random.Generator
) -> Arrays:
    log, targets = training.log, training.train_targets
    batches = [partial(make_cases, log, each) for each in draw_batches(log, targets, targets, count, random)]
    steps = [batches[at : at + STEP_BATCHES] for at in range(0, len(batches), STEP_BATCHES)]
    return train(start, steps, rate, Adam())


def _validation_scores(
    scorers: list[Arrays], training: Training, random: np.random.Generator
) -> tuple[Floats, Ints, Floats]:
    """[cases, scorers, outcomes], which outcome was right, and what kind of question each case is."""
    log, targets = training.log, training.validation_targets
    before, count = log.previous_rows(targets), min(4 * len(targets), MOST_TO_VALIDATE)
    samples = draw_batches(log, targets, before[before != targets], count, random, VALIDATION_IN_GAPS)

    def score(at: slice) -> tuple[Floats, Ints, Floats]:
        cases = make_cases(log, samples[at.start], forecasts=False)
        scores = [np.hstack(next_scores(weights, encode(weights, cases.inputs))) for weights in scorers]
        return np.stack(scores, axis=1), cases.answer, question_shares(cases.inputs)

    scores, answer, shares = map(np.concatenate, zip(*in_batches(score, len(samples), 1), strict=True))
    return scores, answer, shares


def _wait_shift(weights: Arrays, log: Log, random: np.random.Generator) -> Floats:
    """From the whole log, since its validation part may be shorter than the waits."""
    rows = np.arange(len(log), dtype=np.int32)
    samples = batched(draw_silences(log, rows, min(len(log), WAIT_CASES), random))

    def observe(at: slice) -> tuple[Any, ...]:
        cases = make_cases(log, samples[at.start])
        logits = wait_logits(weights, outlook(weights, encode(weights, cases.inputs)))
        return logits, wait_terms(logits, cases.inputs), *(cases.wait or ())

    if not samples:
        return NO_SHIFT
    logits, terms, *outcome = map(np.concatenate, zip(*in_batches(observe, len(samples), 1), strict=True))
    return fit_shift(logits, terms, Survival(*outcome))
