"""What the map shows besides the answers of the question routes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextplace.data.places import CATEGORY, NAME
from nextplace.log import NO_TIME, Log
from nextplace.log.stamps import ROW_MASK, stamps
from nextplace.models import forecaster
from nextplace.models.footfall import Footfall
from nextplace.models.forecasts import Forecaster
from nextplace.predictor.answers import records
from nextplace.predictor.asking import about_users
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.options import PredictOptions, as_ids
from nextplace.predictor.place_choice import PlaceChoice
from nextplace.predictor.place_lookup import PlaceLookup
from nextplace.predictor.question_times import GivenTimes
from nextplace.server.search import BEGINS, CONTAINS, IDENTICAL, best, closeness
from nextplace.util.arrays import Bools, Floats, Ints
from nextplace.util.units import DAY, HOUR, MINUTE

SHOWN_MATCHES = 50
SHOWN_VISITS = 500
SHOWN_PLACES = 5000
SHOWN_EACH_HOUR = 60
BUSY_PLACES, SAMPLED_PLACES = 2000, 8000
"""A city's total is worked out from the places that were busiest lately, and an even sample of the rest."""
RECENT_ROWS = 200_000


class Box(NamedTuple):
    """In degrees. It may cross the date line, with `east` above 180."""

    south: float
    west: float
    north: float
    east: float

    def holds(self, lat: Floats, lon: Floats) -> Bools:
        inside: Bools = (lat >= self.south) & (lat <= self.north)
        inside[inside] = (lon[inside] - self.west) % 360 <= self.east - self.west
        return inside


def overview(fitted: Fitted) -> dict[str, Any]:
    """Which questions the model answers, the local time of the log's end, and its revision."""
    log, end = fitted.log, None
    if len(log):
        last = _rows_before(log, log.end + 1)[-1:] & ROW_MASK
        end = str(_on_clock(np.array([log.end]), log.offset[last])[0])
    revision = f"{fitted.weights_id}-{len(fitted.removals)}"
    return {"forecasts": isinstance(fitted.model, Forecaster), "end": end, "revision": revision}


def users(fitted: Fitted, containing: str) -> list[dict[str, Any]]:
    """The users whose ids match a text best, and among those the most active."""
    ids = fitted.log.users.texts
    counts = fitted.log.by_user.lists.size[: len(ids)]
    found = best(closeness(ids, containing) * (counts > 0), counts, SHOWN_MATCHES)
    return records({"user": ids[found], "checkins": counts[found]})


def history(fitted: Fitted, user: str, options: PredictOptions) -> dict[str, Any]:
    """The end of the history that such a prediction starts from, with times on the user's clock."""
    queries = about_users(fitted, as_ids(user), options).queries
    start, stop, visits = int(queries.start[0]), int(queries.stop[0]), queries.history
    shown = slice(max(start, stop - SHOWN_VISITS), stop)
    columns = {
        "local_time": _on_clock(visits.time[shown], visits.offset[shown]),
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
    inside = Box(south, west, north, east).holds(table.lat, table.lon)
    found = best(inside.view(np.int8), fitted.log.by_place.lists.size, SHOWN_PLACES)
    positions: list[list[float]] = np.column_stack([table.lat[found], table.lon[found]]).round(5).tolist()
    return positions


def matching_places(fitted: Fitted, containing: str, box: Box | None) -> list[dict[str, Any]]:
    """The places that match a text best, and among those the busiest."""
    table, counts = fitted.log.places, fitted.log.by_place.lists.size
    level = _place_closeness(fitted, containing) if containing else np.ones(len(table), np.int8)
    if box is not None:
        level *= box.holds(table.lat, table.lon)
    found = best(level, counts, SHOWN_MATCHES)
    return records(PlaceLookup(fitted).describe(found) | {"checkins": counts[found]})


def city(fitted: Fitted, as_of: GivenTimes, box: Box | None) -> dict[str, Any]:
    """The sum of the places' footfall in each of the next 24 hours, and the busiest places of each hour."""
    forecaster(fitted.model, fitted.name)
    log = fitted.log
    codes, now, notices = PlaceChoice().find(fitted, as_of)
    if box is not None:
        codes = codes[box.holds(log.places.lat, log.places.lon)[codes]]
    if not len(codes):
        return {"hours": [], "places": [], "notices": notices or ["No open place lies in this area."]}

    now = log.end + 1 if now == NO_TIME else now
    chosen, weight = _sample(log, codes, now)
    counts = Footfall(log, now, DAY, HOUR).of(chosen)
    busiest = counts.visits.sum(axis=1).argmax()
    hours = {
        "start": _on_clock(counts.start[busiest], counts.offset[busiest, None]),
        "visits": weight @ counts.visits,
    }
    shown = np.unique(np.argsort(-counts.visits, axis=0)[:SHOWN_EACH_HOUR])
    columns = PlaceLookup(fitted).describe(chosen[shown]) | {"visits": counts.visits[shown].round(4)}
    if len(chosen) < len(codes):
        notices.append(f"The totals are estimated from {len(chosen):,} of {len(codes):,} places.")
    return {"hours": records(hours), "places": records(columns), "notices": notices}


def _place_closeness(fitted: Fitted, typed: str) -> Ints:
    """An id counts for least unless it is typed whole, since a long one holds many a short word."""
    table, by_id = fitted.log.places, closeness(fitted.log.places.ids, typed)
    level = np.where(by_id == IDENTICAL, np.int8(IDENTICAL + 2), by_id >= BEGINS)
    by_word = np.zeros(len(table), np.int8)
    if fitted.facts[CATEGORY]:
        by_word = np.append(closeness(table.categories, typed), np.int8(0))[table.category].clip(0, CONTAINS)
    if fitted.facts[NAME]:
        by_word = np.maximum(by_word, closeness(table.name, typed))
    closest: Ints = np.maximum(level, by_word + (by_word > 0))
    return closest


def _sample(log: Log, places: Ints, now: int) -> tuple[Ints, Floats]:
    """Some of these places, and how many each stands for."""
    lately = log.visits(_rows_before(log, now)[-RECENT_ROWS:] & ROW_MASK).place
    visits = np.bincount(lately, minlength=len(log.places))[places]
    busy, rest = np.split(places[np.argsort(-visits, kind="stable")], [BUSY_PLACES])
    size = min(len(rest), SAMPLED_PLACES)
    stride = len(rest) / max(size, 1)
    sampled = rest[((np.arange(size) + 0.5) * stride).astype(np.int64)]
    return np.concatenate([busy, sampled]), np.repeat([1, stride], [len(busy), size])


def _rows_before(log: Log, time: int) -> Ints:
    return log.timeline[0][: np.searchsorted(log.timeline[0], stamps(time))]


def _on_clock(time: Ints, offset: Ints) -> NDArray[np.str_]:
    return np.datetime_as_string((time + MINUTE * offset.astype(np.int64)).astype("datetime64[s]"))
