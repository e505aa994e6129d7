"""A fit's progress on disk: numbers only, readable by its owner alone, and replaced in one step."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from nextplace.data.digest import log_digest
from nextplace.errors import NextplaceError
from nextplace.models.contract import Training
from nextplace.models.neural.settings import NeuralSettings
from nextplace.models.neural.vocabulary import Vocabulary
from nextplace.util.progress import notice
from nextplace.util.writing import replacing

MARK = "nextplace checkpoint"
FORMAT = 2


class Checkpoint:
    def __init__(
        self, path: Path, network: str, settings: NeuralSettings, vocabulary: Vocabulary, training: Training
    ) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path, self._withdrawn, log = path, training.withdrawn, training.log
        job = (FORMAT, network, settings.model_dump_json(), training.seed)
        given = (training.held_out, training.targets, *vars(vocabulary).values())
        self._job = log_digest(log.checkins(), repr(job), *given)

    def read(self) -> tuple[dict[str, Tensor], dict[str, Any]] | None:
        """What this same job last wrote, if anything."""
        if not self._path.exists():
            return None
        foreign = NextplaceError(f"{self._path} is not a checkpoint. Move it away, or choose another path.")
        try:
            with safe_open(self._path, "pt") as file:
                notes = file.metadata() or {}
                if MARK not in notes:
                    raise foreign
                if notes[MARK] != self._job:
                    notice(f"Starting afresh: {self._path} is from other data, settings or seed.")
                    return None
                names = file.keys()
                return {name: file.get_tensor(name).clone() for name in names}, json.loads(notes["progress"])
        except SafetensorError:
            raise foreign from None

    def write(self, tensors: dict[str, Tensor], progress: dict[str, Any]) -> None:
        """Once rows have been removed from the model that is being fitted, no progress is kept."""
        if not self._withdrawn():
            copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
            with (
                suppress(FileNotFoundError),
                replacing(self._path) as file,
            ):  # a removal deletes the draft too
                file.write(save(copies, {MARK: self._job, "progress": json.dumps(progress)}))
        if self._withdrawn():
            self.remove()

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)
