"""A saved model that stays in step with its file, whichever process writes to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from nextplace.data.checkins import Checkins
from nextplace.errors import NextplaceError
from nextplace.log import Log
from nextplace.predictor.fitted import Fitted, Forgotten, UnknownUserError
from nextplace.predictor.store import journal, sidecars
from nextplace.predictor.store.file import ModelFile, Version

_OUT_OF_STEP = Version("", "", 0)


class LiveModel:
    """Every change is on disk when its method returns. Use it from one thread at a time."""

    def __init__(self, path: Path) -> None:
        self._file = ModelFile(path)
        try:
            self.fitted, self.version = self._file.read()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    def current(self) -> Fitted:
        """The model with everything that any process has written so far."""
        self._follow_path()
        self._catch_up()
        return self.fitted

    def update(self, *batches: Checkins) -> list[int]:
        """Store batches in one transaction. Returns how many check-ins of each were new."""
        with self._writing():
            return [self._add(batch) for batch in batches]

    def forget(self, user: str) -> Forgotten:
        path = self._file.path
        if not self.current().knows(user):
            if forgotten := _forget_in_replaced(path, user):
                return forgotten
            raise UnknownUserError.of(user)
        forget_beside(path, user)
        with self._writing():
            forgotten = self.fitted.forget(user)
            self._fold()
        return forgotten

    def adopt(self, refitted: Fitted) -> None:
        """Take over weights that were fitted on this model's own log, which may have grown meanwhile."""
        with self._writing():
            if not _extends(self.fitted.log, refitted.log):
                raise NextplaceError(
                    f"{self._file.path} was replaced, or forgot a user, while it was being fitted. Fit again."
                )
            self.fitted = replace(self.fitted, name=refitted.name, model=refitted.model)
            self._fold()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        self._follow_path()
        try:
            with self._file.transaction(write=True):
                self._catch_up()
                yield
        except BaseException:
            self.version = _OUT_OF_STEP  # memory may be ahead of the file, so the next use reads it afresh
            raise

    def _add(self, batch: Checkins) -> int:
        log = self.fitted.log
        if not journal.is_news(batch, log):
            return 0
        batch = batch.select(~log.holds(batch))
        size = journal.size_of(batch)
        self.fitted.append(batch)
        if self.version.position + size <= journal_limit(len(log)):
            self.version = self._file.append(journal.encode(batch), size, self.version)
        else:
            self._fold()
        return len(batch)

    def _fold(self) -> None:
        self.version = self._file.write(self.fitted, self.version.lineage)

    def _follow_path(self) -> None:
        if self._file.has_moved():
            former, self._file = self._file, ModelFile(self._file.path)
            former.close()
            self.version = _OUT_OF_STEP

    def _catch_up(self) -> None:
        if self._file.version() == self.version:
            return
        with self._file.transaction():
            version = self._file.version()
            if version.generation == self.version.generation and version.position > self.version.position:
                self.fitted.append(journal.decode(self._file.entries(after=self.version.position)))
                self.version = version
                return
        self.fitted, self.version = self._file.read()


def journal_limit(checkins: int) -> int:
    """The size at which the journal is folded into the snapshot.

    Folding takes time in proportion to the log, so a large log folds less often. The cap keeps opening quick.
    """
    return min(max(checkins // 20, 10_000), 100_000)


def forget_beside(model: Path, user: str) -> None:
    """Remove a user from the files beside a model."""
    sidecars.remove_checkpoint(model)
    sidecars.remove_drafts(model)
    _forget_in_replaced(model, user)


def _forget_in_replaced(model: Path, user: str) -> Forgotten | None:
    forgotten = None
    for path in sidecars.replaced_models(model):
        with LiveModel(path) as earlier:
            if earlier.fitted.knows(user):
                forgotten = earlier.forget(user)
    return forgotten


def _extends(log: Log, earlier: Log) -> bool:
    """Whether a log has all the rows of an earlier one, and gives the same codes."""
    tables = [(each.users, each.catalogue.ids, each.catalogue.categories) for each in (log, earlier)]
    same = all(np.array_equal(now.texts[: len(then)], then.texts) for now, then in zip(*tables, strict=True))
    return same and bool(log.holds(earlier.checkins()).all())
