"""Saving a model that was changed in memory, without losing what other processes wrote to its file."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from pathlib import Path

from nextplace.data.checkins import Checkins
from nextplace.errors import NextplaceError, spelled
from nextplace.predictor.fitted import Fitted, without_user
from nextplace.predictor.store import sidecars
from nextplace.predictor.store.file import ModelFile, Version, is_model
from nextplace.predictor.store.live import forget_beside
from nextplace.util.arrays import Texts
from nextplace.util.progress import notice


@dataclass
class Link:
    """Ties a model in memory to a file: the version that it last saw there, and its own changes since."""

    path: Path
    version: Version
    users: Texts  # those with check-ins in that version
    batches: list[Checkins] = field(default_factory=list)
    forgotten: list[str] = field(default_factory=list)

    def forget(self, user: str) -> None:
        self.forgotten.append(user)
        self._drop_unsaved(user)

    def distrust(self) -> None:
        """Memory may no longer hold all that the file did, so the next save must start from the file."""
        self.version = self.version._replace(generation="")

    def save(self, fitted: Fitted) -> Fitted:
        """Write the changes. Returns what was saved: `fitted`, or the file's newer content with them."""
        merged = self._merge(fitted) if is_model(self.path) else None
        if merged is None:
            self.version = replace(self.path, fitted, self.forgotten)
        saved = merged or fitted
        self.users, self.batches, self.forgotten = saved.active_users(), [], []
        return saved

    def _merge(self, fitted: Fitted) -> Fitted | None:
        with ModelFile(self.path) as file, file.transaction(write=True):
            found = file.version()
            if found.lineage != self.version.lineage:
                return None
            for user in self.forgotten:
                forget_beside(self.path, user)
            if found != self.version:
                fitted, _ = file.read()
                unsaved = {user for batch in self.batches for user in batch.users}
                for user in filterfalse(fitted.knows, unsaved.intersection(self.users)):
                    notice(f"{user!r} was forgotten by another process, so their new rows are not saved.")
                    self._drop_unsaved(user)
                for user in filter(fitted.knows, self.forgotten):
                    fitted.forget(user)
                for batch in self.batches:
                    fitted.append(batch)
            version = file.write(fitted, found.lineage)
        self.version = version
        return fitted

    def _drop_unsaved(self, user: str) -> None:
        self.batches = [without_user(each, user)[0] if user in each.users else each for each in self.batches]


def check_target(path: Path) -> None:
    """Refuse a path that a model cannot be saved to. Call it before long work."""
    folder = path.resolve().parent
    if not folder.is_dir():
        raise NextplaceError(f"Cannot save {path}: the folder {folder} does not exist.")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise NextplaceError(f"Cannot save {path}: permission denied. Choose another folder or name.")
    if not _is_free(path) and not is_model(path):
        raise NextplaceError(
            f"{path} exists and is not a nextplace model, so it was left alone. "
            "Choose another name, or delete it."
        )


def replace(path: Path, fitted: Fitted, forgotten: Sequence[str] = ()) -> Version:
    """Save a model in place of whichever one is there, and leave nothing of forgotten users beside it."""
    check_target(path)
    for user in forgotten:
        forget_beside(path, user)
    if _is_free(path):
        return _create(path, fitted)
    # Writing in place keeps the locks of other processes that have the file open, and they follow.
    with ModelFile(path) as file, file.transaction(write=True):
        old, _ = file.read()
        for user in filter(old.knows, forgotten):
            old.forget(user)
        _keep_if_irreplaceable(path, old, fitted)
        path.chmod(0o600)
        return file.write(fitted)


def _is_free(path: Path) -> bool:
    return not path.exists() or (path.is_file() and path.stat().st_size == 0)


def _create(path: Path, fitted: Fitted) -> Version:
    target = path.resolve()
    descriptor, name = tempfile.mkstemp(sidecars.UNFINISHED, target.name + sidecars.DRAFT, target.parent)
    os.close(descriptor)
    draft = Path(name)
    try:
        with ModelFile(draft, blank=True) as file:
            version = file.write(fitted)
        # SQLite would roll a deleted model's unfinished write back into this one.
        target.with_name(target.name + "-journal").unlink(missing_ok=True)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    return version


def _keep_if_irreplaceable(path: Path, old: Fitted, new: Fitted) -> None:
    """Check-ins that came by `update` or the service may exist nowhere but in the model."""
    arrivals = old.arrivals()
    if not arrivals.any():
        return
    lacking = int((~new.log.holds(old.checkins().select(arrivals))).sum())
    if lacking:
        kept = sidecars.next_replaced(path)
        _create(kept, old)
        cure = spelled(
            f"predictor.update(nextplace.load({str(kept)!r}).checkins)", f"nextplace update {path} {kept}"
        )
        notice(
            f"{path} had taken in {lacking:,} check-ins that the new model lacks, so it is kept as {kept}. "
            f"Delete that file, or add its rows with: {cure}"
        )
