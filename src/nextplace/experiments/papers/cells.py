"""One fit and its answers, kept so that an interrupted run resumes. It holds ranks, and no ids."""

import hashlib
import json
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from nextplace.data.checkins import Checkins
from nextplace.evaluation.backtest import answer, backtest
from nextplace.evaluation.split import Split
from nextplace.models import create
from nextplace.models.contract import Settings
from nextplace.util.arrays import Ints
from nextplace.util.writing import replacing


class Cell(NamedTuple):
    model: str
    settings: dict[str, Any]  # all of them, so that a changed default is another cell
    seed: int
    device: str


class Answers(NamedTuple):
    rank: Ints  # of the true place, among the protocol's candidates
    open_rank: Ints  # among all places
    fit_seconds: float


def run(split: Split, cell: Cell) -> Answers:
    model = create(cell.model, cell.settings)
    outcome = backtest(model, split, split.training(cell.seed, cell.device))
    everywhere = outcome if split.candidates is None else answer(model, replace(split, candidates=None))
    return Answers(outcome.rank, everywhere.rank, outcome.fit_seconds or 0.0)


def digest_of(checkins: Checkins) -> str:
    """Changes with anything in a log that a model could read."""
    places, digest = checkins.places, hashlib.sha256()
    ids = (pd.util.hash_array(texts, categorize=False) for texts in (checkins.users, places.ids))
    rows = (checkins.user_code, checkins.place_code, checkins.time, checkins.offset, checkins.friends)
    for array in (*rows, *ids, places.lat, places.lon, places.category, places.listed, places.since):
        digest.update(np.ascontiguousarray(array).tobytes())
    return digest.hexdigest()


def key_of(data: str, protocol: str, rules: Settings, cell: Cell) -> str:
    job = [version("nextplace"), data, protocol, rules.model_dump(), cell.model, cell.settings, cell.seed]
    text = json.dumps(json.loads(json.dumps(job), parse_int=float), sort_keys=True)  # 48 and 48.0 are one job
    return f"{cell.model}-{hashlib.sha256(text.encode()).hexdigest()[:20]}"


class Shelf:
    """Finished cells by key: in a folder, or without one in memory alone."""

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._held = folder, dict[str, Answers]()
        if folder:
            folder.mkdir(parents=True, exist_ok=True)

    def get(self, key: str) -> Answers | None:
        if key in self._held or self._folder is None:
            return self._held.get(key)
        try:
            with (self._folder / f"{key}.npz").open("rb") as file, np.load(file) as kept:
                return Answers(kept["rank"], kept["open_rank"], float(kept["fit_seconds"]))
        except (FileNotFoundError, BadZipFile, EOFError, KeyError, ValueError):
            return None

    def put(self, key: str, answers: Answers) -> None:
        self._held[key] = answers
        if self._folder:
            with replacing(self._folder / f"{key}.npz") as file:
                np.savez_compressed(file, **answers._asdict())
