"""What the map shows besides predictions."""

from typing import Any

import numpy as np
import pandas as pd

from nextplace.predictor.answers import records
from nextplace.predictor.asking import about_users
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.options import PredictOptions, as_ids
from nextplace.predictor.place_lookup import PlaceLookup

SHOWN_USERS = 50
SHOWN_VISITS = 500
SHOWN_PLACES = 5000


def users(fitted: Fitted, containing: str) -> list[dict[str, Any]]:
    """The most active users whose ids contain a text."""
    ids = fitted.log.users.texts
    counts = fitted.log.by_user.lists.size[: len(ids)]
    matches = pd.Series(ids, dtype=object).str.contains(containing, case=False, regex=False).to_numpy(bool)
    found = np.flatnonzero(matches & (counts > 0))
    found = found[np.argsort(-counts[found], kind="stable")[:SHOWN_USERS]]
    return records({"user": ids[found], "checkins": counts[found]})


def history(fitted: Fitted, user: str, options: PredictOptions) -> dict[str, Any]:
    """The end of the history that such a prediction starts from, with times on the user's clock."""
    queries = about_users(fitted, as_ids(user), options).queries
    start, stop, visits = int(queries.start[0]), int(queries.stop[0]), queries.history
    shown = slice(max(start, stop - SHOWN_VISITS), stop)
    local = (visits.time[shown] + 60 * visits.offset[shown].astype(np.int64)).astype("datetime64[s]")
    columns = {
        "local_time": np.datetime_as_string(local),
        **PlaceLookup(fitted).describe(visits.place[shown]),
    }
    return {"checkins": stop - start, "visits": records(columns)}


def place(fitted: Fitted, id: str) -> dict[str, Any]:
    """All that is known of one place."""
    code = fitted.log.catalogue.ids.find(as_ids(id))
    return records(PlaceLookup(fitted).describe(code) | {"closed": fitted.log.places.closed[code] == 1})[0]


def places(fitted: Fitted, south: float, west: float, north: float, east: float) -> list[list[float]]:
    """The positions of the busiest places in a box. With no street tiles, they give the map its shape."""
    table = fitted.log.places
    inside = np.flatnonzero(
        (table.lat >= south) & (table.lat <= north) & ((table.lon - west) % 360 <= east - west)
    )
    inside = inside[np.argsort(-fitted.log.by_place.lists.size[inside], kind="stable")[:SHOWN_PLACES]]
    positions: list[list[float]] = np.column_stack([table.lat[inside], table.lon[inside]]).round(5).tolist()
    return positions
