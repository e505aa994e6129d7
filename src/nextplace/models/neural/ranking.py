"""From scores over a vocabulary to ranked lists."""

import numpy as np
import torch
from torch import Tensor

from nextplace.log import Log, Queries
from nextplace.log.stamps import BEGINNING, END
from nextplace.models.contract import Ranking, Scope
from nextplace.models.neural.vocabulary import Vocabulary
from nextplace.util.arrays import UNKNOWN, Bools, Ints, spans


class RankingBuilder:
    """Collects the best places for some queries at a time. Columns of scores are places from number 1 on."""

    def __init__(self, log: Log, queries: Queries, k: int, scope: Scope, vocabulary: Vocabulary) -> None:
        self._queries, self._scope, self._vocabulary = queries, scope, vocabulary
        self._codes = codes = vocabulary.place_code[1:]
        pool, start, size = log.by_place.lists
        first_visit = np.where(size[codes] > 0, pool[start[codes]], END)
        self._since = np.where(log.catalogue.listed[codes], BEGINNING, first_visit)
        precedence = np.empty(len(codes), np.int64)
        precedence[np.argsort(log.catalogue.tiebreak[codes])] = np.arange(len(codes))[::-1]
        self._precedence = torch.from_numpy(precedence)
        shape = (queries.size, k)
        self.ranking = Ranking(np.full(shape, UNKNOWN, np.int32), np.zeros(shape, np.float32))

    def add(self, which: Ints, logits: Tensor, coverage: float) -> None:
        exists = self._since < self._queries.as_of[which, None]
        logits = logits.masked_fill(torch.from_numpy(~exists), -torch.inf)
        allowed = torch.from_numpy(exists & self._in_scope(which))
        # A float's bits, turned to sort as it does, and the tie-break make one key.
        bits = (logits.masked_fill(~allowed, -torch.inf) + 0.0).view(torch.int32)
        keys = (bits ^ (bits >> 31 & 0x7FFFFFFF)).long() << 32 | self._precedence
        best = keys.topk(min(self.ranking.place.shape[1], len(self._codes))).indices
        found, columns = allowed.gather(1, best).numpy(), slice(best.shape[1])
        probability = coverage * logits.softmax(1).gather(1, best).numpy()
        self.ranking.place[which, columns] = np.where(found, self._codes[best.numpy()], UNKNOWN)
        self.ranking.probability[which, columns] = np.where(found, probability, 0)

    def _in_scope(self, which: Ints) -> Bools:
        queries, among = self._queries, self._scope.take(which).among
        numbers, rows = self._vocabulary.place_numbers, np.arange(len(which))
        allowed = np.full((len(which), len(self._codes) + 1), among is None)
        if among is not None:
            allowed[rows[:, None], numbers(among)] = True
        if self._scope.new_only:
            sizes = queries.stop[which] - queries.start[which]
            visited = queries.history.place[spans(queries.start[which], sizes)]
            allowed[np.repeat(rows, sizes), numbers(visited)] = False
        return allowed[:, 1:]
