"""Backtest a class of the caller's own, which sees their ids and nothing from the future.

class Mine:
    def fit(self, checkins): ...      # optional: the training part, as a table
    def observe(self, checkins): ...  # optional: everyone's later check-ins, as each becomes known
    def predict(self, question): ...  # place ids, best first, or {place id: probability}
"""

import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from functools import cached_property
from itertools import islice
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from nextplace.errors import NextplaceError
from nextplace.evaluation.grading import Grader, Outcome
from nextplace.evaluation.split import Split
from nextplace.log.stamps import stamps
from nextplace.readers import as_id
from nextplace.util.arrays import UNKNOWN, Ints, Texts, grouped
from nextplace.util.progress import progress

BATCH = 256


@dataclass(frozen=True, eq=False)
class Question:
    """Where does this user go next? `evaluate` hands one to the `predict` of a model of your own.

    It holds copies, with no way back to the rest of the log. Ids are integers if they came in an integer
    column, and otherwise text.

    Attributes:
        user: The user's id.
        places: Where the user has been, oldest first.
        at: The target's time on the user's last known clock, if the task gives it.
        candidates: The only places that count, under a protocol that samples them.
        as_of: When the question is asked, on the same clock.

    Example:
        >>> import nextplace
        >>> class Recent:
        ...     def predict(self, question):
        ...         return question.places[::-1]
        >>> log = nextplace.simulate(users=5, places=20, checkins=200)
        >>> nextplace.evaluate(log, Recent).to_frame().index[0]
        'Recent'
    """

    user: Any
    places: list[Any]
    at: datetime | None
    candidates: list[Any] | None
    as_of: datetime
    _columns: dict[str, Any] = field(repr=False)

    @cached_property
    def history(self) -> pd.DataFrame:
        """The user's check-ins so far, oldest first, with the columns that `fit` gets."""
        return _table(self._columns)


def backtest_custom(model: Any, splits: Sequence[Split], seed: int) -> list[Outcome]:
    """One fit, and its answers to each of these splits, which differ only in their cases."""
    split, started = splits[0], perf_counter()
    if hasattr(model, "fit"):
        rows = np.flatnonzero(~split.test)
        seeded = {"seed": seed} if "seed" in inspect.signature(model.fit).parameters else {}
        model.fit(_table(_columns(split, rows)).assign(validation=split.validation[rows]), **seeded)
    fitted = perf_counter()

    graders, total = [Grader(each) for each in splits], sum(len(each.cases) for each in splits)
    questions = _questions(splits, getattr(model, "observe", None))
    with progress("Backtesting", total) as advance:
        for _ in range(0, total, BATCH):
            answers: list[dict[int, list[tuple[str, float]]]] = [{} for _ in splits]
            for which, case, question in islice(questions, BATCH):
                answers[which][case] = _entries(model.predict(question))
            for grader, lists in zip(graders, answers, strict=True):
                case_of = np.repeat(np.array(list(lists), np.int64), [len(each) for each in lists.values()])
                entries = [entry for each in lists.values() for entry in each]
                ids, chances = np.array([place for place, _ in entries], object), [p for _, p in entries]
                grader.add(case_of, ids, np.array(chances, np.float64))
                advance(len(lists))
    fit_seconds, pace = fitted - started, (perf_counter() - fitted) / total
    return [
        grader.outcome()._replace(seed=seed, fit_seconds=fit_seconds, predict_seconds=pace * len(each.cases))
        for grader, each in zip(graders, splits, strict=True)
    ]


def _questions(splits: Sequence[Split], observe: Any) -> Iterator[tuple[int, int, Question]]:
    """Each question with its split and case, in the order in which they were asked across all the splits.

    So remembering one question never helps with another, wherever the model keeps its memory.
    """
    log, asked = splits[0].checkins, [split.queries() for split in splits]
    by_user = grouped(log.user_code)
    first = np.searchsorted(log.user_code[by_user], np.arange(len(log.users)))
    unseen, observed = np.flatnonzero(splits[0].test), 0
    as_of = np.concatenate([queries.as_of for queries in asked])
    visible = np.searchsorted(stamps(log.time[unseen], unseen), as_of)
    owner = np.repeat(np.arange(len(splits)), [queries.size for queries in asked])
    starts = np.searchsorted(owner, np.arange(len(splits)))
    # At one instant, a question that follows a check-in may see more of its user than one put at a moment.
    for number in np.lexsort((-owner, as_of)).tolist():
        which = int(owner[number])
        split, queries, case = splits[which], asked[which], number - int(starts[which])
        if observe and visible[number] > observed:
            observe(_table(_columns(split, unseen[observed : visible[number]])))
            observed = visible[number]
        user = queries.user[case]
        columns = _columns(split, by_user[first[user] :][: queries.stop[case] - queries.start[case]])
        clock = timezone(timedelta(minutes=int(queries.offset[case])))
        at = datetime.fromtimestamp(int(queries.at[case]), clock) if split.time_known else None
        now = datetime.fromtimestamp(int(queries.now[case]), clock)
        (who,), places = log.user_ids(queries.user[case : case + 1]).tolist(), columns["place"].tolist()
        yield which, case, Question(who, places, at, split.candidate_ids(case), now, columns)


def _columns(split: Split, rows: Ints) -> dict[str, Any]:
    log = split.visible
    place, places = log.place_code[rows], log.places
    category: Texts = np.full(len(rows), "", object)
    known = places.category[place] != UNKNOWN
    category[known] = places.categories[places.category[place[known]]]
    return {
        "user": log.user_ids(log.user_code[rows]),
        "place": log.place_ids(place),
        "time": log.time[rows],
        "lat": places.lat[place],
        "lon": places.lon[place],
        "category": category,
        "utc_offset_minutes": log.offset[rows],
    }


def _table(columns: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(columns | {"time": pd.DatetimeIndex(columns["time"].astype("M8[s]"), tz="UTC")})


def _is_numbers_by_place(answer: "pd.Series[Any]") -> bool:
    """Integers are ids, best first, unless the index is plainly places, as after `value_counts`."""
    by_place = answer.index.dtype.kind == "O" or answer.index.name == "place"
    return answer.dtype.kind == "f" or (answer.dtype.kind in "iu" and by_place)


def _entries(answer: Any) -> list[tuple[str, float]]:
    if isinstance(answer, pd.Series) and _is_numbers_by_place(answer):
        answer = answer.to_dict()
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
