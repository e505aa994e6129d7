"""Answers as pandas tables in the caller's ids, worked out a batch at a time under the model's lock."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from nextplace.data.ids import id_type, typed
from nextplace.errors import NextplaceError
from nextplace.predictor.answers import JOB_ROWS, AnswerTable, Predictions, batches, notices_of
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.options import PredictOptions, as_ids
from nextplace.predictor.people import Question, ask, ask_shard, read_history
from nextplace.predictor.question_table import TIME_COLUMNS, as_table, questions_in
from nextplace.predictor.shards import Shards
from nextplace.predictor.shards.routing import by_id, shards_of
from nextplace.util.arrays import Arrays, Ints, Texts
from nextplace.util.jobs import map_jobs, succeeded
from nextplace.util.progress import notice, progress


def for_some(
    shards: Shards, question: Question, options: PredictOptions, user: Any, history: Any
) -> pd.DataFrame:
    """The answer for one user, a list or a table of them, a raw history, or a stranger."""
    if (table := as_table(user)) is not None:
        if history is not None:
            raise NextplaceError("A table of questions is about stored users, so it takes no history=.")
        return _for_rows(shards, question, options, table)
    with shards.lock:
        users = None if user is None else as_ids(user)
        visits = None if history is None else read_history(shards, history, users, {})
        found = ask(shards, question, options, users, visits)
        if user is None and visits is not None and "user" in visits.integer_ids:
            found.columns["user"] = found.columns["user"].astype(id_type(found.columns["user"]))
        return _frame(shards, found.columns, notices_of([found]), set())


def for_everyone(shards: Shards, question: Question, options: PredictOptions) -> Iterator[pd.DataFrame]:
    """The answer for every user who has check-ins, in parts: by shard, and then by id."""
    if shards.count > 1:
        return in_parts(shards, _by_shard(shards, question, options))
    with shards.lock:
        users = _active_users(shards.fitted())
    return (table for table, _ in _in_batches(shards, question, options, users))


def in_parts(shards: Shards, parts: Iterator[AnswerTable]) -> Iterator[pd.DataFrame]:
    """Other threads may change the model between the parts."""
    said = set[str]()
    while True:
        with shards.lock:
            if (part := next(parts, None)) is None:
                return
            table = _frame(shards, *part, said)
        yield table


def whole(shards: Shards, parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """An answer's parts as one table, in the order of its first column."""
    table = pd.concat(parts, ignore_index=True)
    if shards.count == 1:
        return table
    # In some shards' parts, a column of text may have been all empty, and so of no type.
    return table.infer_objects().sort_values(table.columns[0], kind="stable", ignore_index=True)


def _active_users(fitted: Fitted) -> Texts:
    users = fitted.active_users()
    return users[np.argsort(fitted.typed("user", users))]


def _by_shard(shards: Shards, question: Question, options: PredictOptions) -> Iterator[AnswerTable]:
    """A job opens one shard, and answers for all its users unless that would be too many rows."""
    counts = [1 + size.users * options.k // JOB_ROWS if size.checkins else 0 for size in shards.sizes()]
    counts = counts if any(counts) else [1]  # for the columns, and the notice
    jobs = [
        (question, options, number, part, count)
        for number, count in enumerate(counts)
        for part in range(count)
    ]
    with progress("Predicting", len(jobs)) as advance:
        for tables in shards.map(_answer_shard, jobs):
            yield from tables
            advance(1)


def _answer_shard(shards: Shards, job: tuple[Question, PredictOptions, int, int, int]) -> list[AnswerTable]:
    question, options, number, part, count = job
    users = _active_users(shards.fitted(number))
    users = users[by_id(users, count) == part]
    if part and not len(users):
        return []
    answers = (
        ask_shard(shards, number, question, options, users[some]) for some in batches(len(users), options.k)
    )
    return [AnswerTable(found.columns, notices_of([found])) for found in answers]


def _for_rows(
    shards: Shards, question: Question, options: PredictOptions, table: pd.DataFrame
) -> pd.DataFrame:
    users, options = questions_in(table, options)
    by_shard = np.argsort(shards_of(shards, users), kind="stable")
    parts = list(_in_batches(shards, question, options.take(by_shard), users[by_shard]))
    found = pd.concat([part for part, _ in parts], ignore_index=True)
    row = by_shard[np.concatenate([rows for _, rows in parts])]
    if found["user"].dtype == object:  # an unknown user's id may have kept only some parts as text
        found["user"] = found["user"].map(str)
    for name in filter(table.__contains__, reversed(TIME_COLUMNS)):
        found.insert(1, name, table[name].iloc[row].reset_index(drop=True))
    found.insert(0, "row", row)
    return whole(shards, [found])


def _in_batches(
    shards: Shards, question: Question, options: PredictOptions, users: Texts
) -> Iterator[tuple[pd.DataFrame, Ints]]:
    """Tables, and for each of their rows the position in `users` that it answers."""
    parts, said = batches(len(users), options.k), set[str]()
    results = map_jobs(_answer, (shards, question, options, users), parts)
    with progress("Predicting", len(parts)) as advance:
        for part in parts:
            with shards.lock:
                found = succeeded(next(results))
                table = _frame(shards, found.columns, notices_of([found]), said)
            yield table, part.start + found.query
            advance(1)


def _answer(asked: tuple[Shards, Question, PredictOptions, Texts], part: slice) -> Predictions:
    shards, question, options, users = asked
    return ask(shards, question, options.take(part), users[part])


def _frame(shards: Shards, columns: Arrays, notices: list[str], said: set[str]) -> pd.DataFrame:
    for text in notices:
        if text not in said:
            notice(text)
            said.add(text)
    as_numbers = {}
    for kind, integer in shards.id_types.items():
        if kind in columns and columns[kind].dtype == object:
            code, distinct = pd.factorize(columns[kind], use_na_sentinel=False)
            if (numbers := typed(distinct, integer)).dtype != object:
                as_numbers[kind] = numbers[code]
    return pd.DataFrame(columns | as_numbers, copy=False)
