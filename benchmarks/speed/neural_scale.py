"""Peak memory of a neural model on a simulated log with over 100,000 places.

Training is cut off early, since memory does not grow with further steps.
"""

import argparse
from time import perf_counter

import nextplace
from benchmarks.common.processes import peak_gb

SIZES = {"users": 22_000, "places": 400_000, "checkins": 1_300_000}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="such as mactp or eagru")
    parser.add_argument("--seconds", type=float, default=20, help="of training")
    parser.add_argument("--share", type=float, default=1, help="of the log's size")


def run(options: argparse.Namespace) -> None:
    city = nextplace.simulate(**{name: int(size * options.share) for name, size in SIZES.items()})
    started = perf_counter()
    predictor = nextplace.fit(city, model=options.model, settings={"max_seconds": options.seconds})
    fitted, users = perf_counter(), list(city.users[:200])
    predictor.predict(users)
    rate = len(users) / (perf_counter() - fitted)
    print(f"{predictor}: fit {fitted - started:.0f} s, peak {peak_gb():.2f} GB, {rate:.0f} queries a second")
