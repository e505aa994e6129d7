"""One fit and its answers, kept so that an interrupted run resumes. It holds ranks, and no ids."""

import json
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from nextplace.data.digest import digest
from nextplace.evaluation.backtest import answer, backtest
from nextplace.evaluation.split import Split
from nextplace.models import create
from nextplace.models.contract import Settings
from nextplace.util.arrays import Ints
from nextplace.util.writing import replacing


class PaperFit(NamedTuple):
    model: str
    settings: dict[str, Any]  # all of them, so that a changed default is another fit
    seed: int
    device: str


class FitRanks(NamedTuple):
    rank: Ints  # of the true place, among the protocol's candidates
    open_rank: Ints  # among all places
    fit_seconds: float


def run(split: Split, fit: PaperFit) -> FitRanks:
    model = create(fit.model, fit.settings)
    outcome = backtest(model, split, split.training(fit.seed, fit.device))
    everywhere = outcome if split.candidates is None else answer(model, replace(split, candidates=None))
    return FitRanks(outcome.rank, everywhere.rank, outcome.fit_seconds or 0.0)


def key_of(data: str, protocol: str, rules: Settings, seed: int, fit: PaperFit) -> str:
    """`seed` is the protocol's, which draws the candidates."""
    job = [version("nextplace"), data, protocol, rules.model_dump(), seed, fit.model, fit.settings, fit.seed]
    text = json.dumps(json.loads(json.dumps(job), parse_int=float), sort_keys=True)  # 48 and 48.0 are one job
    return f"{fit.model}-{digest(text)[:20]}"


class FitCache:
    """Finished fits by key: in a folder, or without one in memory alone."""

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._held = folder, dict[str, FitRanks]()
        if folder:
            folder.mkdir(parents=True, exist_ok=True)

    def get(self, key: str) -> FitRanks | None:
        if key in self._held or self._folder is None:
            return self._held.get(key)
        try:
            with (self._folder / f"{key}.npz").open("rb") as file, np.load(file) as kept:
                return FitRanks(kept["rank"], kept["open_rank"], float(kept["fit_seconds"]))
        except (FileNotFoundError, BadZipFile, EOFError, KeyError, ValueError):
            return None

    def put(self, key: str, answers: FitRanks) -> None:
        self._held[key] = answers
        if self._folder:
            with replacing(self._folder / f"{key}.npz") as file:
                np.savez_compressed(file, **answers._asdict())
