"""The counting models: `popular`, then `favourites`, and on top of that `markov` and `stay-put`."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from pydantic import Field

from nextplace.data.places import ALWAYS, NEVER
from nextplace.log import Log, Queries
from nextplace.log.stamps import stamps
from nextplace.models.contract import EVERYWHERE, Model, Ranking, Scope, Settings, Training
from nextplace.models.pairs import best_pairs, distinct_pairs
from nextplace.models.popularity import most_visited
from nextplace.util.arrays import UNKNOWN, Arrays, Bools, Floats, Ints, spans
from nextplace.util.compiled import in_batches

CountingSettings = TypeVar("CountingSettings", bound=Settings)


class PairCounts(NamedTuple):
    """One entry for each pair of a query and a candidate."""

    query: Ints
    place: Ints
    visits: Ints  # by the user
    weight: Floats  # of those visits, each of which weighs 1 or more
    latest: Ints  # the user's last visit, as a position in the history
    moves: Ints  # by the user, to here from their last place
    crowd: Ints  # visits by everyone
    all_weight: Floats  # the totals that the weight, moves and crowd are shares of
    all_moves: Ints
    all_crowd: Ints


class Counting(Model[CountingSettings]):
    """Probabilities are shares that hold one extra observation back for the rule below, so they fall with
    rank.
    """

    personal: ClassVar[bool] = True

    def fit(self, training: Training) -> None:
        """There is nothing to learn: the counts are read from the log."""

    def rank(self, log: Log, queries: Queries, k: int, scope: Scope = EVERYWHERE) -> Ranking:
        def rank_batch(batch: slice) -> Ranking:
            return self._rank(log, queries.take(batch), k, scope.take(batch))

        widest = k + int((queries.stop - queries.start).max(initial=0))
        widest += 0 if scope.among is None else scope.among.shape[1]
        return Ranking.join(list(in_batches(rank_batch, queries.size, 1 + 2**21 // widest, "Counting")))

    def explain(self, log: Log, queries: Queries, ranking: Ranking, names: Sequence[str]) -> list[list[str]]:
        counts, _ = self._count(log, queries, ranking.place)
        pairs = zip(counts.query.tolist(), counts.place.tolist(), strict=True)
        entry = {pair: at for at, pair in enumerate(pairs)}

        def reason(query: int, place: int) -> str:
            at = entry[query, place]
            if counts.moves[at]:
                last = names[queries.history.place[queries.stop[query] - 1]]
                return f"came here {times(counts.moves[at])} after {last}"
            if self.personal and counts.visits[at]:
                return f"came here {times(counts.visits[at])}"
            return f"people came here {times(counts.crowd[at])}"

        return [
            ["" if place == UNKNOWN else reason(query, place) for place in places]
            for query, places in enumerate(ranking.place.tolist())
        ]

    def _order(self, counts: PairCounts, queries: Queries) -> list[Ints | Floats]:
        """What to sort by, highest first, the most important first."""
        return [counts.crowd]

    def _probability(self, counts: PairCounts, queries: Queries) -> Floats:
        return crowd_share(counts.crowd, counts.all_crowd)

    def _counted(self, log: Log, queries: Queries) -> Queries:
        """The queries, cut back to what may be counted."""
        return queries

    def _weights(self, queries: Queries, query: Ints, step: Ints) -> Floats:
        """What each step of the histories weighs."""
        return np.ones(len(step))

    def _moves(self, queries: Queries, counted: Queries, query: Ints, step: Ints) -> Bools:
        """Which steps of the histories count as a move from the query's last place."""
        return np.zeros(len(step), bool)

    def _rank(self, log: Log, queries: Queries, k: int, scope: Scope) -> Ranking:
        if queries.size == 0:
            return Ranking(np.zeros((0, k), np.int32), np.zeros((0, k)))
        offered = scope.among
        if offered is None:
            own = int((queries.stop - queries.start).max()) if scope.new_only else 0
            offered = most_visited(log, self._counted(log, queries).as_of, k + own)
        counts, is_offered = self._count(log, queries, offered)
        allowed = is_offered | (self.personal and scope.among is None)
        if scope.new_only:
            query, step = steps(queries)
            allowed &= ~np.isin(
                _pairs(counts.query, counts.place), _pairs(query, queries.history.place[step])
            )
        place, probability = counts.place[allowed], self._probability(counts, queries)[allowed]
        keys = np.column_stack([key[allowed] for key in self._order(counts, queries)]).astype(np.float64)
        tiebreak = log.catalogue.tiebreak[np.minimum(place, len(log.catalogue.ids) - 1)]
        best = best_pairs(counts.query[allowed], keys, tiebreak, queries.size, k)
        return Ranking(np.append(place, UNKNOWN)[best].astype(np.int32), np.append(probability, 0)[best])

    def _count(self, log: Log, queries: Queries, offered: Ints) -> tuple[PairCounts, Bools]:
        """Counts for the places offered and for the user's own, and which of them were offered."""
        counted = self._counted(log, queries)
        query, step = steps(counted)
        own = queries.history.place[step]
        offered = np.broadcast_to(offered, (queries.size, offered.shape[1])).astype(np.int32, "C")
        places = 1 + int(max(own.max(initial=0), offered.max(initial=0)))
        asker, place, entry, offers = distinct_pairs(own, counted.stop - counted.start, offered, places)
        is_offered, moved = (
            np.bincount(offers, minlength=len(place)) > 0,
            self._moves(queries, counted, query, step),
        )
        weights = self._weights(queries, query, step)

        latest, crowd = np.zeros((2, len(place)), np.int64)
        np.maximum.at(latest, entry, step + 1)
        in_log = place < len(log.catalogue.ids)
        crowd[in_log] = log.by_place.count_before(place[in_log], counted.as_of[asker[in_log]])
        counts = PairCounts(
            query=asker,
            place=place,
            visits=np.bincount(entry, minlength=len(place)),
            weight=np.bincount(entry, weights, len(place)).astype(float, copy=False),
            latest=latest,
            moves=np.bincount(entry[moved], minlength=len(place)),
            crowd=crowd,
            all_weight=np.bincount(query, weights, queries.size).astype(float)[asker],
            all_moves=np.bincount(query[moved], minlength=queries.size)[asker],
            all_crowd=np.searchsorted(log.timeline[0], counted.as_of)[asker],
        )
        return counts, is_offered


class Popular(Counting[Settings]):
    """Everyone's most visited places."""

    personal = False


class Favourites(Counting[CountingSettings]):
    """The user's own places by visits, then by recency; then the popular ones."""

    def _order(self, counts: PairCounts, queries: Queries) -> list[Ints | Floats]:
        return [counts.weight, counts.latest, counts.crowd]

    def _probability(self, counts: PairCounts, queries: Queries) -> Floats:
        weight = np.where(counts.visits > 0, counts.weight, super()._probability(counts, queries))
        return weight / (counts.all_weight + 1)


class StayPut(Favourites[Settings]):
    """The user's last place, as sure of it as they have been to stay; then their favourites."""

    def explain(self, log: Log, queries: Queries, ranking: Ranking, names: Sequence[str]) -> list[list[str]]:
        reasons = super().explain(log, queries, ranking, names)
        for query in np.flatnonzero(queries.stop > queries.start):
            if ranking.place[query, 0] == queries.history.place[queries.stop[query] - 1]:
                reasons[query][0] = "was last seen here"
        return reasons

    def _order(self, counts: PairCounts, queries: Queries) -> list[Ints | Floats]:
        return [_is_last(counts, queries).astype(np.int8), *super()._order(counts, queries)]

    def _probability(self, counts: PairCounts, queries: Queries) -> Floats:
        usual, last = super()._probability(counts, queries), _is_last(counts, queries)
        usual_last = np.bincount(counts.query[last], usual[last], queries.size)
        query, step = steps(queries)
        stayed = (step > queries.start[query]) & (
            queries.history.place[step] == queries.history.place[step - 1]
        )
        visits = queries.stop - queries.start
        stay = (np.bincount(query[stayed], minlength=queries.size) + usual_last) / visits.clip(1)
        # The last place comes first even for someone who seldom stays, so no other may be likelier.
        ceiling = np.where(visits > 0, stay, 1)[counts.query]
        moved = usual * ((1 - stay) / (1 - usual_last))[counts.query]
        return np.where(last, ceiling, np.minimum(moved, ceiling))


class MarkovSettings(Settings):
    PAPER: ClassVar[dict[str, Any]] = {"frozen": True, "smoothing": 0}
    SEARCH: ClassVar[dict[str, Any]] = {"session_gap_hours": (1.0, 500.0)}

    session_gap_hours: float = Field(24, gt=0)
    """Two check-ins further apart than this are not a transition."""
    frozen: bool = False
    """Count only what came before the fit."""
    smoothing: float = Field(1, ge=0, le=1)
    """The weight, in transitions, of the back-off to visit counts."""


class Markov(Favourites[MarkovSettings]):
    """One first-order chain per user, backing off to their visits and then to everyone's."""

    settings_type = MarkovSettings
    _fitted_until: Ints  # by user, if frozen: just after their last fitted row

    def fit(self, training: Training) -> None:
        self._count_until(training.log, slice(None), len(training.log.users) if self.settings.frozen else 0)

    def forget(self, users: Bools, places: Bools) -> None:
        self._fitted_until = self._fitted_until[users[: len(self._fitted_until)]]

    def forget_rows(self, log: Log) -> None:
        rows = np.flatnonzero(log.user < len(self._fitted_until))
        rows = rows[log.time[rows] < self._fitted_until[log.user[rows]]]
        self._count_until(log, rows, len(self._fitted_until))

    def _count_until(self, log: Log, rows: Ints | slice, users: int) -> None:
        self._fitted_until = np.full(users, ALWAYS)
        if users:
            np.maximum.at(self._fitted_until, log.user[rows], log.time[rows] + 1)

    def arrays(self) -> Arrays:
        return {"fitted_until": self._fitted_until}

    def restore(self, arrays: Arrays) -> None:
        self._fitted_until = arrays["fitted_until"]

    def _order(self, counts: PairCounts, queries: Queries) -> list[Ints | Floats]:
        return [counts.moves, counts.visits, counts.crowd]

    def _probability(self, counts: PairCounts, queries: Queries) -> Floats:
        smoothing = np.where(counts.all_moves > 0, self.settings.smoothing, 1)
        moves = np.where(counts.moves > 0, counts.moves, smoothing * super()._probability(counts, queries))
        return moves / (counts.all_moves + smoothing)

    def _counted(self, log: Log, queries: Queries) -> Queries:
        if not self.settings.frozen:
            return queries
        fitted = (queries.user != UNKNOWN) & (queries.user < len(self._fitted_until))
        until = np.where(queries.user == UNKNOWN, NEVER, ALWAYS)
        until[fitted] = self._fitted_until[queries.user[fitted]]
        query, step = steps(queries)
        early = np.bincount(query[queries.history.time[step] < until[query]], minlength=queries.size)
        as_of = np.minimum(queries.as_of, stamps(self._fitted_until.max(initial=ALWAYS)))
        return queries._replace(stop=queries.start + early, as_of=as_of)

    def _moves(self, queries: Queries, counted: Queries, query: Ints, step: Ints) -> Bools:
        place, time = queries.history.place, queries.history.time
        in_session = time[step] - time[step - 1] <= self.settings.session_gap_hours * 3600
        moved: Bools = (step > counted.start[query]) & (place[step - 1] == place[queries.stop[query] - 1])
        return moved & in_session


def times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")


def crowd_share(visits: Ints, all_visits: Ints) -> Floats:
    """A place's share of everyone's visits, which is never quite 0."""
    return (visits + 1 / (all_visits + 2)) / (all_visits + 1)


def steps(queries: Queries) -> tuple[Ints, Ints]:
    """Every step of every query's history: the query, and the position in `queries.history`."""
    sizes = queries.stop - queries.start
    return np.repeat(np.arange(queries.size), sizes), spans(queries.start, sizes)


def _is_last(counts: PairCounts, queries: Queries) -> Bools:
    last: Bools = (counts.visits > 0) & (counts.latest == queries.stop[counts.query])
    return last


def _pairs(query: Ints, place: Ints) -> Ints:
    return query.astype(np.int64) << 32 | place
