"""Fit time, peak memory and training rate of MACTP and GTCI-EAGRU, each in a fresh process."""

import argparse
from pathlib import Path
from time import perf_counter

from benchmarks.common.processes import in_fresh_process, peak_gb
from benchmarks.common.public_sets import NEW_YORK, add_data_argument, load

JOBS = {
    "mactp": ("mactp", {}),
    "eagru": ("eagru", {}),
    "mactp-paper": ("mactp", {"preset": "paper", "max_seconds": 30}),  # long enough to measure a rate
}


def measure(folder: Path, job: str) -> str:
    from nextplace.evaluation.preparation import make_split
    from nextplace.models import create

    name, settings = JOBS[job]
    training = make_split(load(folder, NEW_YORK), name, {}).training(device="cpu")
    model, started = create(name, settings), perf_counter()
    model.fit(training)
    seconds, record = perf_counter() - started, model.record
    rate = record.targets / record.step_seconds
    return f"{job:12} fit {seconds:4.0f} s  peak {peak_gb():.2f} GB  {rate:7,.0f} targets a second"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_argument(parser)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=", ".join(JOBS))


def run(options: argparse.Namespace) -> None:
    for job in options.jobs:
        print(in_fresh_process(measure, options.data, job), flush=True)
