"""Fit models on a split and ask each the same questions."""

from collections.abc import Mapping, Sequence
from copy import copy, deepcopy
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from nextplace.errors import NextplaceError, spelled
from nextplace.evaluation.custom_models import backtest_custom
from nextplace.evaluation.exchange import import_answers
from nextplace.evaluation.grading import Outcome
from nextplace.evaluation.preparation import PROTOCOL, make_split, route, splits_by_default
from nextplace.evaluation.pretraining import precaution
from nextplace.evaluation.result import Evaluation
from nextplace.evaluation.setup import Setup, file_names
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


class Run(NamedTuple):
    """One model with one seed."""

    name: str
    model: Any  # unfitted: a `Model`, or the caller's own class or object
    seed: int
    device: str


def evaluate(
    checkins: Any,
    models: Any = ("ranker",),
    *,
    protocol: str | None = None,
    time_known: bool = False,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    seeds: int = 1,
    device: str = "auto",
    new_only: bool = False,
    validation: bool = False,
    answers: Mapping[str, Any] | None = None,
    test_from: Any = None,
) -> Evaluation:
    """Backtest models on the same cases, beside the counting models.

    Args:
        checkins: Anything that `read` takes.
        models: Names of built-in models, and classes or objects with a method `predict(question)`.
        protocol: How the cases are made: "chronological", "anytime", "getnext", "mactp" or "eagru". The
            default is "chronological", with the same fits' "anytime" figures in the result's `anytime`.
        time_known: Tell the models when the next visit happens.
        settings: Each goes to the protocol and to every named model that has it. "model.key" goes to one.
        seed: The first seed.
        seeds: Fit each model this many times, with seeds from `seed` up, on the same cases.
        device: Where to train: "auto", "cpu", "cuda" or "cuda:1".
        new_only: Keep only the first visits, and rank only places new to the user.
        validation: Score the validation part, and leave the test part unseen.
        answers: Models that ran elsewhere: by name, their ranked lists for the cases of `export_cases`.
        test_from: Where the test part starts: a time, or "split" to follow the log's own column. The default
            is the last fifth of the rows.

    Returns:
        The figures. A model that fails is named in their `failures`; if all that were asked for fail, the
        first error is raised.

    Example:
        >>> import nextplace
        >>> result = nextplace.evaluate(nextplace.simulate(users=5, places=20, checkins=200), "markov")
        >>> result.protocol, result.anytime.protocol
        ('chronological', 'anytime')
        >>> list(result.to_frame().index)
        ['markov', 'popular', 'favourites', 'fading', 'stay-put']
    """
    if not 1 <= seeds <= MAX_SEEDS:
        raise NextplaceError(f"{spelled('seeds', '--seeds')} must be from 1 to {MAX_SEEDS}, not {seeds}.")
    asked = _by_name(models, answers or {})
    if protocol is None and answers and not asked:  # imported lists answer one protocol's cases
        protocol = "chronological"
    routed = route(settings, [name for name in asked if name in MODELS], protocol or "anytime")
    task = {"time_known": time_known, "new_only": new_only, "validation": validation, "test_from": test_from}
    if protocol is None:
        splits = splits_by_default(checkins, routed[PROTOCOL], seed=seed, **task)
    else:
        splits = [make_split(checkins, protocol, routed[PROTOCOL], seed=seed, **task)]
    imported = {name: [import_answers(lists, splits[0])] for name, lists in (answers or {}).items()}

    unfitted = {
        name: create(name, routed[name]) if name in MODELS else asked[name] for name in (*asked, *COUNTING)
    }
    protocol, seen = protocol or "chronological", {}
    for name, model in unfitted.items():
        if isinstance(model, Model):
            changes, seen[name], notes = precaution(name, model.settings, splits[0], protocol)
            unfitted[name] = copy(model)
            unfitted[name].settings = model.settings.model_copy(update=changes)
            splits = [split.noting(*notes) for split in splits]
    runs = [
        Run(name, model, seed + step, device)
        for name, model in unfitted.items()
        for step in range(1 if name in COUNTING else seeds)
    ]
    outcomes, failures = _perform_all(splits, runs)
    if failures and not imported and not any(name in outcomes[0] for name in asked):
        raise next(iter(failures.values())).error
    why = {name: str(failure) for name, failure in failures.items()}
    anytime = Evaluation("anytime", splits[1], outcomes[1], why, seen) if len(splits) > 1 else None
    setup = Setup(
        file_names(checkins),
        {key: value for key, value in task.items() if value} | dict(settings or {}),
        {name: model.settings.model_dump() for name, model in unfitted.items() if isinstance(model, Model)},
    )
    return Evaluation(protocol, splits[0], imported | outcomes[0], why, seen, anytime, setup)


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


def _perform_all(
    splits: Sequence[Split], runs: Sequence[Run]
) -> tuple[list[dict[str, list[Outcome]]], dict[str, Failure]]:
    """For each split, every model's outcomes by seed; and the first failure of each model."""
    outcomes: list[dict[str, list[Outcome]]] = [{} for _ in splits]
    failures: dict[str, Failure] = {}
    with progress("Evaluating", len(runs)) as advance:
        for run, result in zip(runs, map_jobs(perform, splits, runs), strict=True):
            if isinstance(result, Failure):
                notice(printable(f"{run.name} failed with seed {run.seed}. {result}"))
                failures.setdefault(run.name, result)
            else:
                for by_model, outcome in zip(outcomes, result, strict=True):
                    by_model.setdefault(run.name, []).append(outcome)
            advance(1)
    return outcomes, failures


def perform(splits: Sequence[Split], run: Run) -> list[Outcome]:
    """Fit once, and answer each of these splits, which differ only in their cases.

    It fits a fresh copy, so that nothing seen in one run reaches another, and no fitted model is kept.
    """
    model = run.model() if isinstance(run.model, type) else deepcopy(run.model)
    if not isinstance(model, Model):
        return backtest_custom(model, splits, run.seed)
    first = backtest(model, splits[0], splits[0].training(run.seed, run.device))
    return [
        first,
        *(
            answer(model, split)._replace(fit_seconds=first.fit_seconds, seed=run.seed)
            for split in splits[1:]
        ),
    ]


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
            ranking = model.rank(log, split.queries(batch, time_known), DEPTH, scope.take(batch))
            rank[batch] = ranks_of(log.place[split.cases[batch]], ranking.place)
            predicted[batch], probability[batch] = ranking.place[:, 0], ranking.probability[:, 0]
            advance(len(batch))
    return Outcome(rank, predicted, probability, predict_seconds=perf_counter() - started)
