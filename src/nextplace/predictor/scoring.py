"""How well a fitted model predicted rows that it has not taken in, beside the counting models."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nextplace.data.checkins import Checkins
from nextplace.errors import NextplaceError
from nextplace.log import Log, Queries
from nextplace.log.stamps import ROW_BITS, stamps
from nextplace.models import COUNTING, create
from nextplace.models.contract import Model, Training
from nextplace.models.metrics import DEPTH, means, ranks_of
from nextplace.predictor.answers import batches
from nextplace.predictor.filters import rank_excluding
from nextplace.predictor.fitted import Fitted
from nextplace.predictor.shards import Shards
from nextplace.predictor.shards.routing import Cut, shares_of
from nextplace.util.arrays import UNKNOWN, Bools, Ints
from nextplace.util.tables import aligned
from nextplace.util.terminal import counted

Models = Mapping[str, Model[Any]]

SHOWN_METRICS = ("acc@1", "acc@5", "acc@10", "mrr")
AT_END, AFTER_PREVIOUS = "at_end", "after_previous"
_QUESTIONS = {
    AT_END: "Asked at the log's end, as by predict today: each user's first new check-in",
    AFTER_PREVIOUS: "Asked straight after each check-in, as by a live service: their later ones",
}


@dataclass(frozen=True, repr=False)
class Score:
    """What `Predictor.score` found. Print it, or take its table.

    Attributes:
        ranks: By question and model, the true place's rank in each case; 0 if it is not in the first 100.
        held: Rows left out because the model holds them.
        earlier: Rows left out because the model holds later ones.
    """

    ranks: Mapping[str, Mapping[str, Ints]]
    held: int
    earlier: int

    def to_frame(self) -> pd.DataFrame:
        """The figures as a table.

        Returns:
            A row for each `question` and `model`, with `cases`, `acc@1`, `acc@5`, `acc@10` and `mrr`.

        Example:
            >>> import nextplace
            >>> rows = nextplace.simulate(users=5, places=20, checkins=100).to_frame()
            >>> nextplace.fit(rows[:80], "markov").score(rows[80:]).to_frame().question.unique().tolist()
            ['at_end', 'after_previous']
        """
        return pd.DataFrame(self.to_dict()["scores"])

    def to_dict(self) -> dict[str, Any]:
        """The figures as JSON can hold them.

        Returns:
            `scores`, the rows of `to_frame`, and `left_out`, the counts `held` and `earlier`.

        Example:
            >>> import nextplace
            >>> rows = nextplace.simulate(users=5, places=20, checkins=100).to_frame()
            >>> nextplace.fit(rows[:80], "markov").score(rows).to_dict()["left_out"]
            {'held': 80, 'earlier': 0}
        """
        rows = [
            {"question": question, "model": model, "cases": len(rank)}
            | {metric: value for metric, value in means(rank).items() if metric in SHOWN_METRICS}
            for question, by_model in self.ranks.items()
            for model, rank in by_model.items()
        ]
        return {"scores": rows, "left_out": {"held": self.held, "earlier": self.earlier}}

    def __repr__(self) -> str:
        parts = [
            f"{_QUESTIONS[str(question)]} ({counted(table['cases'].iloc[0], 'case')}).\n"
            + aligned(table[["model", *SHOWN_METRICS]], dict.fromkeys(SHOWN_METRICS, "{:.3f}"))
            for question, table in self.to_frame().groupby("question", sort=False)
        ]
        if self.held or self.earlier:
            parts.append(f"Left out: {_left_out(self.held, self.earlier)}.")
        return "\n\n".join(parts)


def score(shards: Shards, source: Any, reading: dict[str, Any], cut: Cut | None = None) -> Score:
    parts = []
    with shards.lock:
        for share in shares_of(shards, source, reading, cut):
            fitted = shards.fitted(share.number)
            parts.append(_score(fitted, share.read(fitted.read_next)))
    left_out = sum(part.held for part in parts), sum(part.earlier for part in parts)
    ranks: dict[str, dict[str, Ints]] = {}
    for question in _QUESTIONS:
        if asked := [part.ranks[question] for part in parts if question in part.ranks]:
            ranks[question] = {model: np.concatenate([each[model] for each in asked]) for model in asked[0]}
    if not ranks:
        found = f" There are only {_left_out(*left_out)}." if any(left_out) else ""
        raise NextplaceError(f"There is nothing to score.{found} Give later rows, before taking them in.")
    return Score(ranks, *left_out)


def _score(fitted: Fitted, batch: Checkins) -> Score:
    log = fitted.log
    held, scorable = log.holds(batch), _scorable(log, batch)
    left_out = int(held.sum()), int((~held & ~scorable).sum())
    if not scorable.any():
        return Score({}, *left_out)
    rivals = {name: model for name, model in counting_models(log).items() if name != fitted.name}
    models, first = {fitted.name: fitted.model} | rivals, first_rows(log, batch)
    ranks = {AT_END: ranks_at_end(log, models, batch, first)}

    scorable[first] = False
    if scorable.any():
        grown = Log(log.checkins())
        grown.append(_without_hindsight(log, batch))
        rows = len(log) + np.flatnonzero(scorable[~held])
        ranks[AFTER_PREVIOUS] = _ranks(
            grown, models, lambda some: grown.ask_before(rows[some], False), grown.place[rows]
        )
    return Score(ranks, *left_out)


def counting_models(log: Log) -> dict[str, Model[Any]]:
    models = {name: create(name) for name in COUNTING}
    for model in models.values():
        model.fit(Training.on(log))
    return models


def first_rows(log: Log, batch: Checkins) -> Ints:
    """Each user's first row of a batch that can be scored."""
    rows = np.flatnonzero(_scorable(log, batch))
    return np.sort(rows[np.unique(batch.user_code[rows], return_index=True)[1]])


def ranks_at_end(log: Log, models: Models, batch: Checkins, rows: Ints) -> dict[str, Ints]:
    """Where each model puts these rows' places when it is asked about their users at the log's end."""
    user = log.users.find(batch.users[batch.user_code[rows]])
    truth = log.catalogue.ids.find(batch.places.ids[batch.place_code[rows]])

    def ask(some: slice) -> Queries:
        queries = log.ask(user[some])
        # Stored rows that are far ahead of the log's end may be later than the answer, so they are hidden.
        return queries._replace(as_of=np.full(queries.size, stamps(log.end + 1)))

    return _ranks(log, models, ask, np.where(truth == UNKNOWN, len(log.catalogue.ids), truth))


def _ranks(log: Log, models: Models, ask: Callable[[slice], Queries], truth: Ints) -> dict[str, Ints]:
    parts: dict[str, list[Ints]] = {name: [] for name in models}
    for some in batches(len(truth), DEPTH):
        queries = ask(some)
        for name, model in models.items():
            ranking = rank_excluding(model, log, queries, DEPTH, log.catalogue.closed_codes)
            parts[name].append(ranks_of(truth[some], ranking.place))
    return {name: np.concatenate(each) for name, each in parts.items()}


def _scorable(log: Log, batch: Checkins) -> Bools:
    """The new rows that follow the log's end and their user's last row. Of others it knows the sequel."""
    if not len(log):
        return np.zeros(len(batch), bool)
    user, (pool, start, size) = log.users.find(batch.users), log.by_user.lists
    seen = (user != UNKNOWN) & (size[user] > 0)
    last = np.full(len(user), log.end)
    last[seen] = np.maximum(log.end, pool[start[user[seen]] + size[user[seen]] - 1] >> ROW_BITS)
    return (batch.time >= last[batch.user_code]) & ~log.holds(batch)


def _without_hindsight(log: Log, batch: Checkins) -> Checkins:
    """The batch less what has no date or came late: friendships, and facts of places already known."""
    places = batch.places
    known = log.catalogue.ids.find(places.ids) != UNKNOWN
    late = (places.since > batch.first_visits()[:, None]) | known[:, None]
    places = replace(
        places.without(late), listed=np.zeros(len(places), bool), closed=np.full_like(places.closed, UNKNOWN)
    )
    return replace(batch, places=places, friends=batch.friends[:0])


def _left_out(held: int, earlier: int) -> str:
    causes = [(held, "that the model holds"), (earlier, "from before the end of its log")]
    return " and ".join(f"{counted(count, 'row')} {cause}" for count, cause in causes if count)
