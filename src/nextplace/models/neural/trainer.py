"""The one training loop."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nextplace.errors import NextplaceError
from nextplace.models.contract import Training
from nextplace.models.neural.batches import Batcher
from nextplace.models.neural.hardware import reseed
from nextplace.models.neural.network import Network
from nextplace.models.neural.settings import NeuralSettings
from nextplace.models.neural.trainset import Trainset
from nextplace.models.neural.validation import Validation
from nextplace.util.progress import progress

WARM_UP = 0.1
PLATEAU_EPOCHS = 2
SMALLEST_BATCH = 64
DECAY_STEPS = 40
"""A longer pass over the log decays the weights no more in all. Otherwise a large log's are worn away."""


@dataclass
class TrainingRecord:
    """How far a training run has come."""

    epochs: int = 0
    targets: int = 0
    seconds: float = 0.0
    step_seconds: float = 0.0  # the part of `seconds` spent on training steps
    best_mrr: float = -1.0
    best_epoch: int = 0
    slowdowns: list[int] = field(default_factory=list)  # the epochs after which `plateau` lowered the rate


class Trainer:
    """`settings` gives the schedule, which need not be the network's own."""

    def __init__(
        self, network: Network[Any], settings: NeuralSettings, training: Training, device: torch.device
    ) -> None:
        self._began = monotonic()
        self.network, self._settings, self._device = network, settings, device
        log, rows, vocabulary = training.log, training.train_targets, network.vocabulary
        self._batcher = Batcher(log, log.ask_before(rows, time_known=True), vocabulary, settings, device)
        if not len(self._batcher):
            raise NextplaceError(
                "There is nothing to learn from: no training check-in follows another by the same user. "
                "Give a longer log, or use the model `popular`."
            )
        self._answer = torch.as_tensor(vocabulary.place_numbers(log.place[rows]), device=device)
        self.trainset = Trainset.of(training, vocabulary)
        network.prepare(self.trainset)
        network.to(device)
        self.validation = Validation(network, training)
        exempt = dict.fromkeys(network.exempt_from_decay())
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in network.parameters() if weight not in exempt]},
            {"params": list(exempt), "weight_decay": 0.0},
        ]
        adam = torch.optim.AdamW if settings.decoupled_decay else torch.optim.Adam
        self._size = min(max(SMALLEST_BATCH, len(self._batcher) // settings.fewest_steps), settings.batch)
        share = min(1, DECAY_STEPS * self._size / len(log)) if settings.decoupled_decay else 1
        decay = settings.weight_decay * share
        self._optimiser = adam(groups, betas=network.betas, weight_decay=decay, fused=True)
        self._best: dict[str, Tensor] = {}
        self.record = TrainingRecord()

    def run(self, after_epoch: Callable[["Trainer"], None]) -> None:
        """Train, and leave the network with the weights that did best on validation, or else the last."""
        record, patience = self.record, self._settings.patience or math.inf
        self._preparation = self._seconds() - record.step_seconds
        with progress(f"Training {type(self.network).__name__}", 1) as advance:
            advance(self._done())
            while not record.epochs or (self._done() < 1 and record.epochs - record.best_epoch < patience):
                self._epoch(advance)
                self._validate()
                record.seconds = self._seconds()
                after_epoch(self)
        self.network.load_state_dict(self._best)
        self.network.zero_grad()
        self.network.prepare_to_predict()

    def tensors(self) -> dict[str, Tensor]:
        """With `record`, all that `resume` needs."""
        moments = self._optimiser.state_dict()["state"]
        groups = {"now": self.network.state_dict(), "best": self._best, **moments}
        return {
            f"{group}/{name}": value for group, values in groups.items() for name, value in values.items()
        }

    def resume(self, tensors: dict[str, Tensor], record: TrainingRecord) -> None:
        groups: dict[str, dict[str, Tensor]] = {}
        for key, value in tensors.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = value
        self.network.load_state_dict(groups.pop("now"))
        self._best = groups.pop("best")
        moments = {int(number): values for number, values in groups.items()}
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})
        self.record, self._began = record, monotonic() - record.seconds

    def _seconds(self) -> float:
        return monotonic() - self._began

    def _done(self) -> float:
        """The share of the schedule that has passed, by targets or by the clock, whichever is ahead."""
        by_targets: float = self.record.targets / (len(self._batcher) * self._settings.epochs)
        if self._settings.max_seconds is None:
            return by_targets
        # Preparation counts against the cap, but may not take more than half of it from the steps.
        allowed = max(self._settings.max_seconds - self._preparation, self._settings.max_seconds / 2)
        return float(max(by_targets, (self._seconds() - self._preparation) / allowed))

    def _rate(self, done: float) -> float:
        peak: float = self._settings.learning_rate
        if self._settings.schedule != "one-cycle":
            return peak * 0.1 ** sum(epoch <= self.record.epochs for epoch in self.record.slowdowns)
        if done < WARM_UP:
            return peak * (0.05 + 0.95 * done / WARM_UP)
        return peak * max(1 - done, 0) / (1 - WARM_UP)

    def _epoch(self, advance: Callable[[float], None]) -> None:
        network, record, began = self.network.train(), self.record, monotonic()
        random = np.random.default_rng([self.trainset.seed % 2**63, record.epochs])
        reseed(int(random.integers(2**63)), self._device)
        done = self._done()
        for batch in self._batcher.shuffled(self._size, random):
            for group in self._optimiser.param_groups:
                group["lr"] = self._rate(done)
            self._optimiser.zero_grad()
            network.loss(batch, self._answer[batch.queries], self.trainset).backward()  # type: ignore[no-untyped-call]
            self._clip()
            self._optimiser.step()
            with torch.no_grad():
                network.after_step()
            record.targets += len(batch.queries)
            before, done = done, self._done()
            advance(done - before)
            if done >= 1:
                break
        record.epochs += 1
        record.step_seconds += monotonic() - began

    def _clip(self) -> None:
        gradients = [weight.grad for weight in self.network.parameters() if weight.grad is not None]
        norm, limit = torch.nn.utils.get_total_norm(gradients, foreach=True), self._settings.clip
        if not math.isfinite(norm):
            raise NextplaceError("Training diverged. Lower learning_rate.")
        if limit and norm > limit:
            torch.nn.utils.clip_grads_with_norm_(self.network.parameters(), limit, norm, True)

    def _validate(self) -> None:
        record = self.record
        self.network.prepare_to_predict()
        mrr = self.validation.mrr() if len(self.validation) else 0.0
        if mrr >= record.best_mrr:
            record.best_mrr, record.best_epoch = mrr, record.epochs
            self._best = {name: value.clone() for name, value in self.network.state_dict().items()}
        elif (
            self._settings.schedule == "plateau" and (record.epochs - record.best_epoch) % PLATEAU_EPOCHS == 0
        ):
            record.slowdowns.append(record.epochs)
