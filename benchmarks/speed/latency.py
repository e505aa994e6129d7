"""Time one prediction and one check-in, in the library and over HTTP; a batch; a load; a cold command.

Check-ins are timed again on a log ten times the size: the same weights, with ten copies of each user.
Over HTTP, 200 of them are sent 25 ms apart: back to back they would measure a cloud disk's cap on writes.
"""

import argparse
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

import nextplace
from benchmarks.common.processes import NEXTPLACE
from benchmarks.common.serving import Client, copy_of, later_rows, server, spread
from benchmarks.speed.batch_rate import queries_a_second

WARM_UP = 10
PAUSE = 0.025


def report(name: str, call: Callable, inputs: Sequence, pause: float = 0) -> None:
    seconds = []
    for each in inputs:
        started = time.perf_counter()
        call(each)
        seconds.append(time.perf_counter() - started)
        time.sleep(pause)
    print(f"{name:48}{spread(seconds[WARM_UP:])}", flush=True)


def predictions(model: Path, calls: int) -> None:
    predictor = nextplace.load(model)
    users = np.random.default_rng(0).choice(predictor.log.users.texts[np.unique(predictor.log.user)], calls)
    at = str(pd.Timestamp(predictor.log.time.max() + 86_400, unit="s"))
    kinds = {"": {}, ", with a local time": {"at": at}, ", with reasons": {"explain": True}}
    for kind, options in kinds.items():
        report(f"predict, library{kind}", lambda user, more=options: predictor.predict(user, **more), users)
    with server(model) as (port, _):
        post = Client(port).post
        for kind, options in kinds.items():
            report(
                f"predict, HTTP{kind}",
                lambda user, more=options: post("/predict", {"user": user, **more}),
                users,
            )

    print(f"{'predict for everyone':48}{queries_a_second(predictor):,.0f} queries a second")

    cold = [*NEXTPLACE, "predict", model, "--user", users[0]]
    print(f"{'load':48}{median_seconds(lambda: nextplace.load(model)):.2f} s")
    seconds = median_seconds(lambda: subprocess.run(cold, check=True, stdout=subprocess.DEVNULL))
    print(f"{'nextplace predict --user, as a process':48}{seconds:.2f} s")


def median_seconds(call: Callable) -> float:
    moments = [time.perf_counter()]
    for _ in range(3):
        call()
        moments.append(time.perf_counter())
    return float(np.median(np.diff(moments)))


def checkins(model: Path, calls: int) -> None:
    predictor = nextplace.load(model)
    rows, size = later_rows(predictor.checkins, calls), f"{len(predictor.log):,} rows"
    report(f"check-in, library (in memory), {size}", lambda row: predictor.update([row]), rows)
    with server(model) as (port, _):
        post = Client(port).post
        report(f"check-in, HTTP (on disk), {size}", lambda row: post("/checkins", [row]), rows[:210], PAUSE)


def save_tenfold(model: Path, path: Path) -> None:
    predictor = nextplace.load(model)
    rows = predictor.checkins.to_frame()
    predictor.update(pd.concat(rows.assign(user=rows.user.astype(str) + f"#{copy}") for copy in range(1, 10)))
    predictor.save(path)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path)
    parser.add_argument("--calls", type=int, default=1000)
    parser.add_argument("--skip-tenfold", action="store_true")


def run(options: argparse.Namespace) -> None:
    calls = options.calls + WARM_UP
    with copy_of(options.model) as model:
        predictions(model, calls)
        checkins(model, calls)
        if not options.skip_tenfold:
            save_tenfold(options.model, model.with_name("tenfold"))
            checkins(model.with_name("tenfold"), calls)
