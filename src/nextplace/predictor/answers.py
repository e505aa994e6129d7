"""A model's rankings as columns in the caller's ids: the one path that every prediction takes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from nextplace.data.checkins import Checkins
from nextplace.data.places import CATEGORY, NAME, POSITION, Places
from nextplace.errors import NextplaceError
from nextplace.models.contract import Ranking
from nextplace.predictor.asking import about_history, about_users
from nextplace.predictor.fitted import Fitted, facts_given
from nextplace.predictor.options import Options
from nextplace.util.arrays import UNKNOWN, Arrays, Ints, Texts

_FACTS = {"lat": POSITION, "lon": POSITION, "category": CATEGORY, "name": NAME}
_BATCH_ROWS, _BATCH_USERS = 1 << 18, 1 << 13


def answer(
    fitted: Fitted, users: Texts | None, history: Checkins | None, options: Options, notices: list[str]
) -> Arrays:
    """Predictions for some users, for a raw history, or with neither for a stranger."""
    if history is None:
        asked = about_users(fitted, np.array([None]) if users is None else users, options.at, notices)
    elif users is not None and len(users) != 1:
        raise NextplaceError("A history goes with one user, or with none.")
    else:
        asked = about_history(fitted, history, None if users is None else users[0], options.at)

    log, queries = fitted.log, asked.queries
    scope = options.scope(fitted, notices)
    if queries.size and len(log):
        ranking = fitted.model.rank(log, queries, options.k, scope)
    else:  # nobody was asked about, or everybody has been forgotten
        ranking = Ranking(np.empty((0, 0), np.int32), np.empty((0, 0)))
    query, rank = np.nonzero(ranking.place != UNKNOWN)
    places = PlaceBook(fitted, asked.foreign)
    facts = places.describe(ranking.place[query, rank])
    columns = {
        "user": asked.users[query],
        "rank": rank + 1,
        "place": facts.pop("place"),
        "probability": ranking.probability[query, rank].astype(np.float64),
        **facts,
    }
    if options.explain:
        reasons = fitted.model.explain(log, queries, ranking, places) if len(query) else []
        columns["reason"] = np.array([reasons[q][r] for q, r in zip(query, rank, strict=True)], object)
    return columns


def everyone(fitted: Fitted, k: int) -> Iterator[Texts]:
    """All users who have check-ins, in the order of their ids, in batches of bounded size."""
    users = np.sort(fitted.active_users())
    size = min(_BATCH_USERS, _BATCH_ROWS // k)
    return (users[start : start + size] for start in range(0, max(len(users), 1), size))


def records(columns: Arrays) -> list[dict[str, Any]]:
    """Columns as rows that JSON can hold."""
    lists = [
        (np.where(np.isnan(each), np.array(None), each) if each.dtype.kind == "f" else each).tolist()
        for each in columns.values()
    ]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


class PlaceBook(Sequence[str]):
    """What is known of the log's places and, after them, of a raw history's. An item is a place's name."""

    def __init__(self, fitted: Fitted, foreign: Places | None = None) -> None:
        self._own, self._foreign, self._facts = fitted.log.places, foreign, fitted.facts
        if foreign is not None:
            self._facts = self._facts | facts_given(foreign)

    def __len__(self) -> int:
        return len(self._own) + len(self._foreign or ())

    def __getitem__(self, code: Any) -> Any:
        table = self._own
        if code >= len(table) and self._foreign is not None:
            table, code = self._foreign, code - len(table)
        category = table.category[code]
        if table.name[code] or category == UNKNOWN:
            return table.name[code] or table.ids[code]
        return f"{table.categories[category]} {table.ids[code]}"

    def describe(self, codes: Ints) -> Arrays:
        """The ids of these places, and a column for each fact that any place has."""
        own = codes < len(self._own)
        if self._foreign is None or own.all():
            return self._columns(self._own, codes)
        first = self._columns(self._own, codes[own])
        second = self._columns(self._foreign, codes[~own] - len(self._own))
        order = np.argsort(np.argsort(~own, kind="stable"))
        return {name: np.concatenate([first[name], second[name]])[order] for name in first}

    def _columns(self, table: Places, codes: Ints) -> Arrays:
        columns: Arrays = {"place": table.ids[codes]}
        for name, fact in _FACTS.items():
            if self._facts[fact]:
                values = table.category_names(codes) if fact == CATEGORY else getattr(table, name)[codes]
                columns[name] = values if fact == POSITION else np.where(values == "", np.array(None), values)
        return columns
