"""Find the stays in GeoLife's raw fixes with nextplace and with trackintel, and compare them.

trackintel is installed from PyPI into WORK/venv. It gets the same thresholds, 100 m and 10 minutes, and no
limit on a silence. Two stays agree if ours is timed during theirs and lies within 200 m of it.
Both sides start from a table in memory, run on one thread and are timed in CPU seconds. trackintel's time
is for the stays alone. Ours is for all of `read`, with time zones and places, once its kernels are loaded.
"""

import argparse
import os
import subprocess
import time
import venv
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

import nextplace
from benchmarks.common.public_sets import add_data_argument
from nextplace.data.geography import haversine_km
from nextplace.data.pending import Pending
from nextplace.readers.gps.stays import LEFT_KM, STAY_SECONDS, find_stays

TRACKINTEL = "trackintel==1.4.2"


def their_stays(fixes: Path, work: Path) -> tuple[pd.DataFrame, float]:
    python = work / "venv" / "bin" / "python"
    if not python.exists():
        venv.create(work / "venv", with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", TRACKINTEL], check=True)
    command = [python, Path(__file__).with_name("trackintel_stays.py"), fixes, work / "stays.csv"]
    seconds = subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"})
    return pd.read_csv(work / "stays.csv"), float(seconds)


def our_stays(fixes: pd.DataFrame) -> pd.DataFrame:
    """The stays at their own centres, before they join places."""
    rows = {role: fixes[role].to_numpy() for role in ("time", "lat", "lon")}
    rows |= {"user": pa.array(fixes.uid.astype(str)), "utc_offset_minutes": np.zeros(len(fixes))}
    stays = find_stays(Pending.empty(), rows)[0]
    user = fixes.uid.to_numpy()[stays.fix]
    return pd.DataFrame({"user": user, "time": stays.time, "lat": stays.lat, "lon": stays.lon})


def verdict(stay: tuple, ours: pd.DataFrame, fixes: pd.DataFrame) -> tuple[str, list[int]]:
    """What we made of one of trackintel's stays, and which of ours agree with it."""
    earlier = ours[(ours.user == stay.user) & (ours.time <= stay.end)]
    near = haversine_km(stay.lat, stay.lon, earlier.lat, earlier.lon) <= LEFT_KM
    if agreeing := earlier.index[near & (earlier.time > stay.start)].tolist():
        return "Found by both", agreeing
    if near.any() and near.iloc[-1]:
        return "trackintel only: part of a stay that we had already found there", []
    seen = fixes.time[(fixes.uid == stay.user) & (fixes.time < stay.end)].max() - stay.start
    if seen < STAY_SECONDS:
        return "trackintel only: a silence that we take for travel", []
    return "trackintel only: other", []


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_argument(parser)
    parser.add_argument("work", type=Path, help="a folder for trackintel's environment")


def run(options: argparse.Namespace) -> None:
    path = options.data / "geolife-gps.csv.gz"
    theirs, their_seconds = their_stays(path, options.work)
    rows = pd.read_csv(path)
    rows["datetime"] = pd.to_datetime(rows.datetime, utc=True)
    nextplace.read(rows[:20_000])
    started = time.process_time()
    nextplace.read(rows)
    our_seconds = time.process_time() - started

    fixes = rows.assign(time=rows.datetime.dt.as_unit("s").astype("int64"), lon=rows.lng)
    fixes = fixes.sort_values("time", kind="stable")
    ours = our_stays(fixes)
    verdicts, agreeing = zip(*(verdict(stay, ours, fixes) for stay in theirs.itertuples()), strict=True)
    print(f"{len(fixes):,} fixes. nextplace finds {len(ours)} stays, and trackintel {len(theirs)}.\n")
    for name, count in pd.Series(verdicts).value_counts().items():
        print(f"| {name} | {count} |")
    print(f"| nextplace only | {len(ours) - len(set().union(*agreeing))} |")
    ratio = their_seconds / our_seconds
    print(f"\nCPU seconds: {our_seconds:.2f} against {their_seconds:.2f}, {ratio:.0f} times less.")
