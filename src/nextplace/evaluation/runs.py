"""Which models are fitted with which seeds, and what becomes of a fit that fails."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple, TypeVar

from nextplace.evaluation.pretraining import precaution
from nextplace.evaluation.split import Split
from nextplace.models import COUNTING
from nextplace.models.contract import Model
from nextplace.util.jobs import Failure, map_jobs
from nextplace.util.progress import notice, progress
from nextplace.util.terminal import printable

Result = TypeVar("Result")


class Run(NamedTuple):
    """One model with one seed."""

    name: str
    model: Any  # unfitted: a `Model`, or the caller's own class or object
    seed: int
    device: str


class Schedule(NamedTuple):
    runs: list[Run]
    seen: dict[str, Sequence[str]]  # by model, the pretraining sets that match the test part
    notes: list[str]


def schedule(unfitted: Mapping[str, Any], split: Split, protocol: str, seeds: range, device: str) -> Schedule:
    """Each model with each seed, kept from weights that may have seen the test part. Counting needs one."""
    planned = Schedule([], {}, [])
    for name, model in unfitted.items():
        if isinstance(model, Model):
            changes, planned.seen[name], notes = precaution(name, model.settings, split, protocol)
            model = copy(model)
            model.settings = model.settings.model_copy(update=changes)
            planned.notes.extend(notes)
        planned.runs.extend(
            Run(name, model, seed, device) for seed in seeds[: 1 if name in COUNTING else None]
        )
    return planned


def perform_all(
    work: Callable[[Any, Run], Result], shared: Any, runs: Sequence[Run], asked: Sequence[str]
) -> tuple[dict[str, list[Result]], dict[str, str]]:
    """Every model's results by seed, and the first failure of each. It raises if all of `asked` fail."""
    results: dict[str, list[Result]] = {}
    failures: dict[str, Failure] = {}
    with progress("Evaluating", len(runs)) as advance:
        for run, result in zip(runs, map_jobs(work, shared, runs), strict=True):
            if isinstance(result, Failure):
                notice(printable(f"{run.name} failed with seed {run.seed}. {result}"))
                failures.setdefault(run.name, result)
            else:
                results.setdefault(run.name, []).append(result)
            advance(1)
    if asked and not any(name in results for name in asked):
        raise next(iter(failures.values())).error
    return results, {name: str(failure) for name, failure in failures.items()}
