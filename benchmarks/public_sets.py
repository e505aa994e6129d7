"""The public data sets of the ranker's benchmarks. A folder holds NAME.csv.gz and NAME-friends.csv.gz."""

import argparse
from functools import cache
from pathlib import Path

import nextplace

SETS = ("foursquare-nyc", "gowalla-social", "gowalla-houston", "gowalla-ca", "gowalla-la", "brightkite")
GETNEXT = "foursquare-nyc-getnext"


@cache
def load(folder: Path, name: str) -> nextplace.Checkins:
    friends = folder / f"{name}-friends.csv.gz"
    return nextplace.read(folder / f"{name}.csv.gz", friends=friends if friends.exists() else None)


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    made.add_argument("data", type=Path, help="the folder that holds the data sets")
    return made
