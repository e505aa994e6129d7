"""A question about some people, put to the shard of each."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from nextplace.data.checkins import Checkins
from nextplace.predictor.answers import Predictions
from nextplace.predictor.options import PredictOptions
from nextplace.predictor.shards import Shards
from nextplace.predictor.shards.routing import (
    Cut,
    answering,
    first_holders,
    joined,
    narrowed,
    near_first_rows,
    shards_of,
    shares_of,
)
from nextplace.readers.pipeline import unparsed
from nextplace.util.arrays import UNKNOWN, Ints, Texts

Question = Callable[..., Predictions]
"""`answer` or `when`: a function of a model, options, users and a history."""


def ask(
    shards: Shards,
    question: Question,
    options: PredictOptions,
    users: Texts | None = None,
    history: Checkins | None = None,
) -> Predictions:
    if shards.count == 1:
        return question(shards.fitted(), options, users, history)
    shard = _shards_asked(shards, options, users, history)
    numbers = np.unique(shard).tolist() or [0]
    if len(numbers) == 1:
        return ask_shard(shards, numbers[0], question, options, users, history)
    parts, asked = [], [np.flatnonzero(shard == number) for number in numbers]
    for number, who in zip(numbers, asked, strict=True):
        if history is not None:
            theirs = history.select(np.isin(history.user_code, np.unique(history.user_code)[who]))
            parts.append(ask_shard(shards, number, question, options, None, theirs))
        elif users is not None:
            parts.append(ask_shard(shards, number, question, options.take(who), users[who]))
    query = np.concatenate([who[part.query] for who, part in zip(asked, parts, strict=True)])
    order = np.argsort(query, kind="stable")
    return Predictions(
        {name: np.concatenate([part.columns[name] for part in parts])[order] for name in parts[0].columns},
        query[order],
        [text for part in parts for text in part.notices],
        sum(part.asked for part in parts),
        [user for part in parts for user in part.unknown],
        [each for part in parts for each in part.empty],
    )


def ask_shard(
    shards: Shards, number: int, question: Question, options: PredictOptions, *whom: Any
) -> Predictions:
    kinds = {"among": "place", "exclude": "place", "category": "category"}
    own: dict[str, Any] = {
        name: narrowed(shards, number, kind, getattr(options, name)) for name, kind in kinds.items()
    }
    return question(shards.fitted(number), replace(options, **own), *whom)


def read_history(
    shards: Shards, source: Any, users: Texts | None, reading: dict[str, Any], cut: Cut | None = None
) -> Checkins:
    """Each person's rows are read by the shard that will answer for them, which lends its time zones."""
    if isinstance(source, Checkins):
        return source
    own = int(first_holders(shards, "user", users)[0]) if users is not None and len(users) else UNKNOWN
    shares = shares_of(
        shards, source, reading | {"one_person": True}, cut, only=None if own == UNKNOWN else own
    )
    return joined(share.read(shards.fitted(share.number).read) for share in shares)


def _shards_asked(
    shards: Shards, options: PredictOptions, users: Texts | None, history: Checkins | None
) -> Ints:
    """For each query. A stranger goes by their history's first position, else by `here` or `near`."""
    position = np.array((options.here or options.circle or (np.nan, np.nan))[:2])
    if history is None or not len(history):
        return shards_of(shards, np.array([None]) if users is None else users, *position)
    people, first = np.unique(history.user_code, return_index=True)
    names = history.users[people] if users is None else users[:1]
    shard, strangers = shards_of(shards, names, *position), first_holders(shards, "user", names) == UNKNOWN
    if strangers.any():
        appearance = np.argsort(np.argsort(first))[: len(names)][strangers]
        near = near_first_rows(shards, unparsed(history).rows, None, appearance)
        shard[strangers] = answering(shards, near, shard[strangers])
    return shard
