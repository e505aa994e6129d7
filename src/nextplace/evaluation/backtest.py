"""Fit models on a split and ask each the same questions."""

from collections.abc import Mapping, Sequence
from time import perf_counter
from typing import Any

import numpy as np

from nextplace.errors import NextplaceError
from nextplace.evaluation.metrics import DEPTH, ranks_of
from nextplace.evaluation.protocols import protocol_named
from nextplace.evaluation.result import Evaluation, Outcome
from nextplace.evaluation.split import KINDS, Split
from nextplace.models import COUNTING, create, model_type
from nextplace.models.contract import Model, Scope, Settings, Training
from nextplace.progress import progress
from nextplace.readers import read

BATCH = 16_384


def evaluate(
    checkins: Any,
    models: str | Sequence[str] = ("ranker",),
    *,
    protocol: str = "chronological",
    time_known: bool = False,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    new_only: bool = False,
    validation: bool = False,
) -> Evaluation:
    """Backtest models on the same cases, beside the counting models.

    A setting goes to the protocol and to every named model that has it; `"model.key"` goes to one model.
    `new_only` keeps the first visits and ranks only places new to the user. `validation` scores the
    validation part and leaves the test part unseen.
    """
    named = [models] if isinstance(models, str) else list(models)
    rule = protocol_named(protocol)
    kinds = {name: model_type(name).settings_type for name in named} | {"protocol": rule.settings_type}
    routed = route(settings or {}, kinds)
    fitted = {name: create(name, routed.get(name)) for name in (*named, *COUNTING)}

    checkins = read(checkins)
    split = rule.split(checkins, rule.settings_type.parse(routed["protocol"], protocol), seed)
    if validation:
        split = split.for_validation()
    if new_only:
        split = split.only(split.kinds == KINDS.index("first visit"))
    time_known |= split.time_known
    training = split.training(seed, device)
    outcomes = {
        name: backtest(model, split, training, time_known, new_only) for name, model in fitted.items()
    }
    return Evaluation(protocol, time_known, split, outcomes)


def route(settings: Mapping[str, Any], kinds: Mapping[str, type[Settings]]) -> dict[str, dict[str, Any]]:
    """Hand each setting to those that it is meant for. One that nobody has is an error."""
    routed: dict[str, dict[str, Any]] = {name: {} for name in kinds}
    for key, value in sorted(settings.items(), key=lambda item: "." in item[0]):
        owner, _, field = key.rpartition(".")
        takers = [name for name, kind in kinds.items() if field in kind.model_fields and owner in ("", name)]
        if not takers:
            known = " ".join(f"{name} has: {', '.join(kind.model_fields)}." for name, kind in kinds.items())
            raise NextplaceError(f"There is no setting {key!r}. {known}")
        for name in takers:
            routed[name][field] = value
    return routed


def backtest(
    model: Model[Any], split: Split, training: Training, time_known: bool, new_only: bool = False
) -> Outcome:
    started = perf_counter()
    model.fit(training)
    fit_seconds = perf_counter() - started
    return answer(model, split, time_known, new_only)._replace(fit_seconds=fit_seconds)


def answer(model: Model[Any], split: Split, time_known: bool, new_only: bool = False) -> Outcome:
    """A fitted model's answers to a split's cases."""
    log, scope = split.log, Scope(new_only, split.candidates)
    rank, predicted = np.zeros((2, len(split.cases)), np.int32)
    probability = np.zeros(len(split.cases))
    started = perf_counter()
    # A user's cases go together, so that their history is gathered once.
    by_user = np.argsort(log.user[split.cases], kind="stable")
    with progress("Backtesting", len(by_user)) as advance:
        for batch in np.split(by_user, range(BATCH, len(by_user), BATCH)):
            rows = split.cases[batch]
            ranking = model.rank(log, log.ask_before(rows, time_known), DEPTH, scope.take(batch))
            rank[batch] = ranks_of(log.place[rows], ranking.place)
            predicted[batch], probability[batch] = ranking.place[:, 0], ranking.probability[:, 0]
            advance(len(batch))
    return Outcome(rank, predicted, probability, predict_seconds=perf_counter() - started)
