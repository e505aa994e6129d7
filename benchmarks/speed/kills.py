"""Kill update, save and serve at random moments. After each kill, open the model and look for every row.

Each victim writes without pause, and the clock starts at its first acknowledgement, so that kills fall in
its work and not in its start-up.
"""

import argparse
import contextlib
import http.client
import io
import itertools
import multiprocessing
import random
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import nextplace
from benchmarks.common.serving import Client, copy_of, later_rows, lost, server
from nextplace.cli import app

SECONDS_APART = 1_000_000  # each victim has its own stretch of time
LONGEST_LIFE = 0.5


def batches(rows: list[dict], largest: int) -> Iterator[list[dict]]:
    times = itertools.count(rows[0]["time"])
    while True:
        yield [row | {"time": next(times)} for row in random.sample(rows, random.randint(1, largest))]


def keep_writing(how: str, model: Path, rows: list[dict], pipe) -> None:
    predictor, file = nextplace.load(model), model.with_name("batch.csv")
    for batch in batches(rows, 1000):
        if how == "save":
            predictor.update(batch)
            predictor.save(model)
        else:
            pd.DataFrame(batch).to_csv(file, index=False)
            with contextlib.redirect_stdout(io.StringIO()):
                app(["update", str(model), str(file)], standalone_mode=False)
        pipe.send([row["time"] for row in batch])


def kill_writer(how: str, model: Path, rows: list[dict]) -> list[int]:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["nextplace.predictor", "nextplace.cli"])
    ours, theirs = context.Pipe(duplex=False)
    victim = context.Process(target=keep_writing, args=(how, model, rows, theirs))
    victim.start()
    theirs.close()
    acknowledged = ours.recv()
    time.sleep(random.uniform(0, LONGEST_LIFE))
    victim.kill()
    victim.join()
    with contextlib.suppress(EOFError, OSError):
        while True:
            acknowledged += ours.recv()
    return acknowledged


def kill_server(model: Path, rows: list[dict]) -> list[int]:
    acknowledged = []
    with server(model) as (port, victim), contextlib.suppress(OSError, http.client.HTTPException):
        client = Client(port)
        for batch in batches(rows, 10):
            client.post("/checkins", batch)
            if not acknowledged:
                threading.Timer(random.uniform(0, LONGEST_LIFE), victim.kill).start()
            acknowledged += [row["time"] for row in batch]
    return acknowledged


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path)
    parser.add_argument("--kills", type=int, default=50)


def run(options: argparse.Namespace) -> None:
    checkins, acknowledged, mid_write = nextplace.load(options.model).checkins, [], 0
    with copy_of(options.model) as model:
        for number, how in zip(range(options.kills), itertools.cycle(["update", "save", "serve"])):
            rows = later_rows(checkins, 1000, after=number * SECONDS_APART)
            acknowledged += kill_server(model, rows) if how == "serve" else kill_writer(how, model, rows)
            mid_write += model.with_name(model.name + "-journal").exists()
            if missing := lost(model, acknowledged):
                sys.exit(f"Kill {number + 1}, in {how}, lost {missing} acknowledged check-ins.")
    print(
        f"{options.kills} kills, {mid_write} of them in mid-transaction. The model opened after each, "
        f"and in the end held all {len(acknowledged):,} acknowledged check-ins."
    )
