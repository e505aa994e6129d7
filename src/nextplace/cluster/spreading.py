"""Run jobs as Ray tasks."""

import hashlib
import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from nextplace.errors import NextplaceError
from nextplace.util.jobs import ClusterError, Failure, Runner, attempt
from nextplace.util.progress import notice

RETRIES = 3
"""How often a job starts again after its worker died."""

AHEAD = 4
"""How many jobs for each slot may be under way or waiting to be read. It bounds the results held."""

_unpacked: dict[str, Any] = {}  # in a worker: the latest shared argument, by digest


class Spreader(Runner):
    """Ray schedules the jobs, and starts one again if its worker dies."""

    def __init__(self, ray: Any, threads: int, use_gpu: bool) -> None:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        gpus = int(use_gpu and any(node.get("GPU") for node in nodes))
        nodes = [node for node in nodes if node.get("CPU") and node.get("GPU", 0) >= gpus]
        cpus = min(threads, max((node["CPU"] for node in nodes), default=1))
        by_node = [min(node["CPU"] // cpus, node["GPU"] if gpus else node["CPU"]) for node in nodes]
        slots = sum(by_node)
        self._memory = [node["memory"] / jobs for node, jobs in zip(nodes, by_node, strict=True) if jobs]
        if not slots:
            notice("The Ray cluster has no worker yet. Waiting for one.")
        elif threads > 1:
            notice(
                f"Ray runs {slots:.0f} at a time, with {threads} threads each, to give the same results as "
                "a run without it. Set OMP_NUM_THREADS=1 to run one on each core."
            )
        self._ray, self._window = ray, AHEAD * max(int(slots), 1)
        self._task = ray.remote(num_cpus=cpus, num_gpus=gpus, max_retries=RETRIES)(_run)

    def memory(self) -> float:
        """On the tightest node, when all its slots are busy."""
        return float(min(self._memory, default=super().memory()))

    def run(
        self, work: Callable[[Any, Any], Any], shared: Any, jobs: Sequence[Any], in_order: bool
    ) -> Iterator[tuple[int, Any]]:
        ray = self._ray
        # Plain bytes, since Ray hands arrays over read-only, and kernels would compile anew for those.
        packed = ray.cloudpickle.dumps(shared)
        digest, parcel = hashlib.sha256(packed).hexdigest(), [ray.put(packed)]
        del packed
        pending: dict[Any, int] = {}
        try:
            for position, job in enumerate(jobs):
                pending[self._task.remote(work, digest, parcel, job)] = position
                if len(pending) >= self._window:
                    yield self._next(pending, in_order)
            while pending:
                yield self._next(pending, in_order)
        finally:
            for task in pending if ray.is_initialized() else ():
                ray.cancel(task, force=True)

    def _next(self, pending: dict[Any, int], in_order: bool) -> tuple[int, Any]:
        ray = self._ray
        if not ray.is_initialized():
            raise NextplaceError("The cluster is gone. Read the results inside the `with on_ray(...)` block.")
        task = next(iter(pending)) if in_order else ray.wait(list(pending))[0][0]
        try:
            result = ray.get(task)
        except ray.exceptions.RayError as error:
            result = Failure(ClusterError(f"Ray could not run it: {str(error).strip().splitlines()[-1]}"))
        return pending.pop(task), result


def _run(work: Callable[[Any, Any], Any], digest: str, parcel: list[Any], job: Any) -> Any:
    """`parcel` is a list so that Ray fetches what is in it only when asked."""
    import ray

    if digest not in _unpacked:
        _unpacked.clear()
        _unpacked[digest] = pickle.loads(ray.get(parcel[0]))
    return attempt(work, _unpacked[digest], job)
