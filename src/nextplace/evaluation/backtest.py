"""Fit models on a split and ask each the same questions."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from time import perf_counter
from typing import Any

import numpy as np

from nextplace.errors import NextplaceError, spelled
from nextplace.evaluation.custom_models import backtest_custom
from nextplace.evaluation.exchange import import_answers
from nextplace.evaluation.forecasting import check_task, evaluate_forecasts
from nextplace.evaluation.grading import Outcome
from nextplace.evaluation.preparation import PROTOCOL, make_split, route, splits_by_default
from nextplace.evaluation.protocols.anytime import AnytimeRules
from nextplace.evaluation.result import Evaluation
from nextplace.evaluation.runs import Run, perform_all, schedule
from nextplace.evaluation.setup import setup_of
from nextplace.evaluation.split import Split, batches
from nextplace.evaluation.tasks import NEXT
from nextplace.models import COUNTING, MODELS, create
from nextplace.models.contract import Model, Scope, Training
from nextplace.models.metrics import DEPTH, ranks_of

MAX_SEEDS = 100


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
    task: str = NEXT,
) -> Evaluation:
    """Backtest models on the same cases, beside the counting models.

    Args:
        checkins: Anything that `read` takes.
        models: Names of built-in models, and classes or objects with a method `predict(question)`.
        protocol: How the cases are made: "chronological", "anytime", "getnext", "geolife", "mactp" or
            "eagru". The default is "chronological", with the same fits' "anytime" figures in `anytime`.
        time_known: Tell the models when the next visit happens.
        settings: Each goes to the protocol and to every named model that has it. "model.key" goes to one.
        seed: The first seed.
        seeds: Fit each model this many times, with seeds from `seed` up, on the same cases.
        device: Where a neural model trains: "auto", "cpu", "cuda" or "cuda:1".
        new_only: Keep only the first visits, and rank only places new to the user.
        validation: Score the validation part, and leave the test part unseen.
        answers: Models that ran elsewhere: by name, their ranked lists for the cases of `export_cases`.
        test_from: Where the test part starts: a time, or "split" to follow the log's own column. The default
            is the last fifth of the rows.
        task: What is asked: the "next" place, who goes where within a "horizon", "when" the next check-in
            comes, or each place's daily "footfall". The last three imply "anytime".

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
        >>> log = nextplace.simulate(users=20, places=20, checkins=4000)
        >>> print(nextplace.evaluate(log, task="footfall"))
        Task footfall over 7 days, protocol anytime: ...
    """
    if not 1 <= seeds <= MAX_SEEDS:
        raise NextplaceError(f"{spelled('seeds', '--seeds')} must be from 1 to {MAX_SEEDS}, not {seeds}.")
    asked = _by_name(models, answers or {})
    seeded, cutting = range(seed, seed + seeds), {"validation": validation, "test_from": test_from}
    if task != NEXT:
        check_task(task, protocol, time_known=time_known, new_only=new_only, answers=answers)
        return evaluate_forecasts(task, checkins, asked, settings, seeded, device, **cutting)
    if protocol is None and answers and not asked:  # imported lists answer one protocol's cases
        protocol = "chronological"
    routed = route(settings, [name for name in asked if name in MODELS], protocol or "anytime")
    if protocol in (None, "anytime"):
        AnytimeRules.parse(routed[PROTOCOL], "anytime").refuse_horizon()
    options = {"time_known": time_known, "new_only": new_only, **cutting}
    if protocol is None:
        splits = splits_by_default(checkins, routed[PROTOCOL], seed=seed, **options)
    else:
        splits = [make_split(checkins, protocol, routed[PROTOCOL], seed=seed, **options)]
    imported = {name: [import_answers(lists, splits[0])] for name, lists in (answers or {}).items()}

    unfitted = {
        name: create(name, routed[name]) if name in MODELS else asked[name] for name in (*asked, *COUNTING)
    }
    protocol = protocol or "chronological"
    runs, seen, notes = schedule(unfitted, splits[0], protocol, seeded, device)
    splits = [split.noting(*notes) for split in splits]
    results, why = perform_all(perform, splits, runs, [] if imported else list(asked))
    outcomes = [
        {name: [run[at] for run in each] for name, each in results.items()} for at in range(len(splits))
    ]
    anytime = Evaluation("anytime", splits[1], outcomes[1], why, seen) if len(splits) > 1 else None
    setup = setup_of(checkins, options, settings, {run.name: run.model for run in runs})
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
    for batch in batches(log.user[split.cases]):
        ranking = model.rank(log, split.queries(batch, time_known), DEPTH, scope.take(batch))
        rank[batch] = ranks_of(log.place[split.cases[batch]], ranking.place)
        predicted[batch], probability[batch] = ranking.place[:, 0], ranking.probability[:, 0]
    return Outcome(rank, predicted, probability, predict_seconds=perf_counter() - started)
