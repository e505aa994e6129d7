"""Run jobs as Ray tasks."""

import hashlib
import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from nextplace.errors import NextplaceError
from nextplace.util.jobs import Failure, attempt
from nextplace.util.progress import notice

RETRIES = 3
"""How often a job starts again after its worker died."""

AHEAD = 4
"""How many jobs for each slot may be under way or waiting to be read. It bounds the results held."""

_unpacked: dict[str, Any] = {}  # in a worker: the latest shared argument, by digest


class Spreader:
    """Stands in for the loop of `map_jobs`."""

    def __init__(self, ray: Any, threads: int, use_gpu: bool) -> None:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        gpus = int(use_gpu and any(node.get("GPU") for node in nodes))
        nodes = [node for node in nodes if node.get("CPU") and node.get("GPU", 0) >= gpus]
        cpus = min(threads, max((node["CPU"] for node in nodes), default=1))
        slots = sum(min(node["CPU"] // cpus, node["GPU"] if gpus else node["CPU"]) for node in nodes)
        if not slots:
            notice("The Ray cluster has no worker yet. Waiting for one.")
        elif threads > 1:
            notice(
                f"Ray runs {slots:.0f} at a time, with {threads} threads each, to give the same results as "
                "a run without it. Set OMP_NUM_THREADS=1 to run one on each core."
            )
        self._ray, self._window = ray, AHEAD * max(int(slots), 1)
        self._task = ray.remote(num_cpus=cpus, num_gpus=gpus, max_retries=RETRIES)(_run)

    def __call__(self, work: Callable[[Any, Any], Any], shared: Any, jobs: Sequence[Any]) -> Iterator[Any]:
        ray = self._ray
        # Plain bytes, since Ray hands arrays over read-only, and kernels would compile anew for those.
        packed = ray.cloudpickle.dumps(shared)
        digest, parcel = hashlib.sha256(packed).hexdigest(), [ray.put(packed)]
        del packed
        pending: deque[Any] = deque()
        try:
            for job in jobs:
                pending.append(self._task.remote(work, digest, parcel, job))
                if len(pending) >= self._window:
                    yield self._result(pending.popleft())
            while pending:
                yield self._result(pending.popleft())
        finally:
            for task in pending if ray.is_initialized() else ():
                ray.cancel(task, force=True)

    def _result(self, task: Any) -> Any:
        if not self._ray.is_initialized():
            raise NextplaceError("The cluster is gone. Read the results inside the `with on_ray(...)` block.")
        try:
            return self._ray.get(task)
        except self._ray.exceptions.RayError as error:
            return Failure(NextplaceError(f"Ray could not run it: {str(error).strip().splitlines()[-1]}"))


def _run(work: Callable[[Any, Any], Any], digest: str, parcel: list[Any], job: Any) -> Any:
    """`parcel` is a list so that Ray fetches what is in it only when asked."""
    import ray

    if digest not in _unpacked:
        _unpacked.clear()
        _unpacked[digest] = pickle.loads(ray.get(parcel[0]))
    return attempt(work, _unpacked[digest], job)
