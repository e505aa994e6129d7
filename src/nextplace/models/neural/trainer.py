"""The one training loop."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from time import monotonic
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nextplace.errors import NextplaceError
from nextplace.models.contract import Training
from nextplace.models.neural.batches import Batcher
from nextplace.models.neural.checkpoint import Checkpoint
from nextplace.models.neural.hardware import reseed
from nextplace.models.neural.network import Network
from nextplace.models.neural.trainset import Trainset
from nextplace.models.neural.validation import Validation
from nextplace.util.progress import notice, progress

WARM_UP = 0.1
PLATEAU_EPOCHS = 2
FEWEST_STEPS, SMALLEST_BATCH = 40, 64
"""A small log gets smaller batches, so that an epoch still has some steps."""


@dataclass
class TrainingRecord:
    """How far a fit has come."""

    epochs: int = 0
    targets: int = 0
    seconds: float = 0.0
    step_seconds: float = 0.0  # the part of `seconds` spent on training steps
    best_mrr: float = -1.0
    best_epoch: int = 0
    slowdowns: int = 0


class Trainer:
    def __init__(self, network: Network[Any], training: Training, device: torch.device) -> None:
        self._began = monotonic()
        self._network, self._settings, self._device = network, network.settings, device
        log, rows, vocabulary = training.log, training.train_targets, network.vocabulary
        self._batcher = Batcher(
            log, log.ask_before(rows, time_known=True), vocabulary, self._settings, device
        )
        if not len(self._batcher):
            raise NextplaceError(
                "There is nothing to learn from: no training check-in follows another by the same user. "
                "Give a longer log, or use the model `popular`."
            )
        self._checkpoint = training.checkpoint and Checkpoint(training.checkpoint, network, training)
        saved = self._checkpoint.read() if self._checkpoint else None
        self._answer = torch.as_tensor(vocabulary.place_numbers(log.place[rows]), device=device)
        self._trainset = Trainset.of(training, vocabulary)
        network.prepare(self._trainset)
        network.to(device)
        self.validation = Validation(network, training)
        adam = torch.optim.AdamW if self._settings.decoupled_decay else torch.optim.Adam
        self._optimiser = adam(
            network.parameters(), betas=network.betas, weight_decay=self._settings.weight_decay, fused=True
        )
        self._best: dict[str, Tensor] = {}
        self.record = TrainingRecord()
        if saved:
            self._resume(*saved)
        self._preparation = self._seconds() - self.record.step_seconds

    def run(self) -> None:
        """Train, and leave the network with the weights that did best on validation."""
        record = self.record
        with progress(f"Training {type(self._network).__name__}", 1) as advance:
            advance(self._done())
            while not record.epochs or (
                self._done() < 1 and record.epochs - record.best_epoch < self._settings.patience
            ):
                self._epoch(advance)
                self._validate()
                record.seconds = self._seconds()
                if self._checkpoint:
                    self._checkpoint.write(self._tensors(), asdict(record))
        self._network.load_state_dict(self._best)
        self._network.zero_grad()
        if self._checkpoint:
            self._checkpoint.remove()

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
            return peak * 0.1**self.record.slowdowns
        if done < WARM_UP:
            return peak * (0.05 + 0.95 * done / WARM_UP)
        return peak * max(1 - done, 0) / (1 - WARM_UP)

    def _epoch(self, advance: Callable[[float], None]) -> None:
        network, record, began = self._network.train(), self.record, monotonic()
        random = np.random.default_rng([self._trainset.seed % 2**63, record.epochs])
        reseed(int(random.integers(2**63)), self._device)
        size = min(self._settings.batch, max(SMALLEST_BATCH, len(self._batcher) // FEWEST_STEPS))
        done = self._done()
        for batch in self._batcher.shuffled(size, random):
            self._optimiser.param_groups[0]["lr"] = self._rate(done)
            self._optimiser.zero_grad()
            network.loss(batch, self._answer[batch.queries], self._trainset).backward()  # type: ignore[no-untyped-call]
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
        gradients = [weight.grad for weight in self._network.parameters() if weight.grad is not None]
        norm = torch.nn.utils.get_total_norm(gradients, foreach=True)
        if not math.isfinite(norm):
            raise NextplaceError("Training diverged. Lower learning_rate.")
        if norm > self._settings.clip:
            torch.nn.utils.clip_grads_with_norm_(self._network.parameters(), self._settings.clip, norm, True)

    def _validate(self) -> None:
        record = self.record
        self._network.prepare_to_predict()
        mrr = self.validation.mrr() if len(self.validation) else 0.0
        if mrr >= record.best_mrr:
            record.best_mrr, record.best_epoch = mrr, record.epochs
            self._best = {name: value.clone() for name, value in self._network.state_dict().items()}
        elif (
            self._settings.schedule == "plateau" and (record.epochs - record.best_epoch) % PLATEAU_EPOCHS == 0
        ):
            record.slowdowns += 1

    def _tensors(self) -> dict[str, Tensor]:
        moments = self._optimiser.state_dict()["state"]
        groups = {"now": self._network.state_dict(), "best": self._best, **moments}
        return {
            f"{group}/{name}": value for group, values in groups.items() for name, value in values.items()
        }

    def _resume(self, tensors: dict[str, Tensor], record: dict[str, Any]) -> None:
        groups: dict[str, dict[str, Tensor]] = {}
        for key, value in tensors.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = value
        self._network.load_state_dict(groups.pop("now"))
        self._best = groups.pop("best")
        moments = {int(number): values for number, values in groups.items()}
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})
        self.record = TrainingRecord(**record)
        self._began = monotonic() - self.record.seconds
        notice(f"Resuming after epoch {self.record.epochs}.")
