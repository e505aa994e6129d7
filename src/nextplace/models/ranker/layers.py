"""The few operations that the scorer needs beside arithmetic, each with its derivative for `autograd`.

They keep to single precision, and make as few passes as they can over the large arrays.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from autograd.extend import SparseObject, defvjp, defvjp_argnums, primitive, vspace

from nextplace.util.arrays import Floats

Tensor = Any
"""An array or, in training, autograd's box around one."""


def sigmoid(x: Floats) -> Floats:
    chance: Floats = 0.5 + 0.5 * np.tanh(0.5 * x)
    return chance


def _silu(x: Floats) -> Floats:
    return x * sigmoid(x)


def _softplus(x: Floats) -> Floats:
    positive: Floats = np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))
    return positive


def _log_sum_exp(scores: Floats) -> Floats:
    """Over the second axis, which it keeps."""
    top = scores.max(axis=1, keepdims=True)
    total: Floats = top + np.log(np.exp(scores - top).sum(axis=1, keepdims=True))
    return total


def _rectified(x: Floats, weight: Floats, shift: Floats) -> Floats:
    """A layer over [queries, candidates, width]. Each query has its own shift, and maybe its own weight."""
    out = x @ weight if weight.ndim == 3 else (_flat(x) @ weight).reshape(*x.shape[:2], -1)
    out += shift[:, None]
    return np.maximum(out, np.zeros_like(out[:1]), out=out)  # five times as fast as with a scalar


def _rectified_gradients(wanted: tuple[int, ...], out: Floats, given: Any, _: Any) -> Callable[[Floats], Any]:
    x, weight, _ = given

    def gradients(outer: Floats) -> tuple[Floats, ...]:
        inner = outer * (out > 0)
        each = (
            lambda: inner @ weight.mT if weight.ndim == 3 else (_flat(inner) @ weight.T).reshape(x.shape),
            lambda: x.swapaxes(1, 2) @ inner if weight.ndim == 3 else _flat(x).T @ _flat(inner),
            lambda: np.ones(x.shape[1], np.float32) @ inner,
        )
        return tuple(each[argument]() for argument in wanted)

    return gradients


def _gained(weight: Floats, gain: Floats) -> Floats:
    """A copy of a layer's weight for each query, with its outputs rescaled."""
    return weight * gain[:, None]


def _dot(x: Floats, vectors: Floats) -> Floats:
    """[queries, candidates]: each candidate times its query's vector."""
    return (x @ vectors[:, :, None])[:, :, 0]


def _mean(x: Floats, shares: Floats) -> Floats:
    """[queries, width]: the candidates, weighed by their shares."""
    return (shares[:, None] @ x)[:, 0]


def _outer(by_candidate: Floats, by_width: Floats) -> Floats:
    product: Floats = np.einsum("qc,qw->qcw", by_candidate, by_width)
    return product


def _part(vector: Floats, start: int, shape: tuple[int, ...]) -> Floats:
    return vector[start : start + math.prod(shape)].reshape(shape)


def _part_gradient(outer: Floats, vector: Floats, start: int) -> Any:
    def add_to(total: Floats) -> Floats:
        total[start : start + outer.size] += outer.ravel()
        return total

    return SparseObject(vspace(vector), add_to)


def _flat(x: Floats) -> Floats:
    return x.reshape(-1, x.shape[2])


silu, softplus, log_sum_exp, exp = map(primitive, (_silu, _softplus, _log_sum_exp, lambda x: np.exp(x)))
rectified, gained, dot, weighted_mean, part = map(primitive, (_rectified, _gained, _dot, _mean, _part))

defvjp(silu, lambda out, x: lambda g: g * (out + sigmoid(x) * (1 - out)))
defvjp(softplus, lambda _, x: lambda g: g * sigmoid(x))
defvjp(log_sum_exp, lambda out, x: lambda g: g * np.exp(x - out))
defvjp(exp, lambda out, _: lambda g: g * out)
defvjp_argnums(rectified, _rectified_gradients)
defvjp(
    gained,
    lambda _, weight, gain: lambda g: np.einsum("qiw,qw->iw", g, gain),
    lambda _, weight, gain: lambda g: np.einsum("qiw,iw->qw", g, weight),
)
defvjp(dot, lambda _, x, v: lambda g: _outer(g, v), lambda _, x, v: lambda g: _mean(x, g))
defvjp(weighted_mean, lambda _, x, s: lambda g: _outer(s, g), lambda _, x, s: lambda g: _dot(x, g))
defvjp(part, lambda _, vector, start, shape: lambda g: _part_gradient(g, vector, start))
