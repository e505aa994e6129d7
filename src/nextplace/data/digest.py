"""Digests, by which stored work knows the data that it was made from."""

import hashlib
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nextplace.data.checkins import Checkins
from nextplace.util.arrays import UNKNOWN, Texts


def log_digest(checkins: Checkins, *more: NDArray[Any] | str) -> str:
    """Changes with anything in a log that a model could read, and with whatever else is given."""
    places, durations = checkins.places, checkins.duration
    rows = (checkins.user_code, checkins.place_code, checkins.time, checkins.offset, checkins.friends)
    ids = (hashed_ids(checkins.users), hashed_ids(places.ids))
    facts = (places.lat, places.lon, places.category, places.listed, places.since)
    stays = [durations] if (durations != UNKNOWN).any() else []
    return digest(*rows, *ids, *facts, *stays, *more)


def digest(*parts: NDArray[Any] | str) -> str:
    """The SHA-256 of texts and numeric arrays, end to end."""
    state = hashlib.sha256()
    for part in parts:
        state.update(part.encode() if isinstance(part, str) else np.ascontiguousarray(part).tobytes())
    return state.hexdigest()


def hashed_ids(ids: Texts) -> NDArray[np.uint64]:
    return pd.util.hash_array(ids, categorize=False)
