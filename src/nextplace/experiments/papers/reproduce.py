"""Running a paper's experiments."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nextplace.data.checkins import Checkins
from nextplace.data.digest import log_digest
from nextplace.errors import NextplaceError
from nextplace.evaluation.preparation import make_split
from nextplace.evaluation.pretraining import precaution
from nextplace.evaluation.setup import file_names
from nextplace.evaluation.split import Split
from nextplace.experiments.papers import fits
from nextplace.experiments.papers.findings import DataSet, Finding
from nextplace.experiments.papers.plans import PlannedRow, Swept, plan_for
from nextplace.experiments.papers.published import counterpart
from nextplace.experiments.papers.request import Request
from nextplace.experiments.papers.result import Reproduction
from nextplace.readers import read
from nextplace.util.jobs import Failure, as_finished
from nextplace.util.progress import notice, progress
from nextplace.util.terminal import printable

Job = tuple[PlannedRow, fits.PaperFit]


def reproduce(
    paper: str,
    data: Mapping[str, Any],
    *,
    folder: str | os.PathLike[str] | None = None,
    only: Sequence[str] = (),
    models: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    baseline_seconds: float | None = None,
    seed: int = 0,
    seeds: int = 1,
    device: str = "auto",
) -> Reproduction:
    """Run a paper's experiments, beside its published figures.

    Args:
        paper: "mactp" or "eagru".
        data: By name, logs as anything that `read` takes. A name such as "nyc" brings the paper's figures
            for its data of that kind.
        folder: Where finished fits are kept, so that a later call does not repeat them.
        only: Run only these of "comparison", "ablation" and "sweeps".
        models: Compare only these models, and `favourites`.
        settings: They go where `evaluate` sends them.
        baseline_seconds: A cap on the wall time of each baseline's fit.
        seed: Seeds the protocol and every fit.
        seeds: Fit the paper's model and its variants this many times, with seeds from `seed` up, on the
            same cases. Other models and the sweeps are fitted once.
        device: Where to train: "auto", "cpu", "cuda" or "cuda:1".

    Returns:
        The tables. Print it, or call its `tables` or `to_markdown`.

    Example:
        >>> import nextplace
        >>> city = nextplace.simulate(users=10, places=30, checkins=1000)
        >>> result = nextplace.reproduce("mactp", {"city": city}, only=["comparison"], models=["markov"])
        >>> list(result.tables()[1].frame.index)
        ['markov', 'favourites']
    """
    request = Request.of(plan_for(paper), only, models, settings or {}, baseline_seconds, seed, seeds, device)
    # A name may be a file's, with bytes that are no text and cannot be written out.
    sources = {printable(name): source for name, source in data.items()}
    logs = {name: read(source) for name, source in sources.items()}
    result = Reproduction(
        request, {name: file_names(each) for name, each in sources.items()}, request.left_out
    )
    cache = fits.FitCache(None if folder is None else Path(folder))
    for name, checkins in logs.items():
        try:
            split = _split(request, checkins)
        except NextplaceError as error:
            if len(logs) == 1:
                raise
            result.failures.append(f"{name} failed. {error}")
            notice(result.failures[-1])
        else:
            result.data_sets.append(_describe(name, request, split))
            _run(result, result.data_sets[-1], checkins, split, cache)
    return result


def _split(request: Request, checkins: Checkins, swept: Swept | None = None) -> Split:
    return make_split(checkins, request.plan.model, request.rules(swept).model_dump(), seed=request.seed)


def _describe(name: str, request: Request, split: Split) -> DataSet:
    plan, log = request.plan, split.checkins
    users = np.unique(log.user_code)
    statistics = {
        "users": len(users),
        "places": len(np.unique(log.place_code)),
        "check-ins": len(log),
        "friendships": int(np.isin(log.friends, users).all(axis=1).sum()),
        "cases": len(split.cases),
    }
    removed = "; ".join(f"{rows:,} ({why})" for why, rows in split.removed.items() if rows) or "none"
    notes = [*split.notes, f"Check-ins removed: {removed}.", f"Fingerprint {split.fingerprint}."]
    sampled = getattr(request.rules(), "unvisited", 0)
    # Among another number of places, the paper's figures would measure something else.
    published = counterpart(name, plan.published) if sampled == plan.sampled else None
    user = log.user_code[split.cases]
    known = np.bincount(log.user_code[~split.test], minlength=len(log.users))[user]
    return DataSet(name, plan, published, statistics, user, known, sampled, notes)


def _run(result: Reproduction, data: DataSet, checkins: Checkins, split: Split, cache: fits.FitCache) -> None:
    """Add a data set's findings, fitting only what the cache lacks."""
    request, paper, digest = result.request, result.plan.model, log_digest(checkins)
    rows = [each for each in request.rows if data.statistics["friendships"] or not each[0].needs_friends]
    if len(rows) < len(request.rows):
        result.skipped.append(
            f"Skipped the social ablation on {data.name}: it has no friendships among the users kept."
        )
        notice(result.skipped[-1])
    jobs: dict[Swept | None, dict[str, Job]] = {}
    planned = []
    for row, settings in rows:
        changes, _, notes = precaution(row.label, settings, split, paper)
        data.notes += notes
        values = settings.model_dump() | dict(changes)
        by_seed = [fits.PaperFit(row.model, values, seed, request.device) for seed in request.seeds_of(row)]
        keyed = {
            fits.key_of(digest, paper, request.rules(row.swept), request.seed, fit): (row, fit)
            for fit in by_seed
        }
        jobs[row.swept] = jobs.get(row.swept, {}) | keyed
        planned.append((row, values, list(keyed)))
    for swept, wanted in jobs.items():
        if missing := {key: job for key, job in wanted.items() if not cache.get(key)}:
            try:
                cut = _split(request, checkins, swept) if swept else split
            except NextplaceError:  # A sweep may go past what a small log can bear.
                result.skipped.append(f"Skipped {data.name}{_at(swept)}: the protocol leaves too little.")
            else:
                result.failures += _fill(cache, data.name, cut, missing)
    for row, values, keys in planned:
        data.findings.append(Finding(row, values, list(filter(None, map(cache.get, keys)))))


def _fill(cache: fits.FitCache, name: str, split: Split, jobs: Mapping[str, Job]) -> list[str]:
    """Run these fits, keeping each as it ends. Returns what went wrong."""
    failures, keys = {}, list(jobs)
    with progress(name, len(jobs)) as advance:
        for at, answers in as_finished(fits.run, split, [fit for _, fit in jobs.values()]):
            row, fit = jobs[keys[at]]
            what = f"{name}, {row.label}{_at(row.swept)}"
            if isinstance(answers, Failure):
                failures[at] = f"{what} failed with seed {fit.seed}. {answers}"
                notice(printable(failures[at]))
            else:
                cache.put(keys[at], answers)
                notice(f"{what}, seed {fit.seed}: fitted in {answers.fit_seconds:.0f} s.")
            advance(1)
    return [failures[at] for at in sorted(failures)]


def _at(swept: Swept | None) -> str:
    return " at {}={}".format(*swept) if swept else ""
