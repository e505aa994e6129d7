"""The backtest of a forecasting task: fit each model once, and put the task's questions to it."""

from collections.abc import Mapping
from copy import deepcopy
from time import perf_counter
from typing import Any

from nextplace.errors import NextplaceError, spelled
from nextplace.evaluation.forecast_result import Answered, ForecastEvaluation
from nextplace.evaluation.preparation import PROTOCOL, make_split, route
from nextplace.evaluation.protocols.anytime import AnytimeRules
from nextplace.evaluation.runs import Run, perform_all, schedule
from nextplace.evaluation.setup import setup_of
from nextplace.evaluation.split import Split
from nextplace.evaluation.tasks import NEXT, TASKS, pose
from nextplace.evaluation.tasks.footfall import FootfallTask
from nextplace.evaluation.tasks.task import Task
from nextplace.models import MODELS, create, forecaster
from nextplace.models.contract import Model


def check_task(name: str, protocol: str | None, **of_next: Any) -> None:
    """Refuse a forecasting task that is unknown, or comes with an option of the next place's."""
    if name not in TASKS:
        raise NextplaceError(f"There is no task {name!r}. Choose from: {', '.join([NEXT, *TASKS])}.")
    for option, given in {"protocol": protocol not in (None, "anytime"), **of_next}.items():
        if given:
            raise NextplaceError(
                f"The task {name} is asked under anytime, of all places and with no target time. "
                f"Leave out {spelled(option, '--' + option.replace('_', '-'))}."
            )


def evaluate_forecasts(
    name: str,
    checkins: Any,
    asked: Mapping[str, Any],
    settings: Mapping[str, Any] | None,
    seeds: range,
    device: str,
    **cutting: Any,
) -> ForecastEvaluation:
    kind = TASKS[name]
    if kind is FootfallTask:
        if set(asked) - {"ranker"}:
            raise NextplaceError(
                "Footfall is forecast from the log alone, whatever the model. "
                f"Leave out {spelled('models', '--model')}."
            )
        asked, seeds = {}, seeds[:1]
    routed = route(settings, [each for each in asked if each in MODELS], "anytime")
    rules = AnytimeRules.parse(routed[PROTOCOL], "anytime")
    if not kind.has_horizon:
        rules.refuse_horizon()
    unfitted: Mapping[str, Any] = FootfallTask.methods
    if kind is not FootfallTask:
        unfitted = {
            each: forecaster(create(each, routed[each]) if each in MODELS else asked[each], each)
            for each in (*asked, kind.baseline)
        }
    split = make_split(checkins, "chronological", {}, seed=seeds[0], **cutting)
    task = pose(name, split, rules)
    runs, seen, notes = schedule(unfitted, split, "anytime", seeds, device)
    answered, failures = perform_all(_perform, (split, task), runs, list(asked or unfitted))
    setup = setup_of(checkins, cutting, settings, {run.name: run.model for run in runs})
    return ForecastEvaluation(
        "anytime", split.noting(*notes), answered, failures, seen, None, setup, task=task
    )


def _perform(shared: tuple[Split, Task], run: Run) -> Answered:
    (split, task), model, started = shared, deepcopy(run.model), perf_counter()
    if isinstance(model, Model):
        model.fit(split.training(run.seed, run.device))
    fitted = perf_counter()
    return Answered(task.answer(model), perf_counter() - fitted, fitted - started, run.seed)
