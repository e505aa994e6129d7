"""Gradient descent on the scorer. Only this module of the ranker needs PyTorch."""

from collections.abc import Callable, Iterable

import torch
from torch.nn import functional

from nextplace.models.neural.hardware import choose_device
from nextplace.models.ranker.cases import Cases
from nextplace.models.ranker.scorer import SCALES, Inputs, Operations, forward
from nextplace.util.arrays import Arrays
from nextplace.util.progress import progress

TORCH = Operations(torch.relu_, functional.silu, lambda x: x.logsumexp(1, keepdim=True), torch.exp)
WARM_UP = 0.05


Optimisers = Callable[[list[torch.Tensor]], list[torch.optim.Optimizer]]


def adam(weights: list[torch.Tensor]) -> list[torch.optim.Optimizer]:
    return [torch.optim.AdamW(weights, betas=(0.9, 0.99), weight_decay=0.01, fused=True)]


def train(
    start: Arrays,
    batches: Iterable[Cases],
    steps: int,
    learning_rate: float,
    device: str,
    make_optimisers: Optimisers = adam,
) -> Arrays:
    """One pass over `steps` batches under a softmax loss. The rate rises briefly, then falls to zero."""
    where = choose_device(device)
    weights = {
        name: torch.tensor(x, device=where, requires_grad=name not in SCALES) for name, x in start.items()
    }
    learned = [weight for weight in weights.values() if weight.requires_grad]
    optimisers = make_optimisers(learned)
    with progress("Training the ranker", steps) as advance, torch.enable_grad():
        for step, batch in enumerate(batches):
            inputs = Inputs(*(torch.from_numpy(x).to(where) for x in batch.inputs))
            scores = torch.cat(forward(weights, inputs, TORCH), dim=1)
            loss = functional.cross_entropy(scores, torch.from_numpy(batch.answer).to(where))
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(learned, 2.0, foreach=True)
            share = min((step + 1) / (WARM_UP * steps + 1), (1 - step / steps) / (1 - WARM_UP))
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = learning_rate * share
                optimiser.step()
                optimiser.zero_grad()
            advance(1)
    return {name: weight.detach().cpu().numpy() for name, weight in weights.items()}
