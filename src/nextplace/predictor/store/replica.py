"""A model in memory whose changes are whole or absent.

The library changes one and writes at `save`. The command and the service write each change as they make it.
"""

from collections.abc import Callable
from contextlib import closing
from copy import copy
from pathlib import Path
from threading import RLock
from typing import Self, TypeVar

from nextplace.log.log import LogMark
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.store import sidecars
from nextplace.predictor.store.creating import check_target, is_free
from nextplace.predictor.store.file import ModelFile
from nextplace.predictor.store.working_copy import Link, WorkingCopy

Result = TypeVar("Result")


class Replica:
    """A model in memory. Each call is whole or absent, even if it is interrupted. Threads may share one."""

    def __init__(self, state: WorkingCopy) -> None:
        self.lock = RLock()
        self._held: tuple[WorkingCopy, LogMark | None] = state, None

    @classmethod
    def open(cls, path: Path) -> Self:
        with ModelFile(path) as file:
            version, fitted = file.version(), file.read()
        return cls(WorkingCopy(fitted, {path: Link(version, fitted.weights_id)}, fitted_here=False))

    def __reduce__(self) -> tuple[type, tuple[WorkingCopy]]:
        return type(self), (self.state,)

    @property
    def state(self) -> WorkingCopy:
        with self.lock:
            state, mark = self._held
            if mark is not None:  # a change did not finish
                state.fitted.log.rewind(mark)
                self._held = state, None
            return copy(state)

    @property
    def fitted(self) -> Fitted:
        return self.state.fitted

    def change(self, edit: Callable[[WorkingCopy], Result]) -> Result:
        """Change the model in memory. `edit` must use the working copy, and never the replica."""
        with self.lock:
            working = self.state
            self._held = copy(working), working.fitted.log.mark()
            result = edit(working)
            self._held = working, None
            return result

    def write(self, path: Path, edit: Callable[[WorkingCopy], Result]) -> Result:
        """Change the model as its file now holds it. The change is on disk when this returns."""

        def transaction(working: WorkingCopy) -> Result:
            with closing(ModelFile(path, write=True)) as file, file:
                working.pull(file)
                file.trim()
                result = edit(working)
                removed = working.push(file)
            if removed:  # a fit may have kept its progress once more before it could see the removal
                sidecars.remove_checkpoint(path)
            return result

        return self.change(transaction)

    def save(self, path: Path) -> None:
        check_target(path)
        if is_free(path):
            self.change(lambda working: working.create(path))
        else:
            self.write(path, lambda _: None)

    def current(self, path: Path) -> Fitted:
        """The model with everything that any process has written to its file."""

        def catch_up(working: WorkingCopy) -> Fitted:
            with ModelFile(path) as file:
                working.pull(file)
            return working.fitted

        return self.change(catch_up)
