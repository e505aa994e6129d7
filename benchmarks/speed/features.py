"""Time each question and each correction through the library, HTTP and the command, on a copy of a model.

Questions give the median of five calls after a first. Commands and corrections run once.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

import nextplace
from benchmarks.common.processes import NEXTPLACE, cost_of
from benchmarks.common.serving import Client, copy_of, server
from nextplace.util.tables import as_markdown

ROWS, WARM_UP_SECONDS = 1000, 6


def seconds(call: Callable, calls: int = 1) -> float:
    times = []
    for _ in range(calls + (calls > 1)):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return median(times[-calls:])


def questions(predictor: nextplace.Predictor) -> dict[str, tuple[str, dict]]:
    log = predictor.log
    user, place = log.users.texts[log.user[-1]], np.bincount(log.place).argmax()
    busiest, category = log.places.ids[place], str(log.places.category_names(place))
    past = str(pd.Timestamp(int(log.time[len(log) * 9 // 10]), unit="s"))
    return {
        "predict as of an earlier time": ("predict", {"user": user, "as_of": past}),
        "predict in a category": ("predict", {"user": user, "category": category}),
        "predict with a horizon": ("predict", {"user": user, "horizon": "7d"}),
        "when": ("when", {"user": user}),
        "audience of the busiest place": ("audience", {"place": busiest, "horizon": "7d"}),
        "audience of its category": ("audience", {"category": category, "horizon": "7d"}),
        "a week's footfall there": ("footfall", {"place": busiest, "horizon": "7d"}),
    }


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a saved ranker with categories, such as WORK/scale.model")


def run(options: argparse.Namespace) -> None:
    predictor, rows = nextplace.load(options.model), {}
    asked = questions(predictor)
    with server(options.model) as (port, _):  # first, or this process's spinning BLAS threads would slow it
        time.sleep(WARM_UP_SECONDS)
        post = Client(port).post
        http = {title: seconds(partial(post, f"/{name}", given), 5) for title, (name, given) in asked.items()}
    for title, (name, given) in asked.items():
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in given.items()]
        rows[title] = {
            "library": seconds(partial(getattr(predictor, name), **given), 5),
            "HTTP": http[title],
            "command": cost_of(*NEXTPLACE, name, options.model, *flags).seconds,
        }

    with tempfile.TemporaryDirectory() as folder, copy_of(options.model) as model:
        visits = predictor.checkins.select(np.arange(len(predictor.log))[-ROWS:]).to_frame()
        later, out = Path(folder, "later.parquet"), Path(folder, "footfall.parquet")
        visits.assign(time=visits.time + (visits.time.max() - visits.time.min())).to_parquet(later)
        rows["a week's footfall for all places"] = {
            "library": seconds(lambda: sum(map(len, predictor.footfall_batches(horizon="7d")))),
            "command": cost_of(*NEXTPLACE, "footfall", model, "--horizon=7d", "-o", out).seconds,
        }
        for name in ("score", "update", "remove"):
            rows[f"{name}, {ROWS:,} rows"] = {
                "library": seconds(partial(getattr(predictor, name), later)),
                "command": cost_of(*NEXTPLACE, name, model, later).seconds,
            }
        before = str(pd.Timestamp(int(predictor.log.time[len(predictor.log) // 10]), unit="s"))
        rows["expire a tenth"] = {
            "library": seconds(partial(predictor.expire, before)),
            "command": cost_of(*NEXTPLACE, "expire", model, "--before", before).seconds,
        }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("what")
    print(as_markdown(table.map("{:.3g}".format, na_action="ignore").fillna(""), "Seconds."))
