"""Time `nextplace simulate`, as a whole process, with 100 check-ins a user and 10 a place."""

import argparse
import tempfile

from benchmarks.common.processes import NEXTPLACE, timed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--checkins", type=int, default=10_000_000)


def run(options: argparse.Namespace) -> None:
    rows = options.checkins
    sizes = ["--users", rows // 100, "--places", rows // 10, "--checkins", rows]
    with tempfile.TemporaryDirectory() as folder:
        for kind in ("parquet", "csv"):
            timed(f"simulate to {kind}", *NEXTPLACE, "simulate", "-o", f"city.{kind}", *sizes, cwd=folder)
