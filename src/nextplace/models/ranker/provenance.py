"""Coarse facts about the logs that a scorer was pretrained on, which tell a backtest if it saw the test.

They lie in the metadata of the scorer's file: each log's period, its rows in each month, the
one-degree cells in which many people checked in, and its UTC offsets.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors import safe_open

from nextplace.data.checkins import Checkins
from nextplace.models.ranker.fitting import RankerSettings
from nextplace.models.ranker.weights import load_scorer
from nextplace.util.arrays import UNKNOWN, Bools, Ints
from nextplace.util.units import DAY

LEAST_USERS = 3
"""A cell or an offset with fewer is left out, so that the facts say nothing of one person."""
LEAST_SHARE = 0.03
"""Of the test rows. A few travellers do not make two logs the same."""
_KEY = "sets"


def metadata(logs: Mapping[str, Checkins]) -> dict[str, str]:
    def shared(log: Checkins, keys: Ints) -> list[int]:
        users = pd.Series(log.user_code).groupby(keys).nunique()
        return [int(key) for key in users.index[users >= LEAST_USERS] if key != UNKNOWN]

    facts = {
        name: {
            "first_day": int(log.time[0] // DAY),
            "until": int(log.time[-1]) + 1,
            "rows": np.bincount(_months(log.time, int(log.time[0] // DAY))).tolist(),
            "stays": bool((log.duration > 0).any()),
            "cells": shared(log, _cells(log)),
            "offsets": shared(log, log.offset),
        }
        for name, log in logs.items()
    }
    return {_KEY: json.dumps(facts, separators=(",", ":"))}


def overlapping_sets(settings: RankerSettings, test: Checkins) -> list[str]:
    """The pretraining sets that these rows match in both period and region."""
    if settings.scorer_file is None or not len(test):
        return []
    sets = _pretraining_sets(settings.scorer_file)
    return [name for name, facts in sets.items() if _most_shared(facts, test) >= LEAST_SHARE * len(test)]


def _most_shared(facts: Mapping[str, Any], test: Checkins) -> int:
    """How many rows a set and the test could have in common. A small set cannot hold a large test."""
    months = _months(test.time[_matches(facts, test)], facts["first_day"])
    return int(np.minimum(np.bincount(months, minlength=len(facts["rows"])), facts["rows"]).sum())


def _months(time: Ints, first_day: int) -> Ints:
    return (time // DAY - first_day) // 30


def _pretraining_sets(path: Path) -> dict[str, Any]:
    load_scorer(path)  # for its message, if this is no scorer
    with safe_open(path, "numpy") as file:
        return dict(json.loads((file.metadata() or {}).get(_KEY, "{}")))


def _matches(facts: Mapping[str, Any], test: Checkins) -> Bools:
    """Where either side has no position, the UTC offset stands for the region. A stay is no check-in."""
    cells = _cells(test)
    by_cell = (cells != UNKNOWN) & bool(facts["cells"])
    in_region = np.where(by_cell, np.isin(cells, facts["cells"]), np.isin(test.offset, facts["offsets"]))
    matched: Bools = in_region & (test.time >= facts["first_day"] * DAY) & (test.time < facts["until"])
    return matched if facts["stays"] else matched & (test.duration <= 0)


def _cells(log: Checkins) -> Ints:
    cell = np.floor(log.places.lat + 90) * 360 + np.floor(log.places.lon + 180)
    by_place: Ints = np.nan_to_num(cell, nan=UNKNOWN).astype(np.int32)
    return by_place[log.place_code]
