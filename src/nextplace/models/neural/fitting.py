"""A fit's two training runs.

The first leaves out the validation rows, which say where to stop and how sure to be. The final one learns
from them too, so nothing is measured after it.
"""

from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from nextplace.models.contract import Training
from nextplace.models.neural.checkpoint import Checkpoint
from nextplace.models.neural.hardware import check_memory, choose_device, own_random_state, repeatable, reseed
from nextplace.models.neural.layers import AdjacencyLists, EmbeddingTable
from nextplace.models.neural.network import Network
from nextplace.models.neural.settings import NeuralSettings
from nextplace.models.neural.trainer import Trainer, TrainingRecord
from nextplace.models.neural.vocabulary import Vocabulary
from nextplace.util.progress import notice


class FirstRun(NamedTuple):
    record: TrainingRecord
    calibration: list[float]  # see `Validation.calibration`


def fit_network(
    kind: type[Network[Any]], settings: NeuralSettings, training: Training
) -> tuple[Network[Any], FirstRun]:
    device, vocabulary = choose_device(training.device), Vocabulary.of(training)
    check_memory(kind, settings, vocabulary, training, device)
    path = training.checkpoint
    checkpoint = Checkpoint(path, kind.__name__, settings, vocabulary, training) if path else None
    runs = _Runs(kind, settings, training, device, checkpoint, checkpoint.read() if checkpoint else None)
    with own_random_state(device), repeatable(device), torch.enable_grad():
        if runs.saved and (found := runs.saved[1]["first"]):
            first = FirstRun(TrainingRecord(**found["record"]), found["calibration"])
            network = runs.final(first, None)
        else:
            network, first = runs.first(vocabulary)
            if runs.has_final:
                network = runs.final(first, network.cpu())
    if checkpoint:
        checkpoint.remove()
    return network, first


@dataclass
class _Runs:
    kind: type[Network[Any]]
    settings: NeuralSettings
    training: Training
    device: torch.device
    checkpoint: Checkpoint | None
    saved: tuple[dict[str, Tensor], dict[str, Any]] | None  # until the run that wrote it resumes

    @property
    def has_final(self) -> bool:
        rows = self.training.validation_targets
        return self.settings.final_training != "none" and any(self.training.log.previous_rows(rows) != rows)

    def first(self, vocabulary: Vocabulary) -> tuple[Network[Any], FirstRun]:
        trainer = self._trainer(self.training, vocabulary, self._schedule(1 - self._final_share))
        self._run(trainer, None, None)
        return trainer.network, FirstRun(trainer.record, trainer.validation.calibration())

    def final(self, first: FirstRun, validated: Network[Any] | None) -> Network[Any]:
        """`validated` is the first run's network, which a resumed final run does without."""
        everything = replace(self.training, held_out=np.zeros_like(self.training.held_out))
        restart = self.settings.final_training == "restart"
        if restart:
            schedule = self._schedule(self._final_share, epochs=first.record.best_epoch)
        else:
            # Going over the other rows again would take them past the stopping point.
            everything = replace(everything, targets=everything.targets & self.training.held_out)
            rate = self.settings.learning_rate * self.settings.final_rate
            schedule = self._schedule(self._final_share, epochs=1, schedule="one-cycle", learning_rate=rate)
        trainer = self._trainer(everything, Vocabulary.of(everything), schedule)
        trainer.record.slowdowns = first.record.slowdowns.copy()
        self._run(trainer, None if restart else validated, first)
        return trainer.network

    @property
    def _final_share(self) -> float:
        """Of the steps, if no run stops early."""
        if not self.has_final or self.settings.final_training == "restart":
            return 0.5 * self.has_final
        final = len(self.training.validation_targets)
        return final / (final + self.settings.epochs * len(self.training.train_targets))

    def _schedule(self, share: float, **changes: Any) -> NeuralSettings:
        """The settings of a run that has this share of any time cap."""
        cap = self.settings.max_seconds
        return self.settings.model_copy(update={"max_seconds": cap and cap * share, **changes})

    def _trainer(self, training: Training, vocabulary: Vocabulary, schedule: NeuralSettings) -> Trainer:
        reseed(training.seed % 2**63, self.device)
        return Trainer(self.kind(self.settings, vocabulary), schedule, training, self.device)

    def _run(self, trainer: Trainer, start: Network[Any] | None, first: FirstRun | None) -> None:
        if self.saved:
            trainer.resume(self.saved[0], TrainingRecord(**self.saved[1]["record"]))
            self.saved = None
            notice(f"Resuming after epoch {trainer.record.epochs}{' of the final training' * bool(first)}.")
        elif start:
            _carry_over(start, trainer.network)
        else:
            trainer.network.initialise(trainer.trainset)

        def keep(trainer: Trainer) -> None:
            if self.checkpoint:
                found = first and {"record": asdict(first.record), "calibration": first.calibration}
                self.checkpoint.write(trainer.tensors(), {"record": asdict(trainer.record), "first": found})

        trainer.run(keep)


@torch.no_grad()
def _carry_over(source: Network[Any], target: Network[Any]) -> None:
    """Copy the weights and the places' lists. A user whom only the target has starts as the mean user."""
    rows = torch.from_numpy(source.vocabulary.user_numbers(target.vocabulary.user_code))
    by_user = {
        table.weight
        for table in source.modules()
        if isinstance(table, EmbeddingTable) and table.axis == "user"
    }
    for old, new in zip(source.parameters(), target.parameters(), strict=True):
        new.copy_(old[rows] if old in by_user else old)
    for name, module in source.named_modules():
        if isinstance(module, AdjacencyLists) and module.axis == "place":
            target.get_buffer(f"{name}.lists").copy_(module.lists)
