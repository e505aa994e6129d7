"""A model's rankings as columns in the caller's ids: the one path that every prediction takes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextplace.data.checkins import Checkins
from nextplace.models import forecaster
from nextplace.predictor.asking import about
from nextplace.predictor.filters import NO_CHECKINS, PlaceFilter
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.options import PredictOptions, listed
from nextplace.predictor.place_lookup import PlaceLookup
from nextplace.predictor.question_times import stale_notices_of
from nextplace.util.arrays import UNKNOWN, Arrays, Ints, Texts

BATCH_ROWS, _BATCH_USERS = 1 << 18, 1 << 13
JOB_ROWS = 1 << 20
"""About the most that one job on a shard returns."""


class Predictions(NamedTuple):
    columns: Arrays  # with ids as text
    query: Ints  # for each row, the position of its user among those asked about
    notices: list[str]  # about the options
    asked: int
    unknown: list[str]  # users
    empty: list[tuple[str, str]]  # the users who got no place, and why


class AnswerTable(NamedTuple):
    """An answer about places, or a part of one."""

    columns: Arrays  # with ids as text
    notices: list[str]


def answer(
    fitted: Fitted, options: PredictOptions, users: Texts | None = None, history: Checkins | None = None
) -> Predictions:
    """Predictions for some users, for a raw history, or with neither for a stranger."""
    asked, notices = about(fitted, options, users, history), list[str]()
    if options.horizon:
        forecaster(fitted.model, fitted.name)
        notices += stale_notices_of(fitted, asked.queries)
    queries, hidden = asked.queries, [] if asked.pseudo_place is None else [asked.pseudo_place]
    passing = PlaceFilter.of(fitted, options, hidden, notices)
    ranking = passing.rank(fitted, queries, options.k)
    if not queries.size:
        notices.append(why_nobody(fitted))
    empty = np.flatnonzero(ranking.place[:, 0] == UNKNOWN)
    causes = passing.why_empty(fitted, queries.take(empty)) if len(empty) else []

    query, rank = np.nonzero(ranking.place != UNKNOWN)
    places = PlaceLookup(fitted, asked.foreign)
    facts = places.describe(ranking.place[query, rank])
    columns = {
        "user": asked.users[query],
        "rank": rank + 1,
        "place": facts.pop("place"),
        "probability": ranking.probability[query, rank].astype(np.float64),
        **facts,
    }
    if options.explain:
        reasons = fitted.model.explain(fitted.log, queries, ranking, places) if len(query) else []
        columns["reason"] = np.array([reasons[q][r] for q, r in zip(query, rank, strict=True)], object)
    return Predictions(
        columns,
        query,
        notices,
        queries.size,
        asked.unknown,
        list(zip(asked.users[empty], causes, strict=True)),
    )


def why_nobody(fitted: Fitted) -> str:
    return f"The list is empty: {'no user was named' if len(fitted.log) else NO_CHECKINS}."


def notices_of(parts: Sequence[Predictions]) -> list[str]:
    """What to tell the caller about an answer that came in these parts."""
    notices, concerned = [text for part in parts for text in part.notices], dict[str, list[str]]()
    if unknown := list(dict.fromkeys(user for part in parts for user in part.unknown)):
        names = listed(np.array(unknown, object))
        notices.insert(0, f"Unknown user {names}: predicting as for a stranger with no history.")
    for user, cause in (each for part in parts for each in part.empty):
        concerned.setdefault(cause, []).append(user)
    for cause, users in concerned.items():
        everyone = len(users) == sum(part.asked for part in parts)
        notices.append(
            f"The list is empty{'' if everyone else f' for {listed(np.array(users, object))}'}: {cause}."
        )
    return list(dict.fromkeys(notices))


def batches(users: int, k: int) -> list[slice]:
    """Parts of a list of users whose answers are of bounded size. There is always one."""
    size = min(_BATCH_USERS, BATCH_ROWS // k)
    return [slice(start, start + size) for start in range(0, max(users, 1), size)]


def records(columns: Arrays) -> list[dict[str, Any]]:
    """Columns as rows that JSON can hold."""
    lists = [_plain(each).tolist() for each in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def _plain(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind == "M":
        return np.where(np.isnat(values), np.array(None), np.datetime_as_string(values, "s"))
    return np.where(np.isnan(values), np.array(None), values) if values.dtype.kind == "f" else values
