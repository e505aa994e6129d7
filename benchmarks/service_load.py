"""Send mixed reads and writes from many clients as fast as they are answered, then kill the server and count.

python benchmarks/service_load.py MODEL [--seconds 60] [--clients 16] [--writes 0.5]
"""

import argparse
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

from serving import Client, copy_of, later_rows, lost, server, spread

import nextplace


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--writes", type=float, default=0.5, help="the share of requests that are check-ins")
    arguments = parser.parse_args()
    rows = later_rows(nextplace.load(arguments.model).checkins, 10_000)
    times, waits, acknowledged, errors = count(rows[0]["time"]), [], [], []

    def send(seed: int) -> None:
        client, chance = Client(port), random.Random(seed)
        while (sent := time.perf_counter()) < started + arguments.seconds:
            row = chance.choice(rows) | {"time": next(times)}
            try:
                if chance.random() < arguments.writes:
                    client.post("/checkins", [row])
                    acknowledged.append(row["time"])
                else:
                    client.post("/predict", {"user": row["user"]})
            except RuntimeError as error:
                errors.append(error)
            waits.append(time.perf_counter() - sent)

    with copy_of(arguments.model) as model:
        with server(model) as (port, _), ThreadPoolExecutor(arguments.clients) as pool:
            started = time.perf_counter()
            list(pool.map(send, range(arguments.clients)))
            elapsed = time.perf_counter() - started
        missing = lost(model, acknowledged)
    print(f"{len(waits) / elapsed:,.0f} requests a second for {elapsed:.0f} s; {spread(waits)}")
    print(f"{len(errors)} errors; {missing} of {len(acknowledged):,} acknowledged check-ins lost")
    sys.exit(bool(errors or missing))


if __name__ == "__main__":
    main()
