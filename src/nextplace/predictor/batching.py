"""Answers as pandas tables in the caller's ids, worked out a batch at a time under the model's lock."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from nextplace.data.ids import id_type
from nextplace.errors import NextplaceError
from nextplace.predictor.answers import AnswerTable, Predictions, batches, notices_of
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.options import PredictOptions, as_ids
from nextplace.predictor.question_table import TIME_COLUMNS, as_table, questions_in
from nextplace.predictor.store import Replica
from nextplace.util.arrays import Arrays, Ints, Texts
from nextplace.util.jobs import Failure, map_jobs
from nextplace.util.progress import notice, progress

Question = Callable[..., Predictions]
"""`answer` or `when`: a function of a model, options, users and a history."""


def for_some(
    replica: Replica, question: Question, options: PredictOptions, user: Any, history: Any
) -> pd.DataFrame:
    """The answer for one user, a list or a table of them, a raw history, or a stranger."""
    if (table := as_table(user)) is not None:
        if history is not None:
            raise NextplaceError("A table of questions is about stored users, so it takes no history=.")
        return _for_rows(replica, question, options, table)
    with replica.lock:
        fitted = replica.fitted
        visits = None if history is None else fitted.read(history, one_person=True)
        found = question(fitted, options, None if user is None else as_ids(user), visits)
        if user is None and visits is not None and "user" in visits.integer_ids:
            found.columns["user"] = found.columns["user"].astype(id_type(found.columns["user"]))
        return _frame(fitted, found.columns, notices_of([found]), set())


def for_everyone(replica: Replica, question: Question, options: PredictOptions) -> Iterator[pd.DataFrame]:
    """The answer for every user who has check-ins, by id, in parts."""
    with replica.lock:
        users = replica.fitted.active_users()
        users = users[np.argsort(replica.fitted.typed("user", users))]
    return (table for table, _ in _in_batches(replica, question, options, users))


def in_parts(replica: Replica, parts: Callable[[Fitted], Iterable[AnswerTable]]) -> Iterator[pd.DataFrame]:
    """An answer about places. Other threads may change the model between its parts."""
    remaining, said = None, set[str]()
    while True:
        with replica.lock:
            fitted = replica.fitted
            remaining = remaining or iter(parts(fitted))
            if (part := next(remaining, None)) is None:
                return
            table = _frame(fitted, *part, said)
        yield table


def _for_rows(
    replica: Replica, question: Question, options: PredictOptions, table: pd.DataFrame
) -> pd.DataFrame:
    users, options = questions_in(table, options)
    parts = list(_in_batches(replica, question, options, users))
    found = pd.concat([part for part, _ in parts], ignore_index=True)
    row = np.concatenate([rows for _, rows in parts])
    if found["user"].dtype == object:  # an unknown user's id may have kept only some parts as text
        found["user"] = found["user"].map(str)
    for name in filter(table.__contains__, reversed(TIME_COLUMNS)):
        found.insert(1, name, table[name].iloc[row].reset_index(drop=True))
    found.insert(0, "row", row)
    return found


def _in_batches(
    replica: Replica, question: Question, options: PredictOptions, users: Texts
) -> Iterator[tuple[pd.DataFrame, Ints]]:
    """Tables, and for each of their rows the position in `users` that it answers."""
    parts, said = batches(len(users), options.k), set[str]()
    with replica.lock:
        results = map_jobs(_answer, (replica, question, options, users), parts)
    with progress("Predicting", len(parts)) as advance:
        for part in parts:
            with replica.lock:
                found = next(results)
                if isinstance(found, Failure):
                    raise found.error
                table = _frame(replica.fitted, found.columns, notices_of([found]), said)
            yield table, part.start + found.query
            advance(1)


def _answer(asked: tuple[Replica, Question, PredictOptions, Texts], part: slice) -> Predictions:
    replica, question, options, users = asked
    return question(replica.fitted, options.take(part), users[part])


def _frame(fitted: Fitted, columns: Arrays, notices: list[str], said: set[str]) -> pd.DataFrame:
    for text in notices:
        if text not in said:
            notice(text)
            said.add(text)
    typed = {}
    for kind in fitted.id_types.keys() & columns.keys():
        if columns[kind].dtype == object:
            code, distinct = pd.factorize(columns[kind], use_na_sentinel=False)
            if (numbers := fitted.typed(kind, distinct)).dtype != object:
                typed[kind] = numbers[code]
    return pd.DataFrame(columns | typed, copy=False)
