"""Time the commands, as whole processes, on a real file or on a simulated log with a long tail.

A simulated log in WORK is used again. It leaves WORK/scale.model, for `latency`, `service-load` and `kills`.
With --beside, the two versions take turns at each command, each with a model of its own. Kernels are compiled
before anything is timed.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from statistics import median

from benchmarks.common.processes import NEXTPLACE, Cost, cost_of, in_fresh_process, timed
from benchmarks.common.trees import ROOT, environment_for

GOWALLA = {"--users": 107_000, "--places": 1_280_000, "--checkins": 6_400_000}
MODEL = object()
"""Stands in a command for each version's own model."""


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
    parser.add_argument("--beside", type=Path, metavar="FOLDER", help="the source tree of another version")
    parser.add_argument("--repeats", type=int, default=1, help="runs of each command, for their median")


def run(options: argparse.Namespace) -> None:
    work = options.work.resolve()
    work.mkdir(parents=True, exist_ok=True)

    source = [options.file]
    if options.file is None:
        log, friends = work / "log.parquet", work / "friends.parquet"
        sizes = [part for option, size in GOWALLA.items() for part in (option, int(size * options.share))]
        if not log.exists():
            timed("simulate", *NEXTPLACE, "simulate", "-o", log, "--friends-out", friends, *sizes)
            in_fresh_process(lengthen_tail, log, int(GOWALLA["--places"] * options.share))
        source = [log, "--friends", friends]
    versions = {work / "scale.model": dict(os.environ)}
    if options.beside:
        versions[work / "beside.model"] = environment_for(options.beside, work / "beside-libraries")
    compile_kernels(versions, work)

    def row(title: str, *command: object, new: bool = False) -> None:
        costs: dict[Path, list[Cost]] = {model: [] for model in versions}
        for model in [*versions] * options.repeats:
            if new:
                model.unlink(missing_ok=True)
            words = [model if word is MODEL else word for word in command]
            costs[model].append(cost_of(*words, env=versions[model]))
        medians = (Cost(*map(median, zip(*runs, strict=True))) for runs in costs.values())
        print(f"| {title} | {' | '.join(map(str, medians))} |", flush=True)

    if options.beside:
        print(f"| | this version | | | {options.beside} | | |")
    fit = [*NEXTPLACE, "fit", *source, "-o", MODEL]
    row("--help", *NEXTPLACE, "--help")
    row("fit --set epochs=0", *fit, "--set", "epochs=0", new=True)
    row("fit", *fit, new=True)
    row("fit, over that model", *fit)
    row("load", sys.executable, "-c", "import nextplace, sys; nextplace.load(sys.argv[1])", MODEL)
    row("predict --user", *NEXTPLACE, "predict", MODEL, "--user", options.user)
    row("predict --all", *NEXTPLACE, "predict", MODEL, "--all", "-o", work / "all.parquet")
    rate = [sys.executable, "-m", "benchmarks.speed.batch_rate"]
    rates: dict[Path, list[float]] = {model: [] for model in versions}
    for model in [*versions] * options.repeats:
        printed = subprocess.check_output([*rate, model], cwd=ROOT, env=versions[model], text=True)
        rates[model].append(float(printed.replace(",", "")))
    cells = " | | | ".join(f"{median(each):,.0f}" for each in rates.values())
    print(f"| queries a second | {cells} | | |", flush=True)
    if not options.no_backtest:
        row("evaluate", *NEXTPLACE, "evaluate", *source)


def compile_kernels(versions: dict[Path, dict[str, str]], work: Path) -> None:
    log = work / "small.csv"
    cost_of(*NEXTPLACE, "simulate", "-o", log, "--users", 20, "--places", 100, "--checkins", 1000)
    for model, environment in versions.items():
        model.unlink(missing_ok=True)
        cost_of(*NEXTPLACE, "fit", log, "-o", model, env=environment)
        cost_of(*NEXTPLACE, "predict", model, "--all", env=environment)
