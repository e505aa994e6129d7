"""The network that turns evidence into answers. It sees no id, so it carries over between cities.

One encoder serves three heads. The same equations predict and, through `autograd`, train.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from nextplace.models.forecasts import EDGES, LONGEST_HORIZON, exposure
from nextplace.models.ranker.columns import CANDIDATE_NAMES, QUERY_NAMES
from nextplace.models.ranker.evidence import CANDIDATES, Evidence
from nextplace.models.ranker.layers import (
    Tensor,
    dot,
    exp,
    gained,
    log_sum_exp,
    rectified,
    silu,
    weighted_mean,
)
from nextplace.util.arrays import UNKNOWN, Arrays, Floats
from nextplace.util.units import HOUR

WIDTH, SECOND_WIDTH, CONTEXT = 96, 48, 96
INTERVALS, VISIT_INTERVALS = len(EDGES) - 1, int((EDGES < LONGEST_HORIZON).sum())
FLOOR = 0.02
"""Evidence enters as log(FLOOR + value)."""
PADDING = np.float32(-1e4)
"""The score of an empty candidate slot."""
USUAL_WAIT_LOGIT, USUAL_VISIT_LOGIT = -1.5, -6.0

SCALES = {
    "candidate_mean": (len(CANDIDATE_NAMES),),
    "candidate_scale": (len(CANDIDATE_NAMES),),
    "query_mean": (len(QUERY_NAMES),),
    "query_scale": (len(QUERY_NAMES),),
}
"""The weights that standardise the evidence. They are measured, not trained."""
_RANDOM = {
    "query": (len(QUERY_NAMES), CONTEXT),
    "gain": (CONTEXT, WIDTH),
    "shift": (CONTEXT, WIDTH),
    "first": (len(CANDIDATE_NAMES), WIDTH),
    "rough": (WIDTH,),
    "rivals": (WIDTH, CONTEXT),
    "context": (CONTEXT, CONTEXT),
    "second": (WIDTH, SECOND_WIDTH),
    "second_shift": (CONTEXT, SECOND_WIDTH),
    "score": (SECOND_WIDTH,),
    "score_gain": (CONTEXT, SECOND_WIDTH),
    "elsewhere": (CONTEXT, 1),
    "outlook_query": (len(QUERY_NAMES), SECOND_WIDTH),
    "outlook_context": (CONTEXT, SECOND_WIDTH),
    "outlook_pace": (INTERVALS, SECOND_WIDTH),
    "wait": (SECOND_WIDTH, INTERVALS),
    "visit_second": (WIDTH, SECOND_WIDTH),
    "visit_shift": (SECOND_WIDTH, SECOND_WIDTH),
    "visit": (SECOND_WIDTH, VISIT_INTERVALS),
    "visit_outlook": (SECOND_WIDTH, VISIT_INTERVALS),
}
_BIASES = {
    "query_bias": (CONTEXT,),
    "total": (CONTEXT,),
    "context_bias": (CONTEXT,),
    "shift_bias": (WIDTH,),
    "outlook_bias": (SECOND_WIDTH,),
    "wait_bias": (INTERVALS,),
    "visit_bias": (VISIT_INTERVALS,),
}
LEARNED = _RANDOM | _BIASES
SHAPES = SCALES | LEARNED

Weights = Mapping[str, Tensor]


class Inputs(NamedTuple):
    candidate: Floats
    query: Floats
    padding: Floats  # [queries, candidates]: 0, or PADDING
    pace: Floats

    @classmethod
    def of(cls, evidence: Evidence) -> "Inputs":
        """Takes logarithms in place: the evidence is used up."""
        candidate, query = (
            np.log(np.add(x, FLOOR, out=x), out=x) for x in (evidence.candidate, evidence.query)
        )
        return cls(candidate, query, (evidence.place == UNKNOWN) * PADDING, evidence.pace)


class Encoded(NamedTuple):
    inputs: Inputs
    standard_query: Floats
    hidden: Tensor  # [queries, candidates, WIDTH]
    rough: Tensor  # a first score for each
    total: Tensor  # the log of the sum of those scores' exponentials
    context: Tensor


def encode(w: Weights, inputs: Inputs) -> Encoded:
    """The query rescales the first layer. A first score then says which candidates matter, and their weighted
    mean becomes context, so each candidate is judged against its rivals. Extra candidates are not averaged,
    so they change no other answer.
    """
    standard_query = (inputs.query - w["query_mean"]) * w["query_scale"]
    query = silu(standard_query @ w["query"] + w["query_bias"])
    gain, shift = query @ w["gain"] + 1, query @ w["shift"] + w["shift_bias"]

    # Standardising is folded into the layer, which saves two passes over the evidence.
    first = w["first"] * w["candidate_scale"][:, None]
    hidden = rectified(inputs.candidate, gained(first, gain), shift - w["candidate_mean"] @ first * gain)
    rough = dot(hidden, np.ones_like(inputs.query[:, :1]) * w["rough"]) + inputs.padding

    usual = rough + (np.arange(inputs.padding.shape[1]) >= CANDIDATES) * (2 * PADDING)
    total = log_sum_exp(usual)
    rivals, has_any = weighted_mean(hidden, exp(usual - total)), inputs.padding[:, :1] == 0
    context = rivals @ w["rivals"] + query @ w["context"] + total * has_any * w["total"] + w["context_bias"]
    return Encoded(inputs, standard_query, hidden, rough, total, silu(context))


def next_scores(w: Weights, encoded: Encoded) -> tuple[Tensor, Tensor]:
    """For a softmax over the next place: the candidates, and "somewhere else", [queries, 1]."""
    context = encoded.context
    second = rectified(encoded.hidden, w["second"], context @ w["second_shift"])
    scores = encoded.rough + dot(second, w["score"] + 0.2 * context @ w["score_gain"])
    return scores, encoded.total + context @ w["elsewhere"]


class Outlook(NamedTuple):
    """How active a user is about to be."""

    hidden: Tensor
    log_pace: Floats  # [queries, INTERVALS]: the mean in each


def outlook(w: Weights, encoded: Encoded) -> Outlook:
    mean_pace = np.diff(exposure(encoded.inputs.pace, EDGES[None])) * (HOUR / np.diff(EDGES))
    log_pace = np.log(mean_pace, dtype=np.float32)
    hidden = encoded.standard_query @ w["outlook_query"] + encoded.context @ w["outlook_context"]
    return Outlook(silu(hidden + log_pace @ w["outlook_pace"] + w["outlook_bias"]), log_pace)


def wait_logits(w: Weights, ahead: Outlook) -> Tensor:
    """[queries, INTERVALS]: the log odds of a check-in in each interval, if there was none before it."""
    return ahead.hidden @ w["wait"] + w["wait_bias"] + (ahead.log_pace + USUAL_WAIT_LOGIT)


def visit_logits(w: Weights, encoded: Encoded, ahead: Outlook) -> Tensor:
    """[queries, candidates, VISIT_INTERVALS]: the same for a visit to each candidate."""
    size, count = encoded.inputs.padding.shape
    second = rectified(encoded.hidden, w["visit_second"], ahead.hidden @ w["visit_shift"])
    shared = ahead.hidden @ w["visit_outlook"] + w["visit_bias"]
    shared = shared + (ahead.log_pace[:, :VISIT_INTERVALS] + USUAL_VISIT_LOGIT)
    own = second.reshape(size * count, -1) @ w["visit"]
    return own.reshape(size, count, -1) + shared.reshape(size, 1, -1)


def fresh_weights(samples: list[Inputs], random: np.random.Generator) -> Arrays:
    """Random weights, with scales measured on samples of evidence."""
    weights = {name: random.uniform(-1, 1, shape) / np.sqrt(shape[0]) for name, shape in _RANDOM.items()}
    weights |= {name: np.zeros(shape) for name, shape in _BIASES.items()}
    # Even a log of one row has a sample.
    candidates = [samples[0].candidate[0, :1], *(each.candidate[each.padding == 0] for each in samples)]
    for name, layers, values in (
        ("candidate", ["first"], np.concatenate(candidates)),
        ("query", ["query", "outlook_query"], np.concatenate([each.query for each in samples])),
    ):
        for layer in layers:  # or a column that never varied would be noise when it does
            weights[layer][np.ptp(values, axis=0) == 0] = 0
        weights[f"{name}_mean"] = values.mean(axis=0, dtype=np.float64)
        weights[f"{name}_scale"] = 1 / np.maximum(values.std(axis=0, dtype=np.float64), 0.5)
    return {name: values.astype(np.float32) for name, values in weights.items()}
