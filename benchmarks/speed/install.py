"""Make a plain install in a new environment, and time its first fit and prediction, compiling included.

The size is that of the whole environment on disk, with pip and the compiled Python files.
"""

import argparse
import os
import tempfile
import time
import venv
from pathlib import Path

from benchmarks.common.processes import timed
from benchmarks.common.trees import ROOT


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="the log to fit on")
    parser.add_argument("--user", required=True, help="whom to predict for")


def run(options: argparse.Namespace) -> None:
    plain = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "NUMBA_"))}
    with tempfile.TemporaryDirectory() as name:
        folder, model = Path(name, "venv"), Path(name, "first.model")
        venv.create(folder, with_pip=True, symlinks=True)
        timed("pip install .", folder / "bin" / "pip", "install", "--quiet", ROOT, env=plain)
        size = sum(path.lstat().st_blocks * 512 for path in folder.rglob("*"))
        print(f"| size | {size / 1e6:.0f} MB |")

        nextplace, started = folder / "bin" / "nextplace", time.perf_counter()
        plain["NUMBA_CACHE_DIR"] = name  # or the account's own cache could serve
        timed("first fit", nextplace, "fit", options.file, "-o", model, env=plain)
        timed("first prediction", nextplace, "predict", model, "--user", options.user, env=plain)
        print(f"| from the install to the first prediction | {time.perf_counter() - started:.1f} s |")
