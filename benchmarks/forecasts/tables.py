"""Whether, when and how many: the ranker and the footfall model beside counting, BG/NBD and LightGBM.

`lifetimes` and LightGBM are installed from PyPI into WORK/venv. They learn from the ranker's rows,
and answer the same cases. Their answers stay in WORK, so a second run costs only the ranker's time.
A test period too short for 7 days gets a shorter horizon, which the tables show.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common.public_sets import ANYTIME_SETS, NEW_YORK, load
from benchmarks.forecasts import rivals
from benchmarks.ranker import accuracy
from nextplace.evaluation.preparation import make_split
from nextplace.evaluation.protocols.anytime import AnytimeRules
from nextplace.evaluation.tasks import pose
from nextplace.evaluation.tasks.horizon import HorizonTask
from nextplace.models import FORECASTERS, forecaster
from nextplace.models.footfall import Footfall
from nextplace.util.tables import as_markdown
from nextplace.util.units import DAY

SETS = {
    "horizon": ANYTIME_SETS,
    "when": ANYTIME_SETS,
    "audience": (NEW_YORK, "gowalla-ca"),
    "footfall": (*ANYTIME_SETS, "foursquare-kualalumpur"),
}
CAPTIONS = {
    "horizon": "Average precision / recall@10. The ratios are of average precision.",
    "when": "Brier score at an hour / a day / a week, and the share of waits within the 80% interval.",
    "audience": "Real visitors among the 200 likeliest, over the ten largest categories and all moments.",
    "footfall": "Poisson deviance.",
}
AUDIENCE, CATEGORIES, COUNT_SCALE = 200, 10, 30 * DAY


def horizon(figures: dict, ours: str) -> dict:
    precision = {name: each["average_precision"] for name, each in figures.items()}
    precision["the better"] = max(precision["BG/NBD"], precision["LightGBM"])
    return {
        **{name: (each["average_precision"], each["recall@10"]) for name, each in figures.items()},
        **{
            f"over {name}": precision[ours] / precision[name] for name in ("BG/NBD", "LightGBM", "the better")
        },
        "expected / seen": figures[ours]["expected_over_seen"],
    }


def when(figures: dict, ours: str) -> dict:
    scores = {
        name: (each["brier_hour"], each["brier_day"], each["brier_week"]) for name, each in figures.items()
    }
    return scores | {f"coverage, {name}": each["coverage"] for name, each in figures.items()}


def footfall(figures: dict, ours: str) -> dict:
    deviance = {name: each["deviance"] for name, each in figures.items()}
    best = min(value for name, value in deviance.items() if name != ours)
    checks = {name.replace("_", " "): figures[ours][name] for name in ("coverage", "adjusted_coverage")}
    return deviance | {"over the best": deviance[ours] / best} | checks


def audience(task: HorizonTask, models: dict, known_rows: np.ndarray) -> dict:
    """The largest categories are those with the most visits before the test part."""
    log, found = task.log, dict.fromkeys(["counts, 30 days", *models, "all visitors"], 0)
    category = log.places.category[log.place]
    sizes = np.bincount(category[known_rows] + 1)[1:]
    tiebreak = np.random.default_rng(0).random(len(task.moment))
    queries = log.ask(task.subject, now=task.moment)._replace(horizon=task.horizon)
    for largest in np.argsort(-sizes, kind="stable")[:CATEGORIES]:
        places = np.flatnonzero(log.places.category == largest).astype(np.int32)
        came = np.isin(np.arange(queries.size), task.visited[0][np.isin(task.visited[1], places)])
        chances = {name: model.visit_chance(log, queries, places) for name, model in models.items()}
        for moment in np.unique(task.moment):
            cases, rows = np.flatnonzero(task.moment == moment), (category == largest) & (log.time < moment)
            age = log.outages.recorded(moment) - log.outages.recorded(log.time[rows])
            counts = np.bincount(log.user[rows], np.exp(-age / COUNT_SCALE), len(log.users))
            scores = {name: chance[cases] for name, chance in chances.items()}
            for name, score in (scores | {"counts, 30 days": counts[task.subject[cases]]}).items():
                found[name] += int(came[cases[np.lexsort((tiebreak[cases], -score))[:AUDIENCE]]].sum())
        found["all visitors"] += int(came.sum())
    return {"moments": len(np.unique(task.moment)), **found}


def measure(name: str, tasks: list[str], options: argparse.Namespace) -> Iterator[tuple[str, dict]]:
    """A row of each of these tasks' tables, from one fit."""
    split = make_split(load(options.data, name), "chronological", {}, validation=options.validation)
    period = (split.log.end - split.checkins.time[split.cases[0]]) / DAY
    rules = AnytimeRules(horizon_days=min(7, max(int(period * 2 / 3), 1)))
    settings = {"fading": {}, options.model: dict(options.settings)} if tasks != ["footfall"] else {}
    models = {each: forecaster(accuracy.fitted(each, split, given), each) for each, given in settings.items()}
    for title in tasks:
        task = pose("horizon" if title == "audience" else title, split, rules)
        row = {"cases": len(task.moment)} | ({"days": task.horizon // DAY} if task.horizon else {})
        if title == "audience":
            yield title, row | audience(task, models, ~split.test)
            continue
        ours = {"footfall": Footfall.of} if title == "footfall" else models
        forecasts = rivals.forecasts(task, split, rules, options.work.resolve())
        forecasts |= {each: task.answer(model) for each, model in ours.items()}
        figures = {each: task.figures(forecast) for each, forecast in forecasts.items()}
        yield (
            title,
            row | {each.__name__: each for each in (horizon, when, footfall)}[title](figures, [*ours][-1]),
        )


def cell(value: object) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return " / ".join("-" if np.isnan(each) else f"{each:.4f}" for each in np.array(value, float, ndmin=1))


def with_means(rows: dict[str, dict]) -> pd.DataFrame:
    """Counts get no mean, and a ratio's is the mean of the sets' ratios."""
    means = {
        key: np.mean(np.array([row[key] for row in rows.values()], float), axis=0)
        for key, value in next(iter(rows.values())).items()
        if not isinstance(value, int)
    }
    cells = {
        name: {key: cell(value) for key, value in row.items()}
        for name, row in (rows | {"mean": means}).items()
    }
    return pd.DataFrame.from_dict(cells, orient="index").fillna("").rename_axis("set")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    accuracy.add_arguments(parser)
    parser.add_argument("work", type=Path, help="a folder for the rivals and their answers")
    parser.add_argument("--tasks", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--model", choices=FORECASTERS, default="ranker")
    parser.set_defaults(sets=None)


def run(options: argparse.Namespace) -> None:
    sets = {task: options.sets or SETS[task] for task in options.tasks}
    tables: dict[str, dict] = {task: {} for task in sets}
    for name in dict.fromkeys(name for names in sets.values() for name in names):
        for task, row in measure(name, [task for task in sets if name in sets[task]], options):
            tables[task][name] = row
    for task, rows in tables.items():
        print(as_markdown(with_means(rows), f"{task}: {CAPTIONS[task]}"))
