"""The search loop."""

import os
from collections.abc import Mapping
from pathlib import Path
from time import monotonic
from typing import Any

from nextplace.data.digest import log_digest
from nextplace.errors import NextplaceError, require, spelled
from nextplace.evaluation.backtest import perform
from nextplace.evaluation.grading import Outcome
from nextplace.evaluation.preparation import PROTOCOL, make_split, route
from nextplace.evaluation.pretraining import precaution
from nextplace.evaluation.runs import Run
from nextplace.evaluation.split import Split
from nextplace.experiments.tuning.space import propose, search_space
from nextplace.experiments.tuning.study import Study, Trial, resume_study, save_study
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
    test_from: Any = None,
) -> Study:
    """Search a model's settings on the validation part. The test part is cut off before anything is fitted.

    Args:
        checkins: Anything that `read` takes.
        model: The name of a built-in model.
        protocol: How the cases are made, as for `evaluate`.
        time_known: Tell the model when the next visit happens.
        new_only: Keep only the first visits, and rank only places new to the user.
        settings: Settings that stay fixed, the protocol's among them.
        metric: What to raise: "mrr", or "acc@k" or "ndcg@k" for a k of 1, 5 or 10.
        minutes: No trial starts after this long.
        trials: Stop once the study holds this many.
        parallel: Trials are proposed in rounds of this many, which a cluster runs at once and one machine
            runs in turn, with the same results.
        study: A file in which each trial is saved as it ends, and from which a later call resumes.
        seed: Seeds the search and every fit.
        device: Where a neural model trains: "auto", "cpu", "cuda" or "cuda:1".
        test_from: Where the test part starts, as for `evaluate`.

    Returns:
        The trials. Its `settings` are the best, as `fit` and `evaluate` take them.

    Example:
        >>> import nextplace
        >>> log = nextplace.simulate(users=5, places=20, checkins=200)
        >>> list(nextplace.tune(log, "fading", trials=2).settings)
        ['fade_days']
    """
    require("optuna", "tune")
    if metric not in METRICS:
        raise NextplaceError(f"There is no metric {metric!r}. Choose from: {', '.join(METRICS)}.")
    if not (minutes > 0 and trials >= 1 and parallel >= 1):
        names = spelled("minutes, trials and parallel", "--minutes, --trials and --parallel")
        raise NextplaceError(f"{names} must be above zero.")
    deadline = monotonic() + 60 * minutes
    routed = route(settings, [model], protocol)
    kind = model_type(model).settings_type
    space, given = search_space(kind, routed[model]), kind.parse(routed[model], model)
    defaults = given.model_dump(mode="json")
    if not space:
        raise NextplaceError(
            f"{model} has no setting left to search. Choose another model, or fix fewer settings."
        )

    task = {"time_known": time_known, "new_only": new_only, "validation": True, "test_from": test_from}
    split = make_split(checkins, protocol, routed[PROTOCOL], seed=seed, **task)
    changes, seen, notes = precaution(model, given, split, protocol)
    found = Study(
        model=model,
        protocol=protocol,
        metric=metric,
        seed=seed,
        data=log_digest(split.visible, split.fingerprint, split.train, split.targets)[:16],
        cases=len(split.cases),
        fixed={key: defaults[key] for key in routed[model]} | dict(changes),
        seen_in_pretraining=list(seen),
        notes=[*split.notes, *notes],
        space={key: repr(values) for key, values in space.items()},
    )
    if study is not None:
        found = resume_study(found, Path(study))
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
                save_study(found, Path(study))
            if monotonic() >= deadline:
                break
    return found


def _try(shared: tuple[Split, str, int, str], settings: Mapping[str, Any]) -> Outcome:
    split, model, seed, device = shared
    return perform([split], Run(model, create(model, settings), seed, device))[0]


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
