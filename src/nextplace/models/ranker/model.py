"""The ranker as a model: fitting, ranking, forecasting and explaining."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from nextplace.errors import NextplaceError
from nextplace.log import Log, Queries
from nextplace.models.contract import EVERYWHERE, Ranking, Scope, Training
from nextplace.models.forecasts import Forecaster, Waits
from nextplace.models.popularity import most_visited
from nextplace.models.ranker import chances
from nextplace.models.ranker.batching import BATCH, by_neighbourhood
from nextplace.models.ranker.evidence import CANDIDATES, Evidence, gather
from nextplace.models.ranker.fitting import UNCALIBRATED, RankerSettings, fitted_weights
from nextplace.models.ranker.reasons import reasons
from nextplace.models.ranker.weights import PRETRAINED, aligned, has_names, load_scorer, with_names
from nextplace.util.arrays import UNKNOWN, Arrays, Floats, Ints
from nextplace.util.progress import notice

LEAST_EXTRA = 128
MOST_OFFERED = 512
"""Of a set of places whose chance is asked for. Others count only for users whose candidates they are."""


class Ranker(Forecaster[RankerSettings]):
    settings_type = RankerSettings

    def fit(self, training: Training) -> None:
        self._weights = fitted_weights(training, self.settings)

    def rank(self, log: Log, queries: Queries, k: int, scope: Scope = EVERYWHERE) -> Ranking:
        def rank_batch(batch: Ints) -> Ranking:
            some = queries.take(batch)
            ranking = self._best(log, gather(log, some, scope.take(batch), _extra(k, scope)), k, some.horizon)
            short = np.flatnonzero(ranking.place[:, -1] == UNKNOWN)
            if len(short) and scope.among is None:
                filled = self._best(log, _topped_up(log, some.take(short), k, scope), k, some.horizon)
                ranking.place[short], ranking.probability[short] = filled
            return ranking

        size = max(1, BATCH * CANDIDATES // (CANDIDATES + _extra(k, scope)))
        return Ranking(*by_neighbourhood(rank_batch, queries, "Ranking", size))

    def explain(self, log: Log, queries: Queries, ranking: Ranking, names: Sequence[str]) -> list[list[str]]:
        def explain_one(q: int) -> list[str]:
            query, places = queries.take(slice(q, q + 1)), ranking.place[q][ranking.place[q] != UNKNOWN]
            given = []
            if len(places):
                evidence = gather(log, query, Scope(among=places[None]), len(places))
                table = log.places
                categories = [
                    str(table.category_names(place)) if place < len(table) else "such" for place in places
                ]
                score = partial(chances.scores, self._weights, horizon=query.horizon)
                given = reasons(score, query, evidence, places, names, categories)
            return given + [""] * (ranking.place.shape[1] - len(places))

        return [explain_one(q) for q in range(queries.size)]

    def waits(self, log: Log, queries: Queries) -> Waits:
        def of_batch(batch: Ints) -> Waits:
            return chances.waits(self._weights, gather(log, queries.take(batch)))

        return Waits(*by_neighbourhood(of_batch, queries, "Forecasting"))

    def visit_chance(self, log: Log, queries: Queries, places: Ints) -> Floats:
        # The last entry serves padding and a history's own places.
        wanted = np.zeros(len(log.catalogue.ids) + 1, bool)
        wanted[places] = True

        def of_batch(batch: Ints) -> list[Floats]:
            some = queries.take(batch)
            evidence = gather(log, some, Scope(among=offered[moment[batch]]), min(len(places), CANDIDATES))
            counted = wanted[np.minimum(evidence.place, len(wanted) - 1)]
            return [chances.any_visit(self._weights, evidence, counted, some.horizon)]

        moments, moment = np.unique(queries.as_of, return_inverse=True)
        offered = np.array([_busiest(log, places, as_of) for as_of in moments]).reshape(
            len(moments), min(len(places), MOST_OFFERED)
        )
        return by_neighbourhood(of_batch, queries, "Forecasting")[0]

    def arrays(self) -> Arrays:
        return with_names(self._weights)

    def restore(self, arrays: Arrays) -> None:
        if not has_names(arrays):  # as in format 1
            notice(
                "This ranker was saved by an earlier release, so it now uses the scorer that comes with this "
                "one. A refit will adapt that to its log."
            )
            self._weights = load_scorer(PRETRAINED) | UNCALIBRATED
            return
        weights = aligned(arrays)
        calibration = {name: arrays.get(name, x) for name, x in UNCALIBRATED.items()}
        if not weights or any(calibration[name].shape != x.shape for name, x in UNCALIBRATED.items()):
            raise NextplaceError("The saved weights are not those of this ranker. Fit the model again.")
        self._weights = weights | calibration

    def _best(self, log: Log, evidence: Evidence, k: int, horizon: int) -> Ranking:
        place = np.where(evidence.allowed, evidence.place, UNKNOWN)
        probability = np.where(evidence.allowed, chances.by_candidate(self._weights, evidence, horizon), -1)
        tiebreak = log.catalogue.tiebreak[np.minimum(place, len(log.catalogue.ids) - 1)]
        order = np.argsort(-probability)[:, : k + 1]
        tied = (np.diff(np.take_along_axis(probability, order, axis=1)) == 0).any(axis=1)
        order[tied] = np.lexsort((tiebreak[tied], -probability[tied]))[:, : k + 1]  # ten times as slow
        order = order[:, :k]
        ranking = Ranking(np.full((len(place), k), UNKNOWN, np.int32), np.zeros((len(place), k)))
        ranking.place[:, : order.shape[1]] = np.take_along_axis(place, order, axis=1)
        ranking.probability[:, : order.shape[1]] = np.take_along_axis(probability, order, axis=1).clip(0)
        return ranking


def _busiest(log: Log, places: Ints, as_of: int) -> Ints:
    visits = log.by_place.count_before(places, np.full(len(places), as_of))
    return places[np.lexsort((log.catalogue.tiebreak[places], -visits))[:MOST_OFFERED]]


def _extra(k: int, scope: Scope) -> int:
    """How many candidates to retrieve beyond the usual ones."""
    if scope.among is not None:
        return min(scope.among.shape[1], max(k, LEAST_EXTRA))
    return max(k, LEAST_EXTRA) if scope.new_only else max(k - CANDIDATES, 0)


def _topped_up(log: Log, queries: Queries, k: int, scope: Scope) -> Evidence:
    """Evidence with the most visited places as extras, for queries whose usual sources ran short."""
    own = int((queries.stop - queries.start).max()) if scope.new_only else 0
    fallback = most_visited(log, queries.as_of, min(k + own, len(log.catalogue.ids)))
    return gather(log, queries, scope, max(k, _extra(k, scope)), fallback)
