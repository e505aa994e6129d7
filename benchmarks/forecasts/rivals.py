"""Hand a task to the rivals, in an environment of their own, and keep their answers."""

import subprocess
import venv
from functools import cache
from pathlib import Path

import numpy as np

from nextplace.data.digest import digest
from nextplace.evaluation.protocols.anytime import AnytimeRules
from nextplace.evaluation.split import Split
from nextplace.evaluation.tasks.footfall import POISSON
from nextplace.evaluation.tasks.task import Task
from nextplace.models.contract import Ranking
from nextplace.models.footfall import Counts
from nextplace.models.forecasts import EDGES, WEEK_HOURS, Waits

NEEDS = ("lightgbm>=4.5", "lifetimes==0.11.3")
SCRIPT = Path(__file__).resolve().with_name("rival_models.py")
TRAINING_MOMENTS = {"horizon": 40, "when": 120, "footfall": 40}


@cache
def install(work: Path) -> Path:
    python = work / "venv" / "bin" / "python"
    if not python.exists():
        venv.create(work / "venv", with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", *NEEDS], check=True)
    return python


def questions(task: Task, split: Split, rules: AnytimeRules) -> dict[str, np.ndarray]:
    """The log, the task's cases without their outcomes, and the same task before the test part."""
    log, known = task.log, split.training().log
    times = np.linspace(known.time[len(known) // 10], known.end - task.horizon, TRAINING_MOMENTS[task.name])
    training = type(task)(known, np.unique(times.astype(np.int64)), rules)
    given = {"user": log.user, "place": log.place, "time": log.time, "offset": log.offset}
    given |= {"clock": log.outages.recorded(log.time), "horizon": np.array(task.horizon), "edges": EDGES}
    for part, cases in (("train", training), ("test", task)):
        columns = {
            "moment": cases.moment,
            "clock": log.outages.recorded(cases.moment),
            "subject": cases.subject,
        }
        if task.name == "footfall":
            columns |= {"start": cases.start, "offset": cases.offset}
        given |= {f"{part}_{name}": column.astype(np.int64) for name, column in columns.items()}
    if task.name == "horizon":
        return given | {"train_visited": training.visited[0] << 32 | training.visited[1]}
    outcomes = ("wait", "ended", "watched") if task.name == "when" else ("visits",)
    return given | {f"train_{name}": getattr(training, name) for name in outcomes}


def forecasts(task: Task, split: Split, rules: AnytimeRules, work: Path) -> dict[str, object]:
    """By rival. Answers are kept under a digest of all that the rivals were given, and of their code."""
    given = questions(task, split, rules)
    kept = work / f"{task.name}-{digest(SCRIPT.read_text(), *given.values())[:16]}.npz"
    if not kept.exists():
        python, asked, answered = install(work), kept.with_suffix(".asked.npz"), kept.with_suffix(".part")
        np.savez(asked, **given)
        subprocess.run([python, "-I", SCRIPT, task.name, asked, answered], check=True)
        answered.replace(kept)
        asked.unlink()
    parts: dict[str, list[np.ndarray]] = {}
    with np.load(kept) as arrays:
        for key, array in arrays.items():
            parts.setdefault(key.partition("|")[0], []).append(array)
    return {name: as_forecast(task, *arrays) for name, arrays in parts.items()}


def as_forecast(task: Task, first: np.ndarray, *rest: np.ndarray) -> object:
    if task.name == "horizon":
        return Ranking(first, *rest)
    if task.name == "when":
        return task.keep(Waits(first, np.ones((len(first), WEEK_HOURS), np.float32)))
    return Counts(task.start, task.offset, first, np.full(len(first), POISSON))
