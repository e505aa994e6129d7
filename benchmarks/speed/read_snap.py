"""Time the reading of a simulated file with the layout and size of SNAP's Gowalla check-ins.

The file is written to FOLDER once and kept. It is read in a fresh process, whose start-up is included.
"""

import argparse
import gzip
import sys
from pathlib import Path

from benchmarks.common.processes import in_fresh_process, timed

ROWS, USERS, PLACES = 6_442_890, 107_092, 1_280_969


def write(path: Path, rows: int) -> None:
    """Each user's rows together and newest first, at places around 2,000 towns all over the world."""
    import numpy as np
    import pandas as pd

    from nextplace.util.writing import csv_chunks, replacing

    random = np.random.default_rng(0)
    places = max(rows * PLACES // ROWS, 1)
    towns = random.uniform((-45, -180), (65, 180), (2000, 2))
    position = (towns[random.integers(len(towns), size=places)] + random.normal(0, 0.1, (places, 2))).round(
        10
    )
    position[::10_000] = 0
    user = np.sort(random.integers(max(rows * USERS // ROWS, 1), size=rows))
    seconds = random.integers(1_233_700_000, 1_287_800_000, rows)
    place = random.permutation(np.arange(rows) % places)
    columns = {
        "user": user,
        "time": pd.to_datetime(seconds[np.lexsort((-seconds, user))], unit="s", utc=True),
        "lat": position[place, 0],
        "lon": position[place, 1],
        "place": place,
    }
    chunks = csv_chunks(pd.DataFrame(columns))
    next(chunks)  # SNAP's files have no header
    with replacing(path) as file, gzip.open(file, "wb", compresslevel=1) as packed:
        packed.writelines(chunk.replace(b",", b"\t") for chunk in chunks)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=ROWS)


def run(options: argparse.Namespace) -> None:
    path = options.folder / f"simulated-{options.rows}_totalCheckins.txt.gz"
    if not path.exists():
        options.folder.mkdir(parents=True, exist_ok=True)
        in_fresh_process(write, path, options.rows)
    timed("read", sys.executable, "-c", "import nextplace, sys; nextplace.read(sys.argv[1])", path)
