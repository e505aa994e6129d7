"""Time the commands, as whole processes, on a real file or on a simulated log with a long tail.

A simulated log in WORK is used again. It leaves WORK/scale.model, for `latency`, `service-load` and `kills`.
"""

import argparse
import sys
from pathlib import Path

from benchmarks.common.processes import NEXTPLACE, in_fresh_process, timed

GOWALLA = {"--users": 107_000, "--places": 1_280_000, "--checkins": 6_400_000}


def lengthen_tail(log: Path, places: int) -> None:
    """Merge the busiest users in threes and the busiest places in twelves, and add places visited once."""
    import numpy as np
    import pandas as pd

    rows = pd.read_parquet(log)
    once = np.random.default_rng(0).choice(len(rows), places - rows.place.nunique(), replace=False)
    rows.loc[once, "place"] = [f"once{row}" for row in once]
    for column, merged in (("user", 3), ("place", 12)):
        busiest = rows[column].value_counts().index[: 3 * merged]
        for first in range(3):
            rows.loc[rows[column].isin(busiest[first::3]), column] = busiest[first]
        counts = rows[column].value_counts()
        print(
            f"{(counts > 0).sum():,} {column}s, the busiest {counts.index[0]} with {counts.iloc[0]:,}",
            flush=True,
        )
    rows.to_parquet(log)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("work", type=Path, help="a scratch folder")
    parser.add_argument("--file", type=Path, help="a real log, in place of the simulated one")
    parser.add_argument("--share", type=float, default=1, help="of Gowalla's size, for the simulated log")
    parser.add_argument("--user", default="u1", help="whom to predict for")
    parser.add_argument("--no-backtest", action="store_true")


def run(options: argparse.Namespace) -> None:
    work, model = options.work, options.work / "scale.model"
    work.mkdir(parents=True, exist_ok=True)

    source = [options.file]
    if options.file is None:
        log, friends = work / "log.parquet", work / "friends.parquet"
        sizes = [part for option, size in GOWALLA.items() for part in (option, int(size * options.share))]
        if not log.exists():
            timed("simulate", *NEXTPLACE, "simulate", "-o", log, "--friends-out", friends, *sizes)
            in_fresh_process(lengthen_tail, log, int(GOWALLA["--places"] * options.share))
        source = [log, "--friends", friends]
    timed("--help", *NEXTPLACE, "--help")
    timed("fit --set epochs=0", *NEXTPLACE, "fit", *source, "-o", model, "--set", "epochs=0")
    timed("fit", *NEXTPLACE, "fit", *source, "-o", model)
    timed("load", sys.executable, "-c", "import nextplace, sys; nextplace.load(sys.argv[1])", model)
    timed("predict --user", *NEXTPLACE, "predict", model, "--user", options.user)
    timed("predict --all", *NEXTPLACE, "predict", model, "--all", "-o", work / "all.parquet")
    if not options.no_backtest:
        timed("evaluate", *NEXTPLACE, "evaluate", *source)
