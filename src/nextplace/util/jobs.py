"""Independent pieces of work, run one after another or spread over a cluster."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from nextplace.errors import NextplaceError

Shared = TypeVar("Shared")
Job = TypeVar("Job")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Failure:
    """Stands in for the result of a job that raised."""

    error: Exception

    def __str__(self) -> str:
        if isinstance(self.error, NextplaceError):
            return str(self.error)
        return f"{type(self.error).__name__}: {self.error}"


def attempt(work: Callable[[Shared, Job], Result], shared: Shared, job: Job) -> Result | Failure:
    try:
        return work(shared, job)
    except Exception as error:
        traceback.clear_frames(error.__traceback__)  # or a model that ran out of memory would keep it all
        return Failure(error)


def _in_turn(work: Callable[[Any, Any], Any], shared: Any, jobs: Sequence[Any]) -> Iterator[Any]:
    return (attempt(work, shared, job) for job in jobs)


runner: ContextVar[Callable[..., Iterator[Any]]] = ContextVar("runner", default=_in_turn)


def map_jobs(
    work: Callable[[Shared, Job], Result], shared: Shared, jobs: Sequence[Job]
) -> Iterator[Result | Failure]:
    """`work(shared, job)` for each job, in order. One job's failure does not stop the others.

    Inside `nextplace.on_ray` the jobs run on a cluster, and one may run twice. So `work` must depend on its
    arguments alone, and they and its result must pickle. `shared` is sent to each worker once.
    """
    return runner.get()(work, shared, jobs)
