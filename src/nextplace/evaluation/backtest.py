"""Fit models on a split and ask each the same questions."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from nextplace.errors import NextplaceError
from nextplace.evaluation.exchange import import_answers
from nextplace.evaluation.outcome import Outcome
from nextplace.evaluation.own import backtest_own
from nextplace.evaluation.preparation import PROTOCOL, make_split, route
from nextplace.evaluation.result import Evaluation
from nextplace.evaluation.split import Split
from nextplace.models import COUNTING, MODELS, create
from nextplace.models.contract import Model, Scope, Training
from nextplace.models.metrics import DEPTH, ranks_of
from nextplace.util.arrays import grouped
from nextplace.util.jobs import Failure, map_jobs
from nextplace.util.progress import notice, progress
from nextplace.util.terminal import printable

BATCH = 16_384
MAX_SEEDS = 100


class Cell(NamedTuple):
    name: str
    model: Any  # unfitted: a `Model`, or the caller's own class or object
    seed: int
    device: str


def evaluate(
    checkins: Any,
    models: Any = ("ranker",),
    *,
    protocol: str = "chronological",
    time_known: bool = False,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    seeds: int = 1,
    device: str = "auto",
    new_only: bool = False,
    validation: bool = False,
    answers: Mapping[str, Any] | None = None,
) -> Evaluation:
    """Backtest models on the same cases, beside the counting models.

    `models` holds names of built-in models, and classes or objects with a method `predict(question)`.
    `answers` adds models that ran elsewhere: by name, their ranked lists for the cases of `export_cases`.
    A setting goes to the protocol and to every named model that has it; `"model.key"` goes to one model.
    Each model is fitted `seeds` times, with seeds from `seed` up, and always gets the same cases.
    `new_only` keeps the first visits and ranks only places new to the user. `validation` scores the
    validation part and leaves the test part unseen.

    A model that fails is named in the result's `failures`. If all that were asked for fail, this raises.
    """
    if not 1 <= seeds <= MAX_SEEDS:
        raise NextplaceError(f"seeds must be from 1 to {MAX_SEEDS}, not {seeds}.")
    asked = _by_name(models, answers or {})
    routed = route(settings, [name for name in asked if name in MODELS], protocol)
    task = {"time_known": time_known, "new_only": new_only, "validation": validation}
    split = make_split(checkins, protocol, routed[PROTOCOL], seed=seed, **task)
    imported = {name: [import_answers(lists, split)] for name, lists in (answers or {}).items()}

    cells = [
        Cell(name, create(name, routed[name]) if name in MODELS else asked[name], seed + step, device)
        for name in dict.fromkeys([*asked, *COUNTING])
        for step in range(1 if name in COUNTING else seeds)
    ]
    runs, failures = _run(split, cells)
    if failures and not imported and not any(name in runs for name in asked):
        raise next(iter(failures.values())).error
    return Evaluation(protocol, split, imported | runs, {name: str(why) for name, why in failures.items()})


def _by_name(models: Any, answers: Mapping[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    own = list(answers)
    for model in models if isinstance(models, Sequence) and not isinstance(models, str) else [models]:
        if isinstance(model, str):
            if model not in MODELS:
                create(model)  # for its message
            found[model] = model
        elif isinstance(model, Model) or callable(getattr(model, "predict", None)):
            own.append(str(getattr(model, "name", getattr(model, "__name__", type(model).__name__))))
            found[own[-1]] = model
        else:
            raise NextplaceError(
                f"A model is a name, or a class or object with a method predict(question), not {model!r}."
            )
    for name in own:
        if name in MODELS or own.count(name) > 1:
            hint = f" For the built-in one, pass the text {name!r}: evaluate fits it." * (name in MODELS)
            raise NextplaceError(f"The name {name!r} is taken. Give your model another `name`.{hint}")
    return found


def _run(split: Split, cells: Sequence[Cell]) -> tuple[dict[str, list[Outcome]], dict[str, Failure]]:
    runs: dict[str, list[Outcome]] = {}
    failures: dict[str, Failure] = {}
    with progress("Evaluating", len(cells)) as advance:
        for cell, result in zip(cells, map_jobs(run_cell, split, cells), strict=True):
            if isinstance(result, Failure):
                notice(printable(f"{cell.name} failed with seed {cell.seed}. {result}"))
                failures.setdefault(cell.name, result)
            else:
                runs.setdefault(cell.name, []).append(result)
            advance(1)
    return runs, failures


def run_cell(split: Split, cell: Cell) -> Outcome:
    """Fit a fresh copy, so that nothing seen in one run reaches another, and no fitted model is kept."""
    model = cell.model() if isinstance(cell.model, type) else deepcopy(cell.model)
    if isinstance(model, Model):
        return backtest(model, split, split.training(cell.seed, cell.device))
    return backtest_own(model, split, cell.seed)


def backtest(
    model: Model[Any], split: Split, training: Training, time_known: bool = False, new_only: bool = False
) -> Outcome:
    started = perf_counter()
    model.fit(training)
    fit_seconds = perf_counter() - started
    return answer(model, split, time_known, new_only)._replace(fit_seconds=fit_seconds, seed=training.seed)


def answer(model: Model[Any], split: Split, time_known: bool = False, new_only: bool = False) -> Outcome:
    """A fitted model's answers to a split's cases. The two flags add to the split's own."""
    log, scope = split.log, Scope(new_only or split.new_only, split.candidates)
    rank, predicted = np.zeros((2, len(split.cases)), np.int32)
    probability = np.zeros(len(split.cases))
    started = perf_counter()
    # A user's cases go together, so that their history is gathered once.
    by_user = grouped(log.user[split.cases])
    with progress("Backtesting", len(by_user)) as advance:
        for batch in np.split(by_user, range(BATCH, len(by_user), BATCH)):
            rows = split.cases[batch]
            queries = log.ask_before(rows, time_known or split.time_known)
            ranking = model.rank(log, queries, DEPTH, scope.take(batch))
            rank[batch] = ranks_of(log.place[rows], ranking.place)
            predicted[batch], probability[batch] = ranking.place[:, 0], ranking.probability[:, 0]
            advance(len(batch))
    return Outcome(rank, predicted, probability, predict_seconds=perf_counter() - started)
