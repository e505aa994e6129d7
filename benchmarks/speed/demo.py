"""Time `nextplace demo`, as a whole process: first with an empty cache of kernels, then again."""

import argparse
import os
import tempfile

from benchmarks.common.processes import NEXTPLACE, timed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for title in ("demo, first run", "demo, second run"):
            timed(title, *NEXTPLACE, "demo", cwd=folder, env=os.environ | {"NUMBA_CACHE_DIR": folder})
