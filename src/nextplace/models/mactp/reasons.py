"""MACTP's attention in words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nextplace.log import Visits
from nextplace.models.neural import Batch
from nextplace.util.arrays import UNKNOWN, Ints, Texts

NAMED_FRIENDS = 2
LEAST_WEIGHT, SINGLED_OUT = 0.2, 3
"""A friend is named only with that much of the attention, and this many times the others' mean."""


class Trip(NamedTuple):
    weight: float
    day: str
    places: list[int]


def trips_of(batch: Batch, target: int, weights: Sequence[float], history: Visits) -> list[Trip]:
    """A target's earlier segments, the most attended first, and then its current one."""
    window, seen = int(batch.window[target]), int(batch.last[target]) + 1
    firsts = np.unique(batch.session_start[window, :seen].cpu())
    trips = []
    for first, visits in zip(firsts, np.split(batch.visits[window, :seen], firsts[1:]), strict=True):
        day = np.datetime64(int(batch.clock.seconds[window, first]) // 86400, "D")
        trips.append(Trip(weights[first], str(day), history.place[visits].tolist()))
    return [*sorted(trips[:-1], reverse=True), trips[-1]]


def trip_reason(place: int, trips: Sequence[Trip], names: Sequence[str]) -> str:
    *earlier, current = trips
    for trip in earlier:
        if place in trip.places:
            return f"came here on the trip of {trip.day} ({trip.weight:.0%} of attention)"
    if place in current.places:
        return "came here on this trip"
    after = f"expected after {names[current.places[-1]]}"
    if not earlier:
        return after
    return f"{after}, given the trip of {earlier[0].day} ({earlier[0].weight:.0%} of attention)"


def friends_reason(codes: Ints, weights: Sequence[float], ids: Texts) -> str:
    friends = [
        (weight, code) for weight, code in zip(weights, codes.tolist(), strict=True) if code != UNKNOWN
    ]
    named = [
        f"{ids[code]} ({weight:.0%})"
        for weight, code in sorted(friends, reverse=True)[:NAMED_FRIENDS]
        if weight >= LEAST_WEIGHT and weight * (len(friends) - 1) > SINGLED_OUT * max(1 - weight, 0)
    ]
    return f"; friends attended to: {', '.join(named)}" if named else ""
