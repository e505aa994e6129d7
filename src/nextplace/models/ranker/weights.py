"""The scorer's weights as they are stored: with their columns' names, so that columns can come and go."""

from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from nextplace.errors import NextplaceError
from nextplace.models.ranker.columns import CANDIDATE_NAMES, QUERY_NAMES
from nextplace.models.ranker.scorer import SHAPES
from nextplace.util.arrays import UNKNOWN, Arrays

PRETRAINED = Path(__file__).with_name("pretrained.safetensors")

_NAMES = {"candidate_columns": CANDIDATE_NAMES, "query_columns": QUERY_NAMES}
_BY_COLUMN = {
    "candidate_columns": {"first": 0, "candidate_mean": 0, "candidate_scale": 0.5},
    "query_columns": {"query": 0, "outlook_query": 0, "query_mean": 0, "query_scale": 0.5},
}
"""The weights that have a row for each column, and a row's value for a column that they never saw."""


def with_names(weights: Arrays) -> Arrays:
    return weights | {key: np.frombuffer(" ".join(names).encode(), np.uint8) for key, names in _NAMES.items()}


def has_names(stored: Arrays) -> bool:
    return _NAMES.keys() <= stored.keys()


def aligned(stored: Arrays) -> Arrays | None:
    """Weights for today's columns, or None if these are not a scorer's.

    A column that they lack has no effect until it is trained, and one that is gone counts as at its mean.
    """
    if not has_names(stored) or not SHAPES.keys() <= stored.keys():
        return None
    weights = {name: stored[name].astype(np.float32) for name in SHAPES}
    for key, names in _NAMES.items():
        saved = stored[key].tobytes().decode(errors="replace").split()
        rows = [saved.index(name) if name in saved else UNKNOWN for name in names]
        for name, unseen in _BY_COLUMN[key].items():
            if weights[name].shape[:1] != (len(saved),):
                return None
            weights[name] = np.concatenate([weights[name], np.full_like(weights[name][:1], unseen)])[rows]
    return weights if {name: values.shape for name, values in weights.items()} == SHAPES else None


def load_scorer(path: Path) -> Arrays:
    try:
        weights = aligned(load_file(path))
    except (OSError, SafetensorError) as error:
        raise NextplaceError(
            f"pretrained must be true, false or a scorer's file, not {path}: {error}."
        ) from None
    if weights is None:
        raise NextplaceError(
            f"{path} is not a scorer for this release. Rebuild it with: python -m benchmarks pretrain"
        )
    return weights
