"""The network that turns evidence into scores. It sees no id, so it carries over between cities.

The equations are written once, for NumPy arrays when predicting and for PyTorch tensors when training.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from nextplace.models.ranker.columns import CANDIDATE_NAMES, QUERY_NAMES
from nextplace.models.ranker.evidence import CANDIDATES, Evidence
from nextplace.util.arrays import UNKNOWN, Arrays, Floats

WIDTH, SECOND_WIDTH, CONTEXT = 96, 48, 96
FLOOR = 0.02
"""Evidence enters as log(FLOOR + value)."""
PADDING = -1e4
"""The score of an empty candidate slot."""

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
}
_BIASES = {"query_bias": (CONTEXT,), "total": (CONTEXT,), "context_bias": (CONTEXT,), "shift_bias": (WIDTH,)}
SHAPES = SCALES | _RANDOM | _BIASES

Tensor = Any


class Operations(NamedTuple):
    """What NumPy and PyTorch spell differently."""

    relu: Callable[[Tensor], Tensor]  # may overwrite its argument
    silu: Callable[[Tensor], Tensor]
    log_sum_exp: Callable[[Tensor], Tensor]  # over the second axis, which it keeps
    exp: Callable[[Tensor], Tensor]


def log_sum_exp(scores: Floats) -> Floats:
    top = scores.max(axis=1, keepdims=True)
    total: Floats = top + np.log(np.exp(scores - top).sum(axis=1, keepdims=True))
    return total


NUMPY = Operations(
    relu=lambda x: np.maximum(x, 0, out=x),
    silu=lambda x: x * (0.5 + 0.5 * np.tanh(0.5 * x)),
    log_sum_exp=log_sum_exp,
    exp=np.exp,
)


class Inputs(NamedTuple):
    candidate: Tensor
    query: Tensor
    padding: Tensor  # [queries, candidates]: 0, or PADDING

    @classmethod
    def of(cls, evidence: Evidence) -> "Inputs":
        """Takes logarithms in place: the evidence is used up."""
        candidate, query = (
            np.log(np.add(x, FLOOR, out=x), out=x) for x in (evidence.candidate, evidence.query)
        )
        return cls(candidate, query, (evidence.place == UNKNOWN) * np.float32(PADDING))


def forward(w: Mapping[str, Tensor], inputs: Inputs, op: Operations = NUMPY) -> tuple[Tensor, Tensor]:
    """The scores of the candidates, [queries, candidates], and of "somewhere else", [queries, 1].

    The query rescales the first layer. A first score then says which candidates matter, and their weighted
    mean becomes context for the second layer, so each candidate is judged against its rivals. Extra
    candidates are scored but not averaged, so they change no other score.
    """
    size, count, _ = inputs.candidate.shape
    query = op.silu((inputs.query - w["query_mean"]) * w["query_scale"] @ w["query"] + w["query_bias"])
    gain, shift = query @ w["gain"] + 1, query @ w["shift"] + w["shift_bias"]

    # Standardising is folded into the layer, which saves two passes over the evidence.
    first = w["first"] * w["candidate_scale"][:, None]
    hidden = (inputs.candidate.reshape(size * count, -1) @ first).reshape(size, count, -1)
    hidden = op.relu(hidden * gain[:, None] + (shift - w["candidate_mean"] @ first * gain)[:, None])
    rough = (hidden.reshape(size * count, -1) @ w["rough"]).reshape(size, count) + inputs.padding

    total = op.log_sum_exp(rough[:, :CANDIDATES])
    rivals = (op.exp(rough[:, :CANDIDATES] - total)[:, None] @ hidden[:, :CANDIDATES])[:, 0]
    context = op.silu(
        rivals @ w["rivals"] + query @ w["context"] + total.clip(-30, 30) * w["total"] + w["context_bias"]
    )

    second = (hidden.reshape(size * count, -1) @ w["second"]).reshape(size, count, -1)
    second = op.relu(second + (context @ w["second_shift"])[:, None])
    scores = rough + (second @ (w["score"] + 0.2 * context @ w["score_gain"])[:, :, None])[:, :, 0]
    return scores, total + context @ w["elsewhere"]


def fresh_weights(sample: Inputs, random: np.random.Generator) -> Arrays:
    """Random weights, with scales measured on a sample of evidence."""
    weights = {name: random.uniform(-1, 1, shape) / np.sqrt(shape[0]) for name, shape in _RANDOM.items()}
    weights |= {name: np.zeros(shape) for name, shape in _BIASES.items()}
    real = sample.padding == 0
    real[0, 0] = True  # even a log of one row has a sample
    for name, layer, values in (
        ("candidate", "first", sample.candidate[real]),
        ("query", "query", sample.query),
    ):
        weights[layer][np.ptp(values, axis=0) == 0] = (
            0  # or a column that never varied would be noise when it does
        )
        weights[f"{name}_mean"] = values.mean(axis=0, dtype=np.float64)
        weights[f"{name}_scale"] = 1 / np.maximum(values.std(axis=0, dtype=np.float64), 0.5)
    return {name: values.astype(np.float32) for name, values in weights.items()}
