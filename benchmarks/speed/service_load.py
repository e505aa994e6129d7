"""Send reads and writes from many clients as fast as they are answered, then kill the server and count."""

import argparse
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import nextplace
from benchmarks.common.serving import Client, copy_of, later_rows, lost, server, spread


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--writes", type=float, default=0.5, help="the share of requests that are check-ins")


def run(options: argparse.Namespace) -> None:
    rows = later_rows(nextplace.load(options.model).checkins, 10_000)
    times, waits, acknowledged, errors = count(rows[0]["time"]), [], [], []

    def send(seed: int) -> None:
        client, chance = Client(port), random.Random(seed)
        while (sent := time.perf_counter()) < started + options.seconds:
            row = chance.choice(rows) | {"time": next(times)}
            try:
                if chance.random() < options.writes:
                    client.post("/checkins", [row])
                    acknowledged.append(row["time"])
                else:
                    client.post("/predict", {"user": row["user"]})
            except RuntimeError as error:
                errors.append(error)
            waits.append(time.perf_counter() - sent)

    with copy_of(options.model) as model:
        with server(model) as (port, _), ThreadPoolExecutor(options.clients) as pool:
            started = time.perf_counter()
            list(pool.map(send, range(options.clients)))
            elapsed = time.perf_counter() - started
        missing = lost(model, acknowledged)
    print(f"{len(waits) / elapsed:,.0f} requests a second for {elapsed:.0f} s; {spread(waits)}")
    print(f"{len(errors)} errors; {missing} of {len(acknowledged):,} acknowledged check-ins lost")
    if errors or missing:
        sys.exit(1)
