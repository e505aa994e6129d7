"""Making a model's file, which appears only once it is whole."""

import os
import tempfile
from pathlib import Path

from nextplace.errors import NextplaceError
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.store import sidecars
from nextplace.predictor.store.file import ModelFile, Version, is_model, rollback_journal
from nextplace.util.writing import flush_folder


def check_target(path: Path) -> None:
    """Refuse a path that a model cannot be saved to. Call it before long work."""
    folder = path.resolve().parent
    if not folder.is_dir():
        raise NextplaceError(f"Cannot save {path}: the folder {folder} does not exist.")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise NextplaceError(f"Cannot save {path}: permission denied. Choose another folder or name.")
    if not is_free(path) and not is_model(path):
        raise NextplaceError(
            f"{path} exists and is not a nextplace model, so it was left alone. "
            "Choose another name, or delete it."
        )


def is_free(path: Path) -> bool:
    return not path.exists() or (path.is_file() and path.stat().st_size == 0)


def create(path: Path, fitted: Fitted) -> Version:
    target = path.resolve()
    descriptor, name = tempfile.mkstemp(sidecars.UNFINISHED, target.name + sidecars.DRAFT, target.parent)
    os.close(descriptor)
    draft = Path(name)
    try:
        with ModelFile(draft, blank=True) as file:
            version = file.write(fitted)
        rollback_journal(target).unlink(missing_ok=True)
        draft.replace(target)
        flush_folder(target.parent)
    finally:
        draft.unlink(missing_ok=True)
    return version
