"""Fit time, peak memory and training rate of MACTP and GTCI-EAGRU, each in a fresh process.

python benchmarks/neural_speed.py DATA_FOLDER [JOB ...]
"""

import argparse
import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter

JOBS = {
    "mactp": ("mactp", {}),
    "eagru": ("eagru", {}),
    "mactp-paper": ("mactp", {"preset": "paper", "max_seconds": 30}),  # long enough to measure a rate
}


def measure(file: Path, job: str) -> str:
    from nextplace.evaluation.preparation import make_split
    from nextplace.models import create

    name, settings = JOBS[job]
    training = make_split(file, name, {}).training(device="cpu")
    model, started = create(name, settings), perf_counter()
    model.fit(training)
    seconds, record = perf_counter() - started, model.record
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux counts in KiB
    rate = record.targets / record.step_seconds
    return f"{job:12} fit {seconds:4.0f} s  peak {peak_gb:.2f} GB  {rate:7,.0f} targets a second"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds foursquare-nyc.csv.gz")
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=", ".join(JOBS))
    arguments = parser.parse_args()
    for job in arguments.jobs:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            print(pool.submit(measure, arguments.folder / "foursquare-nyc.csv.gz", job).result(), flush=True)
