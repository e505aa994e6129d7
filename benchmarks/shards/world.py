"""A simulated log of many cities with travellers, written a city at a time."""

from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd

import nextplace
from nextplace.data.simulation import CENTRE

CITY_SIZES = (1_200_000, 100_000, 400_000, 50_000, 200_000, 50_000, 400_000, 100_000)
CHECKINS_A_USER, CHECKINS_A_PLACE = 60, 5
TRAVELLING = 0.03
"""The share of a city's check-ins that are by people from other cities, each of whom stays a week."""
GRID_DEGREES, GRID_WIDTH = 1.5, 40
LAST_WEEK = pd.Timestamp("2025-12-29", tz="UTC")
WEEK = pd.Timedelta("7D")


def city_sizes(checkins: int) -> list[int]:
    sizes, usual = [], cycle(CITY_SIZES)
    while left := checkins - sum(sizes):
        sizes.append(min(next(usual), max(checkins // 4, 1), left))
    return sizes


def write_world(folder: Path, checkins: int) -> None:
    sizes = np.array(city_sizes(checkins))
    users = np.maximum(sizes // CHECKINS_A_USER, 1)
    for city, size in enumerate(sizes.tolist()):
        random, prefix = np.random.default_rng(city), f"c{city}"
        log = nextplace.simulate(int(users[city]), max(size // CHECKINS_A_PLACE, 20), size, seed=city)
        rows = log.to_frame().drop(columns="utc_offset_minutes")
        rows["time"] += (LAST_WEEK - rows.time.quantile(0.999)) // WEEK * WEEK
        north, east = divmod(city, GRID_WIDTH)
        rows["lat"] -= GRID_DEGREES * (north % GRID_WIDTH)
        rows["lon"] += GRID_DEGREES * east - CENTRE[1]
        rows["user"], rows["place"] = prefix + rows.user, prefix + rows.place

        stay = pd.factorize(log.user_code.astype(np.int64) << 32 | log.time // int(WEEK.total_seconds()))[0]
        away = (random.random(stay.max() + 1) < TRAVELLING)[stay]
        home = random.choice(len(sizes), stay.max() + 1, p=users / users.sum())
        visitor = random.integers(users[home])
        rows.loc[away, "user"] = [f"c{home[each]}u{visitor[each]}" for each in stay[away]]

        rows.to_parquet(folder / f"visits-{city:04}.parquet")
        friends = pd.DataFrame(prefix + log.users[log.friends], columns=["user", "friend"])
        friends.to_parquet(folder / f"friends-{city:04}.parquet")
