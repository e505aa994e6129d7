"""Choosing a device, and refusing a job that it cannot hold."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch

from nextplace.errors import NextplaceError
from nextplace.models.contract import Training
from nextplace.models.neural.network import Network
from nextplace.models.neural.sampled import SampledSettings
from nextplace.models.neural.settings import NeuralSettings
from nextplace.models.neural.vocabulary import Vocabulary

CPU = torch.device("cpu")
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")

WEIGHT_COPIES = 6
"""The weights, their gradients, Adam's two moments, the best weights so far, and room to copy them."""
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


def reseed(seed: int, device: torch.device) -> None:
    """Seed only the generators that `own_random_state` restores."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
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
