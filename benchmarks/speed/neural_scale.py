"""Peak memory and queries a CPU second of a neural model, on a simulated log with over 100,000 places.

Training is cut off early, since neither depends on further steps. The queries are `predict` for 2,000 users,
after one call to warm up. Set OMP_NUM_THREADS=1 to measure one thread.
"""

import argparse
from time import process_time

import nextplace
from benchmarks.common.processes import peak_gb

SIZES = {"users": 22_000, "places": 400_000, "checkins": 1_300_000}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", help="such as mactp or eagru; the peak is that of all so far")
    parser.add_argument("--seconds", type=float, default=20, help="of training")
    parser.add_argument("--share", type=float, default=1, help="of the log's size")
    parser.add_argument("--queries", type=int, default=2000)


def run(options: argparse.Namespace) -> None:
    city = nextplace.simulate(**{name: int(size * options.share) for name, size in SIZES.items()})
    users = list(city.users[: options.queries])
    for model in options.models:
        started = process_time()
        predictor = nextplace.fit(city, model=model, settings={"max_seconds": options.seconds})
        fit = process_time() - started
        predictor.predict(city.users[-1])
        started = process_time()
        predictor.predict(users)
        rate = len(users) / (process_time() - started)
        print(
            f"{predictor}: fit {fit:.0f} s, peak {peak_gb():.2f} GB, {rate:.0f} queries a second", flush=True
        )
