"""Independent pieces of work, run one after another or spread over a cluster."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from nextplace.errors import NextplaceError

Shared = TypeVar("Shared")
Job = TypeVar("Job")
Result = TypeVar("Result")

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


class ClusterError(NextplaceError):
    """A job was lost through no fault of its input."""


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


def machine_memory() -> float:
    """In bytes: the machine's, or its container's if that is less."""
    import psutil

    with suppress(OSError, ValueError):  # it says "max" where there is no limit
        return min(psutil.virtual_memory().total, int(_CONTAINER_LIMIT.read_text()))
    return psutil.virtual_memory().total


class Runner:
    """Runs jobs one after another, in this process."""

    def memory(self) -> float:
        """The bytes that one job may use."""
        return machine_memory()

    def run(
        self, work: Callable[[Any, Any], Any], shared: Any, jobs: Sequence[Any], in_order: bool
    ) -> Iterator[tuple[int, Any]]:
        return enumerate(attempt(work, shared, job) for job in jobs)


runner: ContextVar[Runner] = ContextVar("runner", default=Runner())  # noqa: B039


def map_jobs(
    work: Callable[[Shared, Job], Result], shared: Shared, jobs: Sequence[Job]
) -> Iterator[Result | Failure]:
    """`work(shared, job)` for each job, in order. One job's failure does not stop the others.

    Inside `nextplace.on_ray` the jobs run on a cluster, and one may run twice. So `work` must depend on its
    arguments alone, and they and its result must pickle. `shared` is sent to each worker once.
    """
    return (result for _, result in runner.get().run(work, shared, jobs, in_order=True))


def as_finished(
    work: Callable[[Shared, Job], Result], shared: Shared, jobs: Sequence[Job]
) -> Iterator[tuple[int, Result | Failure]]:
    """The same, but each result comes as soon as it is ready, with its job's position."""
    return runner.get().run(work, shared, jobs, in_order=False)


def succeeded(result: Result | Failure) -> Result:
    if isinstance(result, Failure):
        raise result.error
    return result
