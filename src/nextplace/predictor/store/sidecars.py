"""The files that can lie beside a model. All may hold users' data, so a removal visits each.

Names are matched in full, so that a user's own `model-checkpoints` or `model-draft-2` is never touched.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from nextplace.predictor.fitted import Fitted
from nextplace.predictor.removals import Removal
from nextplace.predictor.store.file import (
    DamagedError,
    ModelFile,
    NotAModelError,
    StoreError,
    rollback_journal,
)
from nextplace.util.progress import notice

DRAFT, UNFINISHED = "-draft-", ".part"
_CHECKPOINT = "-checkpoint"
_REPLACED = "-replaced-"
_EARLIER = rf"({_REPLACED}\d+)"
_TEMPORARY = rf"\w+{re.escape(UNFINISHED)}"


def checkpoint_of(model: Path) -> Path:
    """Where a fit keeps its progress until the model is saved."""
    return _beside(model, _CHECKPOINT)


def remove_checkpoint(model: Path) -> None:
    _delete(model, rf"{_CHECKPOINT}(\.{_TEMPORARY})?")


def latest_removal_beside(checkpoint: Path) -> dict[Path, str]:
    """The model that a checkpoint is named after, if any, and the id of its latest removal."""
    model = Path(str(checkpoint.resolve()).removesuffix(_CHECKPOINT))
    return {model: _latest_removal(model)} if checkpoint.name.endswith(_CHECKPOINT) else {}


def any_removal_since(seen: Mapping[Path, str]) -> bool:
    return any(_latest_removal(path) not in ("", removal) for path, removal in seen.items())


def next_replaced(model: Path) -> Path:
    paths = (_beside(model, f"{_REPLACED}{number}") for number in count(1))
    return next(path for path in paths if not path.exists())


def replaced_models(model: Path) -> Iterator[Fitted]:
    """Earlier models, kept because they held check-ins that their successors lacked."""
    for path in _found(model, f"{_EARLIER}+"):
        try:
            with ModelFile(path) as file:
                fitted = file.read()
        except (DamagedError, NotAModelError):
            continue
        yield fitted


def remove_beside(model: Path, removals: Sequence[Removal]) -> None:
    """Apply removals to the replaced models, and delete the files that cannot be searched."""
    if not removals:
        return
    _delete(model, rf"{_EARLIER}*({_CHECKPOINT}(\.{_TEMPORARY})?|{DRAFT}{_TEMPORARY}(-journal)?)")
    for path in _found(model, f"{_EARLIER}+"):
        try:
            with ModelFile(path, write=True) as file:
                fitted = file.read()
                file.trim()
                if unseen := fitted.unseen(removals):
                    file.write(fitted.without(unseen)[0])
        except (DamagedError, NotAModelError):
            path.unlink(missing_ok=True)
            rollback_journal(path).unlink(missing_ok=True)
            notice(f"Deleted {path}. It was too damaged to open, and may have held what was removed.")


def _latest_removal(model: Path) -> str:
    with suppress(StoreError), ModelFile(model) as file:
        return file.version().removal
    return ""


def _delete(model: Path, ending: str) -> None:
    for path in _found(model, ending):
        path.unlink(missing_ok=True)


def _beside(model: Path, ending: str) -> Path:
    model = model.resolve()
    return model.with_name(model.name + ending)


def _found(model: Path, ending: str) -> list[Path]:
    model = model.resolve()
    pattern = re.compile(re.escape(model.name) + ending)
    return sorted(path for path in model.parent.iterdir() if pattern.fullmatch(path.name) and path.is_file())
