"""Where each user lives: in the cell of a coarse grid in which they check in most."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from nextplace.data.checkins import Checkins
from nextplace.data.digest import hashed_ids
from nextplace.predictor.removals import Hashes
from nextplace.util.arrays import UNKNOWN, Floats, Ints

CELLS_A_DEGREE = 4
_MILLIONTHS = 1e6  # whole numbers add up alike in any order
_SUMS = ("rows", "lat", "lon")


class Trips(NamedTuple):
    """Check-ins outside their user's home cell."""

    user: Ints  # a position in `Homes`
    cell: Ints
    checkins: Ints


class Homes(NamedTuple):
    user: Hashes  # sorted
    checkins: Ints  # anywhere
    cell: Ints  # UNKNOWN for a user with no position
    lat: Floats  # the mean of their check-ins in that cell, or NaN
    lon: Floats
    trips: Trips


def tally(checkins: Checkins) -> Any:
    """For each user and cell, the check-ins and the sums of their coordinates."""
    lat, lon = np.nan_to_num([checkins.places.lat, checkins.places.lon])
    north, east = ((axis * CELLS_A_DEGREE).astype(np.int32) for axis in (lat + 90, lon + 180))
    cell, place = np.where(np.isnan(checkins.places.lat), UNKNOWN, north << 16 | east), checkins.place_code
    columns = {
        "user": hashed_ids(checkins.users)[checkins.user_code],
        "cell": cell[place],
        "rows": np.ones(len(place), np.int64),
        "lat": (lat * _MILLIONTHS).astype(np.int64)[place],
        "lon": (lon * _MILLIONTHS).astype(np.int64)[place],
    }
    return added([pa.table(columns)])


def added(tallies: list[Any]) -> Any:
    sums = (
        pa.concat_tables(tallies)
        .group_by(["user", "cell"], use_threads=False)
        .aggregate([(name, "sum") for name in _SUMS])
    )
    return sums.rename_columns([name.removesuffix("_sum") for name in sums.column_names])


def homes_in(tallied: Any) -> Homes:
    user, cell, rows, lat, lon = (np.asarray(tallied[name]) for name in ("user", "cell", *_SUMS))
    order = np.lexsort((cell, -rows, cell == UNKNOWN, user))
    users, starts = np.unique(user[order], return_index=True)
    home = order[starts]
    scale = np.where(cell[home] == UNKNOWN, np.nan, rows[home] * _MILLIONTHS)
    away = np.delete(order, starts)
    trips = Trips(np.searchsorted(users, user[away]), cell[away], rows[away])
    checkins = np.add.reduceat(rows[order], starts)
    return Homes(users, checkins, cell[home], lat[home] / scale, lon[home] / scale, trips)
