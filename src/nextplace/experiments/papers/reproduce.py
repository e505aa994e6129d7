"""Running a paper's experiments."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nextplace.data.digest import log_digest
from nextplace.errors import NextplaceError
from nextplace.evaluation.preparation import PROTOCOL, make_split, route
from nextplace.evaluation.pretraining import precaution
from nextplace.evaluation.protocols import protocol_named
from nextplace.evaluation.split import Split
from nextplace.experiments.papers import fits, tables
from nextplace.experiments.papers.findings import DataSet, Finding
from nextplace.experiments.papers.plans import COMPARISON, Plan, PlannedRow, plan_for
from nextplace.experiments.papers.published import counterpart
from nextplace.models import model_type
from nextplace.models.contract import Settings
from nextplace.readers import read
from nextplace.util.jobs import Failure, map_jobs
from nextplace.util.progress import notice, progress
from nextplace.util.tables import as_markdown, as_text
from nextplace.util.terminal import printable


@dataclass(repr=False)
class Reproduction:
    """What `reproduce` found. Print it, or take its tables.

    Attributes:
        failures: A line for each fit or data set that failed. The tables hold the rest.

    Example:
        >>> import nextplace
        >>> city = nextplace.simulate(users=10, places=30, checkins=1000)
        >>> result = nextplace.reproduce("mactp", {"c": city}, only=["comparison"], models=["markov"])
        >>> result.failures
        []
    """

    plan: Plan
    data_sets: list[DataSet] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def tables(self) -> list[tables.ResultTable]:
        """The paper's tables, as measured here.

        Returns:
            Each table's `title`, `frame` and `note`.

        Example:
            >>> import nextplace
            >>> city = nextplace.simulate(users=10, places=30, checkins=1000)
            >>> result = nextplace.reproduce("mactp", {"c": city}, only=["comparison"], models=["markov"])
            >>> list(result.tables()[1].frame.index)
            ['markov', 'favourites']
        """
        return tables.every_table(self.plan, self.data_sets)

    def to_markdown(self) -> str:
        """All the tables as one document.

        Returns:
            Markdown, with a heading for each table.

        Example:
            >>> import nextplace
            >>> city = nextplace.simulate(users=10, places=30, checkins=1000)
            >>> result = nextplace.reproduce("mactp", {"c": city}, only=["comparison"], models=["markov"])
            >>> "| markov" in result.to_markdown()
            True
        """
        parts = [f"## {title}\n\n{as_markdown(frame, note)}" for title, frame, note in self.tables()]
        return "\n".join([f"# {self.plan.title}\n", *parts])

    def __repr__(self) -> str:
        parts = [f"{title}\n{as_text(frame)}\n{note}".strip() for title, frame, note in self.tables()]
        return "\n\n".join([*parts, *map(printable, self.failures)])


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
    plan = plan_for(paper)
    rows = _chosen(plan, only, models)
    routed = route(settings, list(dict.fromkeys(row.model for row in rows)), paper)
    configured = [(row, _settings_for(plan, row, routed, baseline_seconds)) for row in rows]
    # A name may be a file's, with bytes that are no text and cannot be written out.
    logs = {printable(name): read(source) for name, source in data.items()}
    cache, result = fits.FitCache(None if folder is None else Path(folder)), Reproduction(plan)
    for name, checkins in logs.items():
        try:
            split = make_split(checkins, paper, routed[PROTOCOL], seed=seed)
        except NextplaceError as error:
            if len(logs) == 1:
                raise
            result.failures.append(f"{name}: {error}")
            continue
        data_set, digest = _describe(name, plan, split), log_digest(checkins)
        result.data_sets.append(data_set)
        jobs = []
        for row, given in configured:
            changes, _, notes = precaution(row.label, given, split, paper)
            data_set.notes += notes
            jobs.append((row, fits.PaperFit(row.model, given.model_dump() | dict(changes), seed, device)))
        wanted = [job for job in jobs if data_set.statistics["friendships"] or not job[0].needs_friends]
        if len(wanted) < len(jobs):
            notice(f"No social ablation on {name}: it has no friendships among the users kept.")
        for swept in dict.fromkeys(row.swept for row, _ in wanted):
            values = routed[PROTOCOL] | dict([swept] if swept else [])
            rules = protocol_named(paper).settings_type.parse(values, paper)
            keyed = [
                (row, fits.key_of(digest, paper, rules, fit), fit)
                for row, fit in wanted
                if row.swept == swept
            ]
            missing = {key: (row, fit) for row, key, fit in keyed if not cache.get(key)}
            if missing:
                try:
                    cut = make_split(checkins, paper, values, seed=seed) if swept else split
                except NextplaceError:  # A sweep may go past what a small log can bear; its table says so.
                    pass
                else:
                    result.failures += _fill(cache, name, cut, missing)
            data_set.findings += [Finding(row, cache.get(key)) for row, key, _ in keyed]
    return result


def _chosen(plan: Plan, only: Sequence[str], models: Sequence[str]) -> list[PlannedRow]:
    for kind, asked in (("experiment", only), ("model", models)):
        known = list(dict.fromkeys(getattr(row, kind) for row in plan.rows))
        for name in asked:
            if name not in known:
                raise NextplaceError(f"{plan.title} has no {kind} {name!r}. Choose from: {', '.join(known)}.")
    compared = {*models, "favourites"}
    rows = [row for row in plan.rows if not only or row.experiment in only]
    return [row for row in rows if not models or row.experiment != COMPARISON or row.model in compared]


def _settings_for(
    plan: Plan, row: PlannedRow, routed: Mapping[str, Mapping[str, Any]], cap: float | None
) -> Settings:
    kind = model_type(row.model).settings_type
    capped = cap is not None and row.model in plan.baselines
    offered = dict([row.swept] if row.swept else []) | ({"max_seconds": cap} if capped else {})
    values = {
        **routed[row.model],
        **row.settings,
        **{k: v for k, v in offered.items() if k in kind.model_fields},
    }
    return kind.parse(values, row.model)


def _describe(name: str, plan: Plan, split: Split) -> DataSet:
    log = split.checkins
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
    return DataSet(name, counterpart(name, plan.published), statistics, log.user_code[split.cases], notes)


def _fill(
    cache: fits.FitCache, name: str, split: Split, jobs: Mapping[str, tuple[PlannedRow, fits.PaperFit]]
) -> list[str]:
    """Run these fits, keeping each as it ends. Returns what went wrong."""
    failures = []
    results = map_jobs(fits.run, split, [fit for _, fit in jobs.values()])
    with progress(name, len(jobs)) as advance:
        for (key, (row, _)), answers in zip(jobs.items(), results, strict=True):
            what = f"{name}, {row.label}" + (" at {}={}".format(*row.swept) if row.swept else "")
            if isinstance(answers, Failure):
                failures.append(f"{what} failed. {answers}")
                notice(printable(failures[-1]))
            else:
                cache.put(key, answers)
                notice(f"{what}: fitted in {answers.fit_seconds:.0f} s.")
            advance(1)
    return failures
