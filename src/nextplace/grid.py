"""Independent pieces of work, run one after another or spread over a cluster."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from nextplace.errors import NextplaceError

Shared = TypeVar("Shared")
Cell = TypeVar("Cell")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Failure:
    """Stands in for the result of a cell that raised."""

    error: Exception

    def __str__(self) -> str:
        if isinstance(self.error, NextplaceError):
            return str(self.error)
        return f"{type(self.error).__name__}: {self.error}"


def attempt(work: Callable[[Shared, Cell], Result], shared: Shared, cell: Cell) -> Result | Failure:
    try:
        return work(shared, cell)
    except Exception as error:
        traceback.clear_frames(error.__traceback__)  # or a model that ran out of memory would keep it all
        return Failure(error)


def _in_turn(work: Callable[[Any, Any], Any], shared: Any, cells: Sequence[Any]) -> Iterator[Any]:
    return (attempt(work, shared, cell) for cell in cells)


runner: ContextVar[Callable[..., Iterator[Any]]] = ContextVar("runner", default=_in_turn)


def map_cells(
    work: Callable[[Shared, Cell], Result], shared: Shared, cells: Sequence[Cell]
) -> Iterator[Result | Failure]:
    """`work(shared, cell)` for each cell, in order. One cell's failure does not stop the others.

    Inside `nextplace.on_ray` the cells run on a cluster, and one may run twice. So `work` must depend on its
    arguments alone, and they and its result must pickle. `shared` is sent to each worker once.
    """
    return runner.get()(work, shared, cells)
