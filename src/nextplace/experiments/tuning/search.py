"""The search loop."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from nextplace.errors import NextplaceError, require
from nextplace.evaluation.backtest import Cell, run_cell
from nextplace.evaluation.outcome import Outcome
from nextplace.evaluation.preparation import PROTOCOL, make_split, route
from nextplace.evaluation.split import Split
from nextplace.experiments.tuning.space import propose, search_space
from nextplace.experiments.tuning.study import Study, Trial
from nextplace.models import create, model_type
from nextplace.models.metrics import METRICS, means
from nextplace.util.jobs import Failure, map_jobs
from nextplace.util.progress import notice
from nextplace.util.terminal import printable


def tune(
    checkins: Any,
    model: str = "ranker",
    *,
    protocol: str = "chronological",
    time_known: bool = False,
    new_only: bool = False,
    settings: Mapping[str, Any] | None = None,
    metric: str = "mrr",
    minutes: float = 10,
    trials: int = 100,
    parallel: int = 4,
    study: str | os.PathLike[str] | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Study:
    """Search a model's settings on the validation part. The test part is cut off before anything is fitted.

    No trial starts after `minutes`, or once the study holds `trials`. `settings` stay fixed. With a `study`
    file, each trial is saved as it ends, and a later call resumes. Trials are proposed in rounds of
    `parallel`, which a cluster runs at once and one machine runs in turn, with the same results.
    """
    require("optuna", "tune")
    if metric not in METRICS:
        raise NextplaceError(f"There is no metric {metric!r}. Choose from: {', '.join(METRICS)}.")
    if not (minutes > 0 and trials >= 1 and parallel >= 1):
        raise NextplaceError("minutes, trials and parallel must be above zero.")
    deadline = monotonic() + 60 * minutes
    routed = route(settings, [model], protocol)
    kind = model_type(model).settings_type
    space, defaults = (
        search_space(kind, routed[model]),
        kind.parse(routed[model], model).model_dump(mode="json"),
    )
    if not space:
        raise NextplaceError(
            f"{model} has no setting left to search. Choose another model, or fix fewer settings."
        )

    task = {"time_known": time_known, "new_only": new_only, "validation": True}
    split = make_split(checkins, protocol, routed[PROTOCOL], seed=seed, **task)
    found = Study(
        model=model,
        protocol=protocol,
        metric=metric,
        seed=seed,
        data=_digest(split),
        cases=len(split.cases),
        fixed={key: defaults[key] for key in routed[model]},
        space={key: repr(values) for key, values in space.items()},
    )
    if study is not None:
        found = found.resumed_from(Path(study))
        if found.trials:
            notice(f"Resuming {study} after trial {len(found.trials) - 1}.")

    while (done := len(found.trials)) < trials and (not done or monotonic() < deadline):
        start = done - done % parallel
        proposals = {
            number: propose(space, found.trials[:start], seed, number)
            if number
            else {k: defaults[k] for k in space}
            for number in range(done, min(start + parallel, trials))
        }
        results = map_jobs(_try, (split, model, seed, device), [found.fixed | p for p in proposals.values()])
        for (number, proposal), result in zip(proposals.items(), results, strict=True):
            found.trials.append(_recorded(Trial(number=number, settings=proposal), result, metric))
            if study is not None:
                found.save(Path(study))
            if monotonic() >= deadline:
                break
    return found


def _try(shared: tuple[Split, str, int, str], settings: Mapping[str, Any]) -> Outcome:
    split, model, seed, device = shared
    return run_cell(split, Cell(model, create(model, settings), seed, device))


def _recorded(trial: Trial, result: Outcome | Failure, metric: str) -> Trial:
    if not isinstance(result, Failure):
        trial.score, trial.seconds = means(result.rank)[metric], result.fit_seconds
        notice(f"Trial {trial.number}: {metric} {trial.score:.4f}")
    elif trial.number == 0:  # if even the defaults fail, the fault is not in the search
        raise result.error
    else:
        trial.failure = str(result)
        notice(printable(f"Trial {trial.number} failed. {result}"))
    return trial


def _digest(split: Split) -> str:
    """Of everything that a trial's score depends on, apart from the model."""
    log, digest = split.checkins, hashlib.sha256(split.fingerprint.encode())
    facts = (log.places.lat, log.places.lon, log.places.category, log.places.listed, log.friends)
    for array in (log.user_code, log.place_code, log.time, log.offset, *facts, split.train, split.targets):
        digest.update(np.ascontiguousarray(array).tobytes())
    return digest.hexdigest()[:16]
