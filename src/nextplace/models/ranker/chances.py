"""From the scorer's heads to probabilities. Each function uses its evidence up."""

import numpy as np

from nextplace.models.forecasts import Waits, covered
from nextplace.models.ranker.calibration import calibrated, question_shares
from nextplace.models.ranker.evidence import CANDIDATES, Evidence
from nextplace.models.ranker.layers import log_sum_exp, softplus
from nextplace.models.ranker.scorer import (
    VISIT_INTERVALS,
    Inputs,
    Outlook,
    encode,
    next_scores,
    outlook,
    visit_logits,
    wait_logits,
)
from nextplace.models.ranker.wait_calibration import shifted, wait_terms
from nextplace.util.arrays import Arrays, Bools, Floats

TINY = 1e-300


def by_candidate(weights: Arrays, evidence: Evidence, horizon: int) -> Floats:
    """The chance of being next or, with a horizon, of a visit within it."""
    if horizon:
        hazard, of_any = _hazards(weights, evidence, horizon)
        return -np.expm1(-np.minimum(hazard, of_any))
    inputs = Inputs.of(evidence)
    scores, elsewhere = (x.astype(np.float64) for x in next_scores(weights, encode(weights, inputs)))
    scores, elsewhere = calibrated(scores, elsewhere, question_shares(inputs), weights["calibration"])
    total = log_sum_exp(np.hstack([scores[:, :CANDIDATES], elsewhere]))
    probability: Floats = np.exp(np.minimum(scores - total, 0))
    # Extra candidates are part of "somewhere else", and together cannot outweigh it.
    extras = probability[:, CANDIDATES:]
    extras *= np.minimum(1, np.exp(elsewhere - total) / (extras.sum(axis=1, keepdims=True) + TINY))
    return probability


def any_visit(weights: Arrays, evidence: Evidence, counted: Bools, horizon: int) -> Floats:
    """The chance of a visit to any candidate marked. They are independent once the user comes out at all."""
    hazard, of_any = _hazards(weights, evidence, horizon)
    active = -np.expm1(-of_any)
    missed = 1 + counted * np.expm1(-np.minimum(hazard, of_any)) / (active + TINY)
    chance: Floats = active[:, 0] * (1 - missed.prod(axis=1))
    return chance


def waits(weights: Arrays, evidence: Evidence) -> Waits:
    inputs = Inputs.of(evidence)
    ahead = outlook(weights, encode(weights, inputs))
    return Waits(_wait_hazards(weights, inputs, ahead), evidence.pace)


def scores(weights: Arrays, evidence: Evidence, horizon: int) -> Floats:
    """For each candidate, the log of its chance, near enough, and up to a constant."""
    if horizon:
        found: Floats = np.log(_hazards(weights, evidence, horizon)[0] + TINY)
    else:
        found = next_scores(weights, encode(weights, Inputs.of(evidence)))[0]
    return found


def _hazards(weights: Arrays, evidence: Evidence, horizon: int) -> tuple[Floats, Floats]:
    """Over the horizon: of a visit to each candidate, and of any check-in, [queries, 1]."""
    encoded = encode(weights, Inputs.of(evidence))
    ahead, shares = outlook(weights, encoded), covered(evidence.pace, horizon)
    by_interval = softplus(visit_logits(weights, encoded, ahead))
    hazard = (by_interval @ shares[:, :VISIT_INTERVALS, None].astype(np.float32))[:, :, 0]
    of_any = (_wait_hazards(weights, encoded.inputs, ahead) * shares).sum(axis=1, keepdims=True)
    return hazard.astype(np.float64), of_any


def _wait_hazards(weights: Arrays, inputs: Inputs, ahead: Outlook) -> Floats:
    logits = wait_logits(weights, ahead)
    hazards: Floats = softplus(shifted(logits, wait_terms(logits, inputs), weights["wait_shift"]))
    return hazards
