"""What the stages share: the options, and running jobs side by side."""

import logging
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from time import process_time
from typing import Any

from nextplace.models import model_type
from nextplace.util.jobs import Failure, attempt
from nextplace.util.writing import replacing


@dataclass(frozen=True)
class TrialPlan:
    data: Path
    work: Path
    jobs: int
    trials: int
    seeds: int
    models: Sequence[str]  # if any, the only ones to run
    settings: dict[str, str]  # for every model that has them
    device: str = "cpu"

    def wants(self, model: str) -> bool:
        return not self.models or model in self.models

    def settings_of(self, model: str) -> dict[str, str]:
        fields = model_type(model).settings_type.model_fields
        return {key: value for key, value in self.settings.items() if key in fields}

    def write(self, name: str, text: str) -> None:
        (self.work / name).parent.mkdir(parents=True, exist_ok=True)
        with replacing(self.work / name) as file:
            file.write(text.encode())

    def each(self, work: Callable[["TrialPlan", Any], Any], jobs: Iterable[Any]) -> list[Any]:
        """`work(self, job)` for each job, in a fresh process with one thread. All run, even if one fails."""
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")
        with pool(self.jobs) as workers:
            futures = [workers.submit(_timed, work, self, job) for job in jobs]
            try:
                results = [future.result() for future in futures]
            finally:
                workers.shutdown(cancel_futures=True)
        if failed := sum(isinstance(result, Failure) for result in results):
            raise SystemExit(f"{failed} of {len(results)} jobs failed. The same command tries them again.")
        return results


def pool(size: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(size, get_context("spawn"), max_tasks_per_child=1)


def _timed(work: Callable[[TrialPlan, Any], Any], plan: TrialPlan, job: Any) -> Any:
    logging.basicConfig(format=f"%(asctime)s {str(job).replace('%', '%%')}: %(message)s", datefmt="%H:%M:%S")
    began, result = process_time(), attempt(work, plan, job)
    ending = f"failed. {result}" if isinstance(result, Failure) else f"{process_time() - began:.0f} CPU s"
    print(f"{job}: {ending}", flush=True)
    return result
