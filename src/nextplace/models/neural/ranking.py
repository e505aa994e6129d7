"""From scores to ranked lists."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nextplace.log import Log, Queries
from nextplace.models.contract import Ranking, Scope
from nextplace.models.metrics import DEPTH
from nextplace.models.neural.shortlist import Retriever, existing_since
from nextplace.models.neural.vocabulary import Vocabulary
from nextplace.util.arrays import UNKNOWN, Bools, Ints, spans


class NewPlaces(NamedTuple):
    """[queries, n]: places of each query's own history that have no number. A logit of -inf is padding."""

    codes: Ints
    logits: Tensor


class RankingBuilder:
    """Collects the best places for some queries at a time."""

    def __init__(self, log: Log, queries: Queries, k: int, scope: Scope, vocabulary: Vocabulary) -> None:
        self._log, self._queries, self._k, self._scope, self._vocabulary = log, queries, k, scope, vocabulary
        self._codes = vocabulary.place_code[1:]
        shape = (queries.size, k)
        self.ranking = Ranking(np.full(shape, UNKNOWN, np.int32), np.zeros(shape, np.float32))

    def add(self, which: Ints, logits: Tensor, coverage: float, new: NewPlaces | None = None) -> None:
        """Rank all places. The columns of `logits` are those from number 1 on."""
        visited, new_logits = new or NewPlaces(np.empty((len(which), 0), int), logits[:, :0])
        numbered, exists = len(self._codes), self._since < self._queries.as_of[which, None]
        logits = torch.cat([logits.masked_fill(torch.from_numpy(~exists), -torch.inf), new_logits], 1)
        new_allowed = new_logits.isfinite().numpy() & self._visited_in_scope(which, visited)
        allowed = torch.from_numpy(np.hstack([exists & self._in_scope(which), new_allowed]))
        # A float's bits, turned to sort as it does, and the tie-break make one key.
        bits = (logits.masked_fill(~allowed, -torch.inf) + 0.0).view(torch.int32)
        precedence = torch.cat([self._precedence + visited.shape[1], torch.arange(visited.shape[1])])
        keys = (bits ^ (bits >> 31 & 0x7FFFFFFF)).long() << 32 | precedence
        best = keys.topk(min(self._k, len(precedence))).indices
        probability = coverage * logits.softmax(1).gather(1, best)
        columns = best.numpy()
        codes, (query, rank) = self._codes.take(columns, mode="clip"), np.nonzero(columns >= numbered)
        codes[query, rank] = visited[query, columns[query, rank] - numbered]
        self._put(which, codes, probability, allowed.gather(1, best).numpy())

    def add_shortlisted(
        self, which: Ints, retriever: Retriever, logits_of: Callable[[Ints], Tensor], coverage: float
    ) -> None:
        """Rank each query's shortlist, and the other places that the scope names or a long list needs.

        The shortlist alone sets the scale of the probabilities, so no scope changes one. Any other place is
        held below its best `DEPTH`, which therefore lead every list that may hold them.
        """
        listed = retriever.shortlists(self._log, self._queries.take(which))
        offered, wanted = self._offered(which, retriever, listed)
        places = np.hstack([listed, np.where(_among(offered, listed), 0, offered)])
        logits = logits_of(places).masked_fill(torch.from_numpy(places == 0), -torch.inf)
        inside, outside = logits[:, : retriever.size], logits[:, retriever.size :]
        depth = torch.from_numpy(np.count_nonzero(listed, axis=1).clip(1, DEPTH))[:, None]
        ceiling = inside.topk(min(DEPTH, retriever.size)).values.gather(1, depth - 1)
        logits = torch.cat([inside, -torch.logaddexp(-outside, -ceiling)], 1)
        probability = coverage * (logits - inside.logsumexp(1, keepdim=True)).exp().nan_to_num()

        allowed = np.hstack([wanted, (offered > 0) & self._is_new_enough(which, offered)]) & (places > 0)
        codes = self._vocabulary.place_code[places]
        best = np.lexsort((self._log.catalogue.tiebreak[codes], -logits.numpy(), ~allowed))[:, : self._k]
        codes, allowed = (np.take_along_axis(each, best, 1) for each in (codes, allowed))
        self._put(which, codes, probability.gather(1, torch.from_numpy(best)), allowed)

    def _offered(self, which: Ints, retriever: Retriever, listed: Ints) -> tuple[Ints, Bools]:
        """The places to score beside the shortlists, and which of the shortlisted may be answers."""
        queries, among = self._queries.take(which), self._scope.take(which).among
        wanted = (listed > 0) & self._is_new_enough(which, listed)
        if among is None:
            ruled_out = (queries.stop - queries.start) * self._scope.new_only
            needed = np.where(wanted.sum(1) < self._k, self._k + ruled_out, 0)
            return retriever.reserves(self._log, queries, needed), wanted
        exists = existing_since(self._log, self._vocabulary.place_code[retriever.numbers(among)])
        offered = retriever.numbers(among) * (exists < queries.as_of[:, None])
        return offered, wanted & _among(listed, offered)

    def _put(self, which: Ints, codes: Ints, probability: Tensor, found: Bools) -> None:
        columns = slice(codes.shape[1])
        self.ranking.place[which, columns] = np.where(found, codes, UNKNOWN)
        self.ranking.probability[which, columns] = np.where(found, probability.numpy(), 0)

    @cached_property
    def _since(self) -> Ints:
        return existing_since(self._log, self._codes)

    @cached_property
    def _precedence(self) -> Tensor:
        precedence = np.empty(len(self._codes), np.int64)
        precedence[np.argsort(self._log.catalogue.tiebreak[self._codes])] = np.arange(len(self._codes))[::-1]
        return torch.from_numpy(precedence)

    def _in_scope(self, which: Ints) -> Bools:
        among = self._scope.take(which).among
        allowed = np.full((len(which), len(self._codes) + 1), among is None)
        if among is not None:
            allowed[np.arange(len(which))[:, None], self._vocabulary.place_numbers(among)] = True
        allowed[self._ruled_out(which)] = False
        return allowed[:, 1:]

    def _visited_in_scope(self, which: Ints, visited: Ints) -> Bools:
        among = self._scope.take(which).among
        if among is None or self._scope.new_only:
            return np.full(visited.shape, not self._scope.new_only)
        return np.isin(visited, among) if len(among) == 1 else _among(visited, among)

    def _is_new_enough(self, which: Ints, places: Ints) -> Bools:
        return ~np.isin(_pairs(np.arange(len(which))[:, None], places), _pairs(*self._ruled_out(which)))

    def _ruled_out(self, which: Ints) -> tuple[Ints, Ints]:
        """Under `new_only`, each step of these histories: its position in `which`, and its place's number."""
        queries = self._queries
        sizes = (queries.stop[which] - queries.start[which]) * self._scope.new_only
        visited = queries.history.place[spans(queries.start[which], sizes)]
        return np.repeat(np.arange(len(which)), sizes), self._vocabulary.place_numbers(visited)


def _among(places: Ints, others: Ints) -> Bools:
    """Whether each place is in the same row of `others`."""
    rows = np.arange(len(places))[:, None]
    # `np.isin` would first hash every shortlist, even when there is no place to look up.
    wanted, ordered = _pairs(rows, places), np.sort(_pairs(rows, others), axis=None)
    return np.searchsorted(ordered, wanted) < np.searchsorted(ordered, wanted, side="right")


def _pairs(row: Ints, place: Ints) -> Ints:
    return row << 32 | place
