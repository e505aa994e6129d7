"""The public data sets. A folder holds NAME.csv.gz and, where there are friendships, NAME-friends.csv.gz."""

import argparse
from functools import cache
from pathlib import Path

import nextplace

NEW_YORK = "foursquare-nyc"
GETNEXT = "foursquare-nyc-getnext"
SETS = (NEW_YORK, "gowalla-social", "gowalla-houston", "gowalla-ca", "gowalla-la", "brightkite")
ANYTIME_SETS = (NEW_YORK, "foursquare-us", *SETS[1:5])
PRETRAINING_SETS = (
    *SETS,
    *(f"foursquare-{name}" for name in ("us", "tokyo-sample", "kualalumpur", "jakarta")),
    *("tokyo-llmob", "yjmob-sample", "flickr-edinburgh", "flickr-toronto"),
)
"""Every kind of log but GeoLife."""


def add_data_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")


@cache
def load(folder: Path, name: str) -> "nextplace.Checkins":
    friends = folder / f"{name}-friends.csv.gz"
    return nextplace.read(folder / f"{name}.csv.gz", friends=friends if friends.exists() else None)
