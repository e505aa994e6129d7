"""The files that can lie beside a model. All may hold users' data, so `forget` visits each.

Names are matched in full, so that a user's own `model-checkpoints` or `model-draft-2` is never touched.
"""

import re
from itertools import count
from pathlib import Path

DRAFT, UNFINISHED = "-draft-", ".part"
_CHECKPOINT = "-checkpoint"
_REPLACED = "-replaced-"
_TEMPORARY = rf"\w+{re.escape(UNFINISHED)}"


def checkpoint_of(model: Path) -> Path:
    """Where a fit keeps its progress until the model is saved."""
    return _beside(model, _CHECKPOINT)


def remove_checkpoint(model: Path) -> None:
    for path in _found(model, rf"{_CHECKPOINT}(\.{_TEMPORARY})?"):
        path.unlink(missing_ok=True)


def remove_drafts(model: Path) -> None:
    """Remove what a process left when it was killed while first saving the model, or a replaced one."""
    for path in _found(model, rf"({_REPLACED}\d+)*{DRAFT}{_TEMPORARY}(-journal)?"):
        path.unlink(missing_ok=True)


def replaced_models(model: Path) -> list[Path]:
    """Earlier models, kept because they held check-ins that their successors lacked."""
    return _found(model, rf"{_REPLACED}\d+")


def next_replaced(model: Path) -> Path:
    paths = (_beside(model, f"{_REPLACED}{number}") for number in count(1))
    return next(path for path in paths if not path.exists())


def _beside(model: Path, ending: str) -> Path:
    model = model.resolve()
    return model.with_name(model.name + ending)


def _found(model: Path, ending: str) -> list[Path]:
    model = model.resolve()
    pattern = re.compile(re.escape(model.name) + ending)
    return sorted(path for path in model.parent.iterdir() if pattern.fullmatch(path.name) and path.is_file())
