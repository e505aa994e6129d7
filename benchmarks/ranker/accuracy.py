"""The ranker's accuracy, as Markdown tables."""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.common.public_sets import GETNEXT, SETS, add_data_argument, load
from nextplace.data.geography import points_km
from nextplace.evaluation.backtest import answer
from nextplace.evaluation.preparation import make_split
from nextplace.evaluation.split import KINDS, Split
from nextplace.models import create
from nextplace.models.metrics import MISS, calibration_error, means
from nextplace.util.tables import as_markdown

TASKS = {"no": False, "yes": True}


def fitted(name: str, split: Split, settings: dict | None = None, seed: int = 0):
    model = create(name, settings)
    model.fit(split.training(seed, "cpu"))
    return model


def headline(rank: np.ndarray) -> dict:
    found = means(rank)
    return {"Acc@1": found["acc@1"], "Acc@5": found["acc@5"], "Acc@10": found["acc@10"], "MRR": found["mrr"]}


def getnext(options, settings: dict) -> Iterator[dict]:
    split = make_split(load(options.data, GETNEXT), "getnext", {}, validation=options.validation)
    for seed in range(3):
        model = fitted("ranker", split, settings, seed)
        for task, known in TASKS.items():
            yield {
                "seed": seed,
                "time": task,
                "cases": len(split.cases),
                **headline(answer(model, split, known).rank),
            }


def chronological(options, settings: dict) -> Iterator[dict]:
    for name in options.sets:
        split = make_split(load(options.data, name), "chronological", {}, validation=options.validation)
        ranker, favourites = fitted("ranker", split, settings), fitted("favourites", split)
        first, explorers = split.kinds == KINDS.index("first visit"), split.for_first_visits()
        for task, known in TASKS.items():
            outcome = answer(ranker, split, known)
            row = {"set": name, "time": task, "cases": len(split.cases), **headline(outcome.rank)}
            row["favourites' MRR"] = means(answer(favourites, split, known).rank)["mrr"]
            row["calibration error"] = calibration_error(outcome.probability, outcome.rank == 1)
            row["first visits: Acc@10"] = means(outcome.rank[first])["acc@10"]
            for title, model in (("new only", ranker), ("new only, popular", fitted("popular", split))):
                row[title] = means(answer(model, explorers, known, new_only=True).rank)["acc@10"]
            yield row | {"new only, nearest": means(nearest_ranks(explorers, known))["acc@10"]}


def nearest_ranks(split: Split, time_known: bool) -> np.ndarray:
    """The true place's rank by distance from the last one, among the existing places new to the user."""
    log = split.log
    queries, points = log.ask_before(split.cases, time_known), points_km(log.places.lat, log.places.lon)
    ranks = np.full(queries.size, MISS)
    for q, truth in enumerate(log.place[split.cases]):
        history = queries.history.place[queries.start[q] : queries.stop[q]]
        closeness, open_to_them = points @ points[history[-1]], log.existing(queries.as_of[q])
        open_to_them[history] = False
        if open_to_them[truth]:
            ranks[q] = (closeness[open_to_them] >= closeness[truth]).sum()
    return ranks


def small(options, settings: dict) -> Iterator[dict]:
    """The last rows of each set, and each of its 20 last active users with 100 to 1,000 rows, alone."""
    for name in options.sets:
        log = load(options.data, name)
        if options.validation:
            log = log.select(np.arange(len(log) * 4 // 5))
        sizes = np.bincount(log.user_code)
        people = [user for user in pd.unique(log.user_code[::-1]) if 100 <= sizes[user] <= 1000][:20]
        groups = {
            f"{rows:,} rows": [
                log.select(np.arange(len(log) - rows * part, len(log) - rows * (part - 1)))
                for part in range(1, parts + 1)
            ]
            for rows, parts in ((200, 10), (2000, 2), (20_000, 1))
            if rows * parts <= len(log)
        } | {"one user": [log.select(log.user_code == user) for user in people]}
        row = {"set": name}
        for title, logs in groups.items():
            splits = [make_split(part, "chronological", {}) for part in logs]
            ranks = [
                np.concatenate([answer(fitted(model, split, given), split).rank for split in splits])
                for model, given in (("ranker", settings), ("favourites", None))
            ]
            row[title] = " / ".join(f"{means(rank)['mrr']:.3f}" for rank in ranks)
        yield row


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_argument(parser)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument(
        "--set",
        type=lambda pair: pair.split("=", 1),
        action="append",
        default=[],
        dest="settings",
        metavar="KEY=VALUE",
    )
    parser.add_argument("--validation", action="store_true", help="leave the test parts unseen")


def run(options: argparse.Namespace) -> None:
    tables = {table.__name__: table for table in (getnext, chronological, small)}
    table = pd.DataFrame(tables[options.subcommand](options, dict(options.settings)))
    cells = table.map(lambda value: f"{value:.4f}" if isinstance(value, float) else str(value))
    print(as_markdown(cells.set_index(table.columns[0]), ""))
