"""The files that can lie beside a model. All may hold users' data, so `forget` visits each."""

import shutil
from itertools import count
from pathlib import Path

DRAFT = "-draft-"
_CHECKPOINT = "-checkpoint"
_REPLACED = "-replaced-"


def checkpoint_of(model: Path) -> Path:
    """Where a fit keeps its progress until the model is saved."""
    return _beside(model, _CHECKPOINT)


def remove_checkpoint(model: Path) -> None:
    for path in _found(model, _CHECKPOINT):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def remove_drafts(model: Path) -> None:
    """Remove what a process left behind when it was killed while first saving the model."""
    for path in _found(model, DRAFT):
        path.unlink(missing_ok=True)


def replaced_models(model: Path) -> list[Path]:
    """Earlier models, kept because they held check-ins that their successors lacked."""
    return [path for path in _found(model, _REPLACED) if path.name.rpartition("-")[2].isdigit()]


def next_replaced(model: Path) -> Path:
    paths = (_beside(model, f"{_REPLACED}{number}") for number in count(1))
    return next(path for path in paths if not path.exists())


def _beside(model: Path, ending: str) -> Path:
    model = model.resolve()
    return model.with_name(model.name + ending)


def _found(model: Path, ending: str) -> list[Path]:
    start = _beside(model, ending)
    return sorted(path for path in start.parent.iterdir() if path.name.startswith(start.name))
