"""The backtest's questions beyond the next place: whether, when and how many."""

from nextplace.evaluation.protocols.anytime import AnytimeRules, moments
from nextplace.evaluation.split import Split
from nextplace.evaluation.tasks.footfall import FootfallTask
from nextplace.evaluation.tasks.horizon import HorizonTask
from nextplace.evaluation.tasks.task import Task
from nextplace.evaluation.tasks.when import WhenTask

NEXT = "next"
TASKS: dict[str, type[Task]] = {task.name: task for task in (HorizonTask, WhenTask, FootfallTask)}


def pose(name: str, split: Split, rules: AnytimeRules) -> Task:
    """A task's cases in a split's test period."""
    kind = TASKS[name]
    return kind(split.log, moments(split, rules, rules.horizon if kind.has_horizon else 0), rules)
