"""Choosing a device, and refusing a job that it cannot hold."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from nextplace.errors import NextplaceError
from nextplace.models.contract import Training
from nextplace.models.neural.network import Network
from nextplace.models.neural.sampled import SampledSettings
from nextplace.models.neural.settings import NeuralSettings
from nextplace.models.neural.vocabulary import Vocabulary

CPU = torch.device("cpu")
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")

WEIGHT_COPIES = 7
"""The weights, their gradients, Adam's two moments, the best so far, a copy of those, and the first run's."""
KEPT_ACTIVATIONS = 4


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    present = ["cpu", *(f"cuda:{number}" for number in range(torch.cuda.device_count()))]
    if ("cuda:0" if name == "cuda" else name) not in present:
        raise NextplaceError(f"There is no device {name!r} here. Choose from: auto, {', '.join(present)}.")
    return torch.device(name)


@contextmanager
def own_random_state(device: torch.device = CPU) -> Iterator[None]:
    """Leave the caller's random generators as they were."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        yield


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """On CUDA, ask for PyTorch's deterministic algorithms, and then restore the caller's choice.

    Without them `scatter_add`, `index_add` and the gradients of `gather` and `index_select` add in any order.
    """
    if device.type != "cuda":
        yield
        return
    # The one value that PyTorch documents both for cuBLAS and for cuDNN's recurrent layers.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":16:8")
    enabled = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    # An operation with no such algorithm warns and does not end the fit, unless the caller wants that.
    torch.use_deterministic_algorithms(True, warn_only=warn_only or not enabled)
    try:
        with sdpa_kernel(SDPBackend.MATH):  # the fused attentions' gradients are not deterministic
            yield
    finally:
        torch.use_deterministic_algorithms(enabled, warn_only=warn_only)


def reseed(seed: int, device: torch.device) -> None:
    """Seed only the generators that `own_random_state` restores."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        # The driver counts as taken what PyTorch keeps for reuse.
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    free = int(psutil.virtual_memory().available)
    limit = CONTAINER_LIMIT.read_text().strip() if CONTAINER_LIMIT.exists() else "max"
    return free if limit == "max" else min(free, int(limit) - psutil.Process().memory_info().rss)


def check_memory(
    kind: type[Network[Any]],
    settings: NeuralSettings,
    vocabulary: Vocabulary,
    training: Training,
    device: torch.device,
) -> None:
    """Estimate a fit's memory from the shapes alone, before anything is allocated."""
    with torch.device("meta"):
        network = kind(settings, vocabulary)
    places, batch = vocabulary.rows("place") - 1, min(settings.batch, len(training.log))
    weights = WEIGHT_COPIES * sum(weight.numel() for weight in network.parameters())
    length = min(settings.history + settings.stride, int(np.bincount(training.log.user).max(initial=0)))
    steps = -(-batch // settings.stride) * length
    widest = max(weight.shape[-1] for weight in network.parameters() if weight.ndim)
    scores = batch * min(places, settings.softmax_places + steps)
    if isinstance(settings, SampledSettings):
        scores = batch * settings.negatives * network.pair_floats
    needed = 4 * (weights + KEPT_ACTIVATIONS * (scores + steps * (length + widest)))
    if needed > (free := free_bytes(device)):
        cure = (
            "the widths, or drop rare places"
            if needed < 8 * weights
            else "batch, history, or the places scored per target"
        )
        raise NextplaceError(
            f"With {places:,} places and {vocabulary.rows('user') - 1:,} users this fit needs about "
            f"{needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free on {device}. "
            f"Lower {cure}; or use the model `ranker`."
        )
