"""Backtest a class of the caller's own, which sees their ids and nothing from the future.

class Mine:
    def fit(self, checkins): ...      # optional: the training part, as a table
    def observe(self, checkins): ...  # optional: everyone's later check-ins, as each becomes known
    def predict(self, question): ...  # place ids, best first, or {place id: probability}
"""

import inspect
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from functools import cached_property
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from nextplace.errors import NextplaceError
from nextplace.evaluation.lists import Scorer
from nextplace.evaluation.outcome import Outcome
from nextplace.evaluation.split import Split
from nextplace.log.stamps import stamps
from nextplace.readers import as_id
from nextplace.util.arrays import UNKNOWN, Ints, Texts, grouped
from nextplace.util.progress import progress

BATCH = 256


@dataclass(frozen=True, eq=False)
class Question:
    """Where does this user go next? It holds copies, with no way back to the rest of the log."""

    user: str
    places: list[str]  # where the user has been, oldest first
    at: datetime | None  # the target's time on the user's last known clock, if the task gives it
    candidates: list[str] | None  # the only places that count, under a protocol that samples them
    _columns: dict[str, Any] = field(repr=False)

    @cached_property
    def history(self) -> pd.DataFrame:
        """The user's check-ins so far, oldest first, with the columns that `fit` gets."""
        return _table(self._columns)


def backtest_own(model: Any, split: Split, seed: int) -> Outcome:
    started = perf_counter()
    if hasattr(model, "fit"):
        rows = np.flatnonzero(split.train | split.validation)
        seeded = {"seed": seed} if "seed" in inspect.signature(model.fit).parameters else {}
        model.fit(_table(_columns(split, rows)).assign(validation=split.validation[rows]), **seeded)
    fitted = perf_counter()

    scorer, questions = Scorer(split), _questions(split, getattr(model, "observe", None))
    with progress("Backtesting", len(split.cases)) as advance:
        for _ in range(0, len(split.cases), BATCH):
            batch = zip(range(BATCH), questions, strict=False)
            lists = {case: _entries(model.predict(question)) for _, (case, question) in batch}
            case = np.repeat(list(lists), [len(entries) for entries in lists.values()])
            ids = np.array([place for entries in lists.values() for place, _ in entries], object)
            scorer.add(case, ids, np.array([p for entries in lists.values() for _, p in entries], np.float64))
            advance(len(lists))
    seconds = perf_counter() - fitted
    return scorer.outcome()._replace(seed=seed, fit_seconds=fitted - started, predict_seconds=seconds)


def _questions(split: Split, observe: Any) -> Iterator[tuple[int, Question]]:
    """Questions in the order in which they were asked, so that remembering one never helps with another."""
    log = split.checkins
    queries = split.queries()
    by_user = grouped(log.user_code)
    first = np.searchsorted(log.user_code[by_user], queries.user)
    unseen = np.flatnonzero(~(split.train | split.validation))
    visible, observed = np.searchsorted(stamps(log.time[unseen], unseen), queries.as_of), 0
    for case in np.argsort(queries.as_of, kind="stable").tolist():
        if observe and visible[case] > observed:
            observe(_table(_columns(split, unseen[observed : visible[case]])))
            observed = visible[case]
        columns = _columns(split, by_user[first[case] :][: queries.stop[case] - queries.start[case]])
        clock = timezone(timedelta(minutes=int(queries.offset[case])))
        at = datetime.fromtimestamp(int(queries.at[case]), clock) if split.time_known else None
        user = log.users[queries.user[case]]
        yield case, Question(user, columns["place"].tolist(), at, split.candidate_ids(case), columns)


def _columns(split: Split, rows: Ints) -> dict[str, Any]:
    log = split.visible
    place, places = log.place_code[rows], log.places
    category: Texts = np.full(len(rows), "", object)
    known = places.category[place] != UNKNOWN
    category[known] = places.categories[places.category[place[known]]]
    return {
        "user": log.users[log.user_code[rows]],
        "place": places.ids[place],
        "time": log.time[rows],
        "lat": places.lat[place],
        "lon": places.lon[place],
        "category": category,
        "utc_offset_minutes": log.offset[rows],
    }


def _table(columns: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(columns | {"time": pd.DatetimeIndex(columns["time"].astype("M8[s]"), tz="UTC")})


def _entries(answer: Any) -> list[tuple[str, float]]:
    if isinstance(answer, pd.Series) and answer.dtype.kind in "fiu" and answer.index.dtype.kind == "O":
        answer = answer.to_dict()  # numbers by place, which would otherwise pass for ids
    if isinstance(answer, Mapping):
        entries = sorted(answer.items(), key=lambda entry: -entry[1])
    elif isinstance(answer, Iterable) and not isinstance(answer, str | set | frozenset | pd.DataFrame):
        entries = [(place, np.nan) for place in answer]
    else:
        raise NextplaceError(
            "predict must return a list of place ids, best first, or a dict of their probabilities, "
            f"not a {type(answer).__name__}."
        )
    return [(place if isinstance(place, str) else as_id(place), chance) for place, chance in entries]
