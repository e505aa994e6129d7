"""Time the commands, as whole processes, on a real file or on a simulated log with a long tail.

python benchmarks/scale.py WORK --file FILE
python benchmarks/scale.py WORK --share 1      # Gowalla's size; 0.1 is a tenth of it

A simulated log in WORK is used again. It leaves WORK/scale.model, for latency.py and service_load.py.
"""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

GOWALLA = {"--users": 107_000, "--places": 1_280_000, "--checkins": 6_400_000}
COMMAND = Path(sys.executable).with_name("nextplace")


def timed(title: str, *arguments: object) -> None:
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, arguments)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{title} failed")
    wall, cpu, gigabytes = (
        time.perf_counter() - started,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss * 1024 / 1e9,
    )
    print(f"| {title} | {wall:.2f} s | {cpu:.1f} CPU s | {gigabytes:.2f} GB |", flush=True)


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path, help="a scratch folder")
    parser.add_argument("--file", type=Path)
    parser.add_argument("--share", type=float, default=1)
    parser.add_argument("--user", default="u1", help="whom to predict for")
    parser.add_argument("--no-backtest", action="store_true")
    options = parser.parse_args()
    work, model = options.work, options.work / "scale.model"
    work.mkdir(parents=True, exist_ok=True)

    source = [options.file]
    if options.file is None:
        log, friends = work / "log.parquet", work / "friends.parquet"
        sizes = [part for option, size in GOWALLA.items() for part in (option, int(size * options.share))]
        if not log.exists():
            timed("simulate", COMMAND, "simulate", "-o", log, "--friends-out", friends, *sizes)
            with ProcessPoolExecutor(1) as apart:  # so that its memory is not counted below
                apart.submit(lengthen_tail, log, int(GOWALLA["--places"] * options.share)).result()
        source = [log, "--friends", friends]
    timed("--help", COMMAND, "--help")
    timed("fit --set epochs=0", COMMAND, "fit", *source, "-o", model, "--set", "epochs=0")
    timed("fit", COMMAND, "fit", *source, "-o", model)
    timed("load", sys.executable, "-c", "import nextplace, sys; nextplace.load(sys.argv[1])", model)
    timed("predict --user", COMMAND, "predict", model, "--user", options.user)
    timed("predict --all", COMMAND, "predict", model, "--all", "-o", work / "all.parquet")
    if not options.no_backtest:
        timed("evaluate", COMMAND, "evaluate", *source)


if __name__ == "__main__":
    main()
